package observe

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ballast/ballast/internal/dev/sandbox/child"
	"github.com/ballast/ballast/test/harness"
)

// kubectl has the plugin, and the program that completes it, on its PATH.
func (b *busy) kubectl(t *testing.T, args ...string) *exec.Cmd {
	links := t.TempDir()
	require.NoError(t, os.Symlink(harness.Bin(t)+"/kubectl-ballast", links+"/kubectl_complete-ballast"))
	cmd := exec.Command(b.Sandbox.Kubectl(), args...)
	cmd.Env = []string{"KUBECONFIG=" + b.Kubeconfig(), "HOME=" + links, "PATH=" + harness.Bin(t) + ":" + links}
	return cmd
}

func (b *busy) plugin(t *testing.T, args []string) *exec.Cmd {
	return b.kubectl(t, append([]string{"ballast", "-n", b.Namespace}, args...)...)
}

// ballast returns all that a command prints. It must succeed.
func (b *busy) ballast(t *testing.T, args ...string) string {
	t.Helper()
	out, err := b.plugin(t, args).CombinedOutput()
	require.NoError(t, err, string(out))
	t.Logf("$ kubectl ballast %s\n%s", strings.Join(args, " "), out)
	return string(out)
}

// refusal returns all that a command prints. It must fail.
func (b *busy) refusal(t *testing.T, args ...string) string {
	t.Helper()
	out, err := b.plugin(t, args).CombinedOutput()
	require.Error(t, err, string(out))
	t.Logf("$ kubectl ballast %s\n%s", strings.Join(args, " "), out)
	return string(out)
}

func (b *busy) decode(t *testing.T, into any, args ...string) {
	t.Helper()
	out, err := b.plugin(t, append(args, "-o", "json")).Output()
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(out, into), string(out))
}

// background is a command that runs on beside the test.
type background struct {
	*child.Process
	file string
}

func (b *busy) start(t *testing.T, args ...string) *background {
	file, err := os.Create(filepath.Join(t.TempDir(), "output"))
	require.NoError(t, err)
	defer func() { _ = file.Close() }()
	cmd := b.plugin(t, args)
	cmd.Stdout, cmd.Stderr = file, file
	process, err := child.Start(cmd)
	require.NoError(t, err)
	t.Cleanup(process.Kill)
	return &background{process, file.Name()}
}

func (p *background) output() string {
	text, _ := os.ReadFile(p.file)
	return string(text)
}

// await requires the command to end well, and returns its output.
func (p *background) await(t *testing.T) string {
	t.Helper()
	select {
	case <-p.Done():
	case <-time.After(harness.Timeout):
		require.FailNow(t, "the command has not ended", p.output())
	}
	require.NoError(t, p.Wait(), p.output())
	return p.output()
}
