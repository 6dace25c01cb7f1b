package compat

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ballast/ballast/internal/dev/sandbox"
	v1 "github.com/ballast/ballast/pkg/apis/paddlepaddle/v1"
	"github.com/ballast/ballast/test/harness"
)

// This shows that the package named released uses nothing newer than it claims.
func TestOutsideCodeCompilesWithEachRelease(t *testing.T) {
	againstEachRelease(t, func(t *testing.T, release, _ version) { buildOutside(t, release, "./released") })
}

func TestOutsideProgramRunsJobs(t *testing.T) {
	t.Parallel()
	program := filepath.Join(t.TempDir(), "outside")
	buildOutside(t, checkout(t), "-ldflags=-s -w", "-o", program, ".")
	cluster := harness.Start(t, sandbox.Options{Nodes: []sandbox.Node{harness.Nodes(sandbox.Hollow, 1, "cpu=4")}, NoMetrics: true})
	s := cluster.Space(t)

	_, log := start(t, exec.Command(program, s.Kubeconfig()))
	s.Eventually(func(c *assert.CollectT) { assert.Contains(c, string(readFile(t, log)), "set up\n") })
	assert.Regexp(t, `(?s)empty options: .*Grants.*Key`, string(readFile(t, log)))

	s.Submit("job", `{image: paddle, local_job: true, trainer: {entrypoint: python train.py}}`)
	pod := s.AwaitPod("job-trainer-0-0")
	assert.Equal(t, "true", pod.Labels["example.com/shaped"])
	assert.Contains(t, pod.Spec.Containers[0].Command, "python train.py", "Outter is set")
	s.Exit(pod.Name, sandbox.Exit{})
	job := s.AwaitReason("job", "Only the approval is missing.")
	s.Patch(job, `metadata: {annotations: {example.com/approved: "true"}}`)
	s.AwaitPhase("job", v1.PhaseSucceeded)
}

// buildOutside builds testdata/outside as a module of its own, which takes Ballast
// from a version's source. It has that version's requirements, so it needs no network.
func buildOutside(t *testing.T, v version, args ...string) {
	t.Helper()
	root := t.TempDir()
	require.NoError(t, os.CopyFS(root, os.DirFS(filepath.Join("testdata", "outside"))))
	for _, name := range []string{"go.mod", "go.sum"} {
		harness.WriteFile(t, filepath.Join(root, name), string(readFile(t, v.path(name))))
	}
	output(t, goCommand(root, "mod", "edit", "-module=example.com/outside", "-require="+module+"@v0.0.0", "-replace="+module+"="+v.root))
	cmd := goCommand(root, append([]string{"build", "-buildvcs=false"}, args...)...)
	cmd.Env = append(cmd.Env, "GOPROXY=off", "GOWORK=off")
	output(t, cmd)
}
