package e2e

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	v1 "github.com/ballast/ballast/pkg/apis/paddlepaddle/v1"
	"github.com/ballast/ballast/test/harness"
)

func takenPortCostsNoRetry(t *testing.T, s *harness.Space) {
	spec, dir := scripted(t)
	// In the first generation, rank 0 names its store's address and waits before it binds.
	harness.WriteFile(t, filepath.Join(dir, "late.py"), fmt.Sprintf(`
import os, pathlib, runpy, time
if os.environ["RANK"] == "0" and not os.path.exists("taken"):
    pathlib.Path("store.new").write_text(os.environ["MASTER_ADDR"] + ":" + os.environ["MASTER_PORT"])
    os.replace("store.new", "store")
    while not os.path.exists("taken"):
        time.sleep(0.05)
runpy.run_path(%q)`, harness.Path("test/e2e/testdata/ring.py")))
	s.Submit("job", spec, `{backoffLimit: 0, trainer: {max-instance: 2, entrypoint: python3 late.py}}`)

	var store []byte
	s.Eventually(func(c *assert.CollectT) {
		var err error
		store, err = os.ReadFile(filepath.Join(dir, "store"))
		assert.NoError(c, err)
	})
	other, err := net.Listen("tcp", string(store))
	require.NoError(t, err)
	defer func() { _ = other.Close() }()
	harness.WriteFile(t, filepath.Join(dir, "taken"), "")

	harness.WriteFile(t, filepath.Join(dir, "finish"), "")
	status := s.AwaitPhase("job", v1.PhaseSucceeded).Status
	assert.Zero(t, status.Failed)
	require.Len(t, status.Failures, 1)
	assert.Equal(t, "PortTaken", status.Failures[0].Reason)
	assert.Empty(t, status.Attempts, "no pod was replaced")
	requireNoStepLost(t, dir)
}

func scriptsOwnPortConflictSpendsItsRetries(t *testing.T, s *harness.Space) {
	spec, dir := scripted(t)
	harness.WriteFile(t, filepath.Join(dir, "twice.py"), `
import os, socket
address = (os.environ["MASTER_ADDR"], int(os.environ["MASTER_PORT"]))
servers = [socket.create_server(address), socket.create_server(address)]`)
	s.Submit("job", spec, `{backoffLimit: 1, trainer: {min-instance: 1, max-instance: 1, entrypoint: python3 twice.py}}`)

	status := s.AwaitPhase("job", v1.PhaseFailed).Status
	assert.EqualValues(t, 2, status.Failed)
	assert.Contains(t, status.Reason, "Address already in use")
}
