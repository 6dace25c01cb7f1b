package bench

import (
	"fmt"
	"testing"

	"github.com/ballast/ballast/internal/dev/sandbox"
	"github.com/ballast/ballast/test/harness"
)

// underBallast runs the script with a command, and with so much of the helper.
func underBallast(command, helper string) pauseRunner {
	return func(b *testing.B, job pauseJob) func(int) {
		cluster := harness.Start(b, sandbox.Options{
			Nodes:  []sandbox.Node{harness.Nodes(sandbox.Process, 1, "cpu=16,memory=64Gi")},
			Images: map[string]sandbox.Image{"pause": {Path: job.python}},
		})
		cluster.StartOperator(b, "-policy=fulfilment")
		s := cluster.Space(b)
		s.Submit("pause", fmt.Sprintf(`
			image: pause
			frame_work: {name: %[1]s, type: collective}
			trainer:
				entrypoint: %[2]s %[3]s %[1]s %[4]s --helper %[5]s
				min-instance: %[6]d
				resources: {requests: {cpu: 1}}`, job.framework, command, harness.Path("test/bench/pause.py"), job.dir, helper, pauseSmall))
		return func(trainers int) {
			// Raising the minimum instead would stop the job until it had that many.
			s.Edit("pause", fmt.Sprintf("{trainer: {max-instance: %d}}", trainers))
		}
	}
}
