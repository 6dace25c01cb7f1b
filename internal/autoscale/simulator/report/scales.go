package report

import (
	"cmp"
	"slices"

	"gonum.org/v1/plot"

	"github.com/ballast/ballast/internal/autoscale/simulator"
)

// maxJobs bounds the rows of a plot of trainers.
const maxJobs = 200

// Units of time, in seconds.
const (
	minute = 60
	hour   = 60 * minute
	day    = 24 * hour
)

// scales are shared by all runs, so that their plots compare by eye.
type scales struct {
	// from and to span all runs, in seconds.
	from, to float64
	// unit is the number of seconds in one unit of the time axis.
	unit     float64
	unitName string
	// jobs are the indexes of the jobs to show.
	jobs []int
	// largestSize is the most trainers that any job ever has.
	largestSize int
}

func newScales(results []*simulator.Result) scales {
	s := scales{from: results[0].History[0].Submit, jobs: longestJobs(results[0])}
	for _, r := range results {
		s.to = max(s.to, s.from+max(r.MakespanSeconds, 1))
		for _, job := range r.History {
			for _, size := range job.Sizes {
				s.largestSize = max(s.largestSize, size.Trainers)
			}
		}
	}
	s.unit, s.unitName = unitFor(s.to - s.from)
	return s
}

// unitFor returns the largest unit of which a span holds several.
func unitFor(span float64) (seconds float64, name string) {
	switch {
	case span > 5*day:
		return day, "days"
	case span > 4*hour:
		return hour, "hours"
	default:
		return minute, "minutes"
	}
}

// longestJobs returns the indexes of up to maxJobs jobs that took longest, in order of arrival.
func longestJobs(r *simulator.Result) []int {
	seconds := r.Completions()
	jobs := make([]int, len(seconds))
	for i := range jobs {
		jobs[i] = i
	}
	slices.SortStableFunc(jobs, func(a, b int) int { return cmp.Compare(seconds[b], seconds[a]) })
	jobs = jobs[:min(len(jobs), maxJobs)]
	slices.Sort(jobs)
	return jobs
}

// at is a time's place on the axis.
func (s scales) at(seconds float64) float64 { return (seconds - s.from) / s.unit }

func (s scales) newPlotOverTime(yLabel string) *plot.Plot {
	p := newPlot(s.unitName+" since the first submission", yLabel)
	p.X.Min, p.X.Max = 0, s.at(s.to)
	return p
}
