package chaos

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ballast/ballast/internal/dev/sandbox"
	v1 "github.com/ballast/ballast/pkg/apis/paddlepaddle/v1"
	"github.com/ballast/ballast/test/harness"
)

// TestPaddleThroughKills trains the example with two trainers while workers, agents
// and the operator get SIGKILL. The example saves every 100 steps.
func TestPaddleThroughKills(t *testing.T) {
	const steps, stepsBetweenKills = 1000, 130
	python := harness.Python(t, "example/paddle-elastic/requirements.txt")
	cluster := harness.Start(t, sandbox.Options{
		Nodes:     []sandbox.Node{harness.Nodes(sandbox.Process, 1, "cpu=4")},
		NoMetrics: true,
		Images:    map[string]sandbox.Image{"paddle": {Path: python, Mounts: map[string]string{harness.Path("example/paddle-elastic"): "/workspace"}}},
	})
	const retryDelay = "-retry-delay=100ms"
	operator := cluster.StartOperator(t, retryDelay)
	s, dir := cluster.Space(t), t.TempDir()
	submit := func(name, more string) {
		s.Submit(name, fmt.Sprintf(`{image: paddle, frame_work: {name: paddle, type: collective}, trainer: {
			workspace: /workspace, entrypoint: python train.py --steps %d --checkpoint %s}}`, steps, filepath.Join(dir, name)), more)
	}
	submit("undisturbed", "{}")
	s.AwaitPhase("undisturbed", v1.PhaseSucceeded)
	submit("killed", fmt.Sprintf(`trainer: {min-instance: 2, envs: {CHAOS_DIR: %q, PYTHONPATH: %q, PYTHONDONTWRITEBYTECODE: "1"}}`,
		dir, harness.Path("test/chaos/testdata/paddle")))

	killWorker := func(rank int) { harness.WriteFile(t, filepath.Join(dir, fmt.Sprint("kill-", rank)), "") }
	killAgent := func(rank int) {
		pid, err := s.Pid(s.Namespace, s.Job("killed").Status.Generation.Members[rank].Pod, string(v1.RoleTrainer))
		require.NoError(t, err)
		require.NoError(t, syscall.Kill(pid, syscall.SIGKILL))
	}
	for i, kill := range []func(){
		func() { killWorker(1) },
		func() { killAgent(0) },
		// The steps up to the next kill run with no operator at all.
		func() { operator.Kill() },
		func() { killWorker(0); operator = cluster.StartOperator(t, retryDelay) },
		func() { operator.Kill(); killAgent(1); operator = cluster.StartOperator(t, retryDelay) },
	} {
		s.Eventually(func(c *assert.CollectT) { assert.Contains(c, readSteps(dir).kept, (i+1)*stepsBetweenKills) })
		kill()
	}
	assert.EqualValues(t, 4, s.AwaitPhase("killed", v1.PhaseSucceeded).Status.Failed, "each kill of a worker or an agent is one crash")

	out, err := exec.Command(python+"/python", "-c", `
import pickle, sys
a, b = (pickle.load(open(path, "rb"))["model"] for path in sys.argv[1:])
print(max(abs(a[name][1] - b[name][1]).max() for name in a))`, filepath.Join(dir, "killed"), filepath.Join(dir, "undisturbed")).CombinedOutput()
	require.NoError(t, err, string(out))
	difference, err := strconv.ParseFloat(strings.TrimSpace(string(out)), 64)
	require.NoError(t, err)
	// Sums are rounded in another order with two workers than with one.
	assert.Less(t, difference, 1e-4)

	log := readSteps(dir)
	require.Len(t, log.kept, steps-1, "all steps are timed but the last")
	var kept float64
	for _, seconds := range log.kept {
		kept += seconds
	}
	whole := log.last - log.first
	t.Logf("faults: 6 (2 kills each of a worker, an agent and the operator); the weights differ by at most %g", difference)
	t.Logf("of %.0f s from the first step to the last, %.0f%% went to training: %.0f%% to steps that were kept, and %.0f%% to %d that a kill undid; %.1f s were idle for each crash",
		whole, 100*log.seconds/whole, 100*kept/whole, 100*(log.seconds-kept)/whole, log.count-len(log.kept), (whole-log.seconds)/4)
}

// stepLog sums up what rank 0 did. Times are in seconds.
type stepLog struct {
	count                int
	seconds, first, last float64
	// kept holds how long the latest run of each step took.
	kept map[int]float64
}

func readSteps(dir string) stepLog {
	log := stepLog{kept: map[int]float64{}}
	text, _ := os.ReadFile(filepath.Join(dir, "steps")) // No step may have ended yet.
	for line := range strings.Lines(string(text)) {
		var step int
		var began, ended float64
		if _, err := fmt.Sscan(line, &step, &began, &ended); err != nil {
			continue
		}
		if log.count++; log.count == 1 {
			log.first = began
		}
		log.kept[step], log.seconds, log.last = ended-began, log.seconds+ended-began, ended
	}
	return log
}
