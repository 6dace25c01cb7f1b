package bench

import (
	"fmt"
	"testing"
	"time"

	"github.com/prometheus/procfs"
	"github.com/stretchr/testify/require"

	"github.com/ballast/ballast/internal/dev/sandbox"
	"github.com/ballast/ballast/test/harness"
)

// BenchmarkChurn measures the operator's CPU for each pod event on a cluster at its
// target. Three times a second a one-core pod arrives and an earlier one leaves,
// for 30 s. Then it counts the operator's writes in 15 s of quiet.
func BenchmarkChurn(b *testing.B) {
	var small float64
	b.Run("100-nodes", func(b *testing.B) { small = measureChurn(b, 100) })
	b.Run("1000-nodes", func(b *testing.B) { reportRatio(b, measureChurn(b, 1000), small, "cpu/small") })
}

func measureChurn(b *testing.B, nodes int) (msPerEvent float64) {
	const arrivals, lifetime, interval = 90, 15, time.Second / 3
	s := hollowCluster(b, sandbox.Options{Nodes: []sandbox.Node{harness.Nodes(sandbox.Hollow, nodes, "cpu=2")}, Audit: true})
	operator, watch := s.StartOperator(b, "-loglevel=2", "-kube-api-qps=500", "-autoscaler-patience=5m"), watchPods(b, s)
	inParallel(b, nodes/2, func(i int) error { return s.TrySubmit(fmt.Sprint("job-", i), elasticJob(3, 5, "1")) })
	full := func() bool { return watch.running(isTrainer) == 2*nodes*97/100 }
	watch.await("the cluster to fill", full)
	// Statuses and Services follow the pods, and belong to the start as well.
	awaitLastWrite(b, s, "ballast/")

	process, err := procfs.NewProc(operator.Pid())
	require.NoError(b, err)
	reading := func() (cpu float64, events int, resident int) {
		stat, err := process.Stat()
		require.NoError(b, err)
		events, _ = watch.activity()
		return stat.CPUTime(), events, stat.ResidentMemory()
	}
	cpuBefore, eventsBefore, _ := reading()
	ticks := time.NewTicker(interval)
	defer ticks.Stop()
	for i := range arrivals + lifetime {
		<-ticks.C
		if i < arrivals {
			s.Create(plainPod(fmt.Sprint("service-", i), "1"))
		}
		if i >= lifetime {
			pod := plainPod(fmt.Sprint("service-", i-lifetime), "1")
			pod.Namespace = s.Namespace
			require.NoError(b, s.API.Delete(b.Context(), pod))
		}
	}
	watch.await("the load to return", full)
	watch.awaitQuiet(3 * time.Second)
	cpu, events, resident := reading()

	writes := len(s.OperatorWrites(b))
	time.Sleep(15 * time.Second)
	msPerEvent = 1000 * (cpu - cpuBefore) / float64(events-eventsBefore)
	b.ReportMetric(msPerEvent, "cpu-ms/event")
	b.ReportMetric(float64(events-eventsBefore), "events")
	b.ReportMetric(float64(resident>>20), "resident-MiB")
	b.ReportMetric(float64(len(s.OperatorWrites(b))-writes), "quiet-writes")
	return msPerEvent
}
