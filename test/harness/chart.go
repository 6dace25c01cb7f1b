package harness

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/yaml"
)

// The release as which the harness renders the chart. Its service account,
// ConfigMap and Lease have the release's name.
const (
	ReleaseName      = "ballast"
	ReleaseNamespace = "ballast-system"
)

var installedHelm = sync.OnceValues(func() (string, error) { return output(exec.Command(Path("hack", "helm.sh"))) })

// Helm returns the path of Helm, and installs it on first use.
func Helm(t testing.TB) string {
	t.Helper()
	path, err := installedHelm()
	require.NoError(t, err)
	return strings.TrimSpace(path)
}

func output(cmd *exec.Cmd) (string, error) {
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%w: %s", err, &stderr)
	}
	return string(out), nil
}

// Manifest is the objects of a rendered chart.
type Manifest []*unstructured.Unstructured

// renderings holds a function for each text of values, which runs Helm once.
var renderings sync.Map

// TryRender renders the chart with values in YAML. Tabs count as two spaces.
func TryRender(t testing.TB, values string) (manifest Manifest, err error) {
	t.Helper()
	cmd := exec.Command(Helm(t), "template", ReleaseName, Path("charts", "ballast"), "--namespace", ReleaseNamespace, "--values", "-")
	cmd.Stdin = strings.NewReader(strings.ReplaceAll(values, "\t", "  "))
	render, _ := renderings.LoadOrStore(values, sync.OnceValues(func() (string, error) { return output(cmd) }))
	text, err := render.(func() (string, error))()
	for decoder := yaml.NewYAMLToJSONDecoder(strings.NewReader(text)); err == nil; {
		object := &unstructured.Unstructured{}
		err = decoder.Decode(&object.Object)
		if errors.Is(err, io.EOF) {
			return manifest, nil
		}
		if object.Object != nil {
			manifest = append(manifest, object)
		}
	}
	return nil, err
}

// Render is TryRender for values that must be accepted.
func Render(t testing.TB, values string) Manifest {
	t.Helper()
	manifest, err := TryRender(t, values)
	require.NoError(t, err)
	return manifest
}

// Objects returns a manifest's objects of some kinds, as one type.
func Objects[T any](t testing.TB, manifest Manifest, kinds ...string) (objects []T) {
	t.Helper()
	for _, object := range manifest {
		for _, kind := range kinds {
			if object.GetKind() == kind {
				var typed T
				require.NoError(t, runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &typed))
				objects = append(objects, typed)
			}
		}
	}
	return objects
}
