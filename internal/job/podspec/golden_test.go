package podspec_test

import (
	"bytes"
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"github.com/ballast/ballast/internal/job/podspec"
	v1 "github.com/ballast/ballast/pkg/apis/paddlepaddle/v1"
)

var update = flag.Bool("update", false, "write the golden files afresh")

// TestGoldenPods holds the last pod of each role of each job in testdata. Old-style
// jobs have a second golden file, for -outter.
func TestGoldenPods(t *testing.T) {
	files, err := filepath.Glob("testdata/*.job.yaml")
	require.NoError(t, err)
	require.NotEmpty(t, files)
	for _, file := range files {
		text, err := os.ReadFile(file)
		require.NoError(t, err)
		job := &v1.TrainingJob{}
		require.NoError(t, yaml.Unmarshal(text, job))
		job.Namespace, job.Name, job.UID = "team", "job", "uid"

		for suffix, outter := range map[string]bool{".pods.yaml": false, ".outter.pods.yaml": true} {
			if outter && job.Spec.HasAgent() {
				continue
			}
			golden := strings.TrimSuffix(file, ".job.yaml") + suffix
			t.Run(filepath.Base(golden), func(t *testing.T) {
				before := job.DeepCopy()
				got := render(t, job, podspec.Options{Outter: outter, AgentImage: "ballast", EtcdImage: "etcd", PublicKey: "key"})
				assert.Equal(t, before, job, "the job must stay as it is")
				if *update {
					require.NoError(t, os.WriteFile(golden, got, 0o644))
				}
				want, err := os.ReadFile(golden)
				require.NoError(t, err)
				assert.Equal(t, string(want), string(got))
			})
		}
	}
}

func render(t *testing.T, job *v1.TrainingJob, options podspec.Options) []byte {
	builder, err := podspec.New(job, options)
	require.NoError(t, err)
	var documents [][]byte
	for _, role := range v1.Roles() {
		if count := builder.Spec.Replicas(role); count > 0 {
			text, err := yaml.Marshal(builder.Pod(podspec.Slot{Role: role, Index: count - 1}, 0))
			require.NoError(t, err)
			documents = append(documents, text)
		}
	}
	return bytes.Join(documents, []byte("---\n"))
}
