package harness

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// Workspace returns a temporary folder for jobs to write to. Unlike t.TempDir, it is
// removed without fault while a job that outlives its test still adds files.
func Workspace(t testing.TB) string {
	t.Helper()
	dir, err := os.MkdirTemp("", "ballast-workspace-")
	require.NoError(t, err)
	t.Cleanup(func() {
		assert.EventuallyWithT(t, func(c *assert.CollectT) { assert.NoError(c, os.RemoveAll(dir)) }, Timeout, Poll)
	})
	return dir
}

// WriteFile writes a file of the host, which pods on process nodes see too.
func WriteFile(t testing.TB, path, text string) {
	t.Helper()
	require.NoError(t, os.WriteFile(path, []byte(text), 0o644))
}

// RemoveFile removes a file.
func RemoveFile(t testing.TB, path string) {
	t.Helper()
	require.NoError(t, os.Remove(path))
}
