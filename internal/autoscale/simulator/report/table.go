package report

import (
	"fmt"
	"slices"

	"github.com/ballast/ballast/internal/autoscale/simulator"
)

// Table returns the figures of each run as text. It has columns for other pods
// only if there were any.
func Table(results []*simulator.Result) (header []string, rows [][]string) {
	header = []string{"Policy", "Max load", "Load", "Mean completion", "p99", "Makespan", "Resizes/job"}
	hasPods := slices.ContainsFunc(results, func(r *simulator.Result) bool { return r.Pods > 0 })
	if hasPods {
		header = append(header, "Pod wait", "Pod p99", "Added wait", "Unplaced")
	}
	for _, r := range results {
		row := []string{
			r.Policy, fmt.Sprint(r.MaxLoad), fmt.Sprintf("%.2f", r.MeanLoad), seconds(r.MeanCompletionSeconds),
			seconds(r.P99CompletionSeconds), seconds(r.MakespanSeconds), fmt.Sprintf("%.1f", r.ResizesPerJob),
		}
		if hasPods {
			row = append(row, fmt.Sprintf("%.1fs", r.MeanPodWaitSeconds), seconds(r.P99PodWaitSeconds),
				fmt.Sprintf("%.1fs", r.AddedPodWaitSeconds), fmt.Sprintf("%d/%d", r.PodsUnplaced, r.Pods))
		}
		rows = append(rows, row)
	}
	return header, rows
}

func seconds(s float64) string { return fmt.Sprintf("%.0fs", s) }
