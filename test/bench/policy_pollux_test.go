package bench

import (
	"slices"
	"testing"

	"github.com/ballast/ballast/internal/autoscale/sharing"
	"github.com/ballast/ballast/internal/autoscale/simulator"
	"github.com/ballast/ballast/internal/autoscale/simulator/trace"
)

// BenchmarkPolicyPollux replays the Pollux workloads on 16 nodes of 4 GPUs. The
// policies were tuned on workloads 1 to 4, so 5 to 8 show how they carry over.
func BenchmarkPolicyPollux(b *testing.B) {
	all := polluxScenarios(b, slices.Repeat([]trace.Resources{{trace.GPU: 4}}, 16), trace.Resources{trace.GPU: 1})
	for _, set := range []struct {
		name      string
		scenarios []*simulator.Scenario
	}{{"1-8", all}, {"1-4", all[:4]}, {"5-8", all[4:]}} {
		base := simulateMean(b, set.scenarios, policyBaseline(1))
		for _, c := range []struct {
			name     string
			settings simulator.Settings
		}{
			{"baseline", policyBaseline(1)},
			{"static", simulator.Settings{MaxLoad: 1}},
			{"fulfilment", simulator.Settings{Policy: sharing.Fulfilment{}, MaxLoad: 1}},
			{"fair", simulator.Settings{Policy: sharing.Fair{}, MaxLoad: 1}},
			{"throughput", simulator.Settings{Policy: sharing.Throughput{}, MaxLoad: 1}},
			{"throughput-true-curves", simulator.Settings{Policy: sharing.Throughput{}, MaxLoad: 1, TrueCurves: true}},
		} {
			b.Run("workloads="+set.name+"/"+c.name, func(b *testing.B) {
				var got simulator.Summary
				for b.Loop() {
					got = simulateMean(b, set.scenarios, c.settings)
				}
				b.ReportMetric(0, "ns/op")
				b.ReportMetric(got.MeanCompletionSeconds, "mean-s")
				b.ReportMetric(got.MeanCompletionSeconds/base.MeanCompletionSeconds, "mean/baseline")
				b.ReportMetric(got.P99CompletionSeconds/base.P99CompletionSeconds, "p99/baseline")
				b.ReportMetric(got.MakespanSeconds/base.MakespanSeconds, "makespan/baseline")
				b.ReportMetric(got.ResizesPerJob/base.ResizesPerJob, "resizes/baseline")
			})
		}
	}
}
