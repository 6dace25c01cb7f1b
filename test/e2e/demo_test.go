package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/prometheus/procfs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ballast/ballast/internal/dev/sandbox/child"
	"github.com/ballast/ballast/test/harness"
)

// TestDemoEndsCleanly covers the demo's two unhappy ends. CI runs make demo for the happy one.
func TestDemoEndsCleanly(t *testing.T) {
	for want, ending := range map[string]string{"did not grow to the target": "exit 1", "was interrupted": "sleep 600"} {
		dir := t.TempDir()
		harness.WriteFile(t, dir+"/job.yaml", `{apiVersion: paddlepaddle.org/v1, kind: TrainingJob, metadata: {name: job},
  spec: {image: x, backoffLimit: 0, frame_work: {type: collective}, trainer: {entrypoint: "touch `+dir+`/started; `+ending+`; echo `+dir+`"}}}`)
		var output strings.Builder
		cmd := exec.Command(filepath.Join(harness.Bin(t), "ballast-sandbox"), "-demo", dir+"/job.yaml")
		cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), "TMPDIR="+dir), &output, &output
		demo, err := child.Start(cmd)
		require.NoError(t, err)
		t.Cleanup(demo.Kill)

		require.EventuallyWithT(t, func(c *assert.CollectT) { assert.FileExists(c, dir+"/started") }, harness.Timeout, harness.Poll)
		if ending != "exit 1" {
			require.NotEmpty(t, processesNaming(t, dir))
			demo.Signal(syscall.SIGINT)
		}
		assert.EqualValues(t, 1, demo.ExitCode())
		assert.Contains(t, output.String(), want)
		assert.Empty(t, processesNaming(t, dir))
	}
}

func processesNaming(t *testing.T, text string) (commands []string) {
	all, err := procfs.AllProcs()
	require.NoError(t, err)
	for _, process := range all {
		if words, _ := process.CmdLine(); slices.ContainsFunc(words, func(word string) bool { return strings.Contains(word, text) }) {
			commands = append(commands, strings.Join(words, " "))
		}
	}
	return commands
}
