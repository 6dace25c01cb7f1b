package bench

import (
	"testing"

	"github.com/prometheus/procfs"
	"github.com/stretchr/testify/require"

	"github.com/ballast/ballast/test/harness"
)

// The job grows from pauseSmall trainers to pauseLarge and shrinks back. It stays
// below its maximum, at which the stock launchers would not wait for more.
const (
	pauseSmall, pauseLarge = 2, 3
	pauseRange             = "1:4"
)

// pauseJob is one run of pause.py.
type pauseJob struct {
	framework string
	// python is the bin folder of the framework's environment.
	python string
	// dir holds the checkpoint and the events.
	dir string
	// stock is true under a framework's own launcher.
	stock bool
}

// pauseRunner starts a job at pauseSmall, and returns how to resize it.
type pauseRunner func(b *testing.B, job pauseJob) (resize func(trainers int))

// BenchmarkPause measures the time from the last step at one size to the first at
// the next. Ratios are to those stock launchers that the same run has measured.
// -bench Pause//ballast leaves out the slow stock launchers, and -bench Pause//join
// runs only the rows with and without ballast.join().
func BenchmarkPause(b *testing.B) {
	for _, f := range []struct {
		name, packages, launcher string
		stock                    func(tuned bool) pauseRunner
	}{
		{"paddle", "example/paddle-elastic/requirements.txt", "python -m paddle.distributed.launch", stockPaddle},
		{"pytorch", "example/pytorch-elastic/environment.yml", "torchrun", stockTorchrun},
	} {
		b.Run(f.name, func(b *testing.B) {
			python := harness.Python(b, f.packages)
			baselines := map[string]map[string]pause{}
			for _, c := range []struct {
				name  string
				run   pauseRunner
				stock bool
			}{
				{"default", f.stock(false), true},
				{"tuned", f.stock(true), true},
				{"ballast-join", underBallast("python", "join"), false},
				{"ballast-no-join", underBallast("python", "step"), false},
				{"ballast-no-helper", underBallast(f.launcher, "none"), false},
			} {
				b.Run(c.name, func(b *testing.B) {
					job := pauseJob{framework: f.name, python: python, dir: harness.Workspace(b), stock: c.stock}
					pauses := measurePauses(b, job, c.run)
					b.ReportMetric(0, "ns/op")
					for way, p := range pauses {
						b.ReportMetric(p.seconds, way+"-s")
						b.ReportMetric(float64(p.lost), way+"-lost-steps")
						if !c.stock {
							b.Logf("%s: %s", way, p.breakdown)
							for name, baseline := range baselines {
								b.ReportMetric(p.seconds/baseline[way].seconds, way+"/"+name)
							}
						}
					}
					if c.stock {
						baselines[c.name] = pauses
					}
				})
			}
		})
	}
}

// measurePauses takes far longer than -benchtime, and so runs once: use -count.
func measurePauses(b *testing.B, job pauseJob, run pauseRunner) map[string]pause {
	resize := run(b, job)
	job.awaitSteps(b, pauseSmall)
	resize(pauseLarge)
	grow := job.awaitSteps(b, pauseLarge)
	resize(pauseSmall)
	shrink := job.awaitSteps(b, pauseSmall)

	proc, err := procfs.NewDefaultFS()
	require.NoError(b, err)
	load, err := proc.LoadAvg()
	require.NoError(b, err)
	b.ReportMetric(load.Load1, "loadavg")
	return map[string]pause{"grow": lastPause(grow, pauseSmall), "shrink": lastPause(shrink, pauseLarge)}
}
