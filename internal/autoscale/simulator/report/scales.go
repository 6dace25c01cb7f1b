package report

import (
	"cmp"
	"slices"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/font"

	"github.com/ballast/ballast/internal/autoscale/simulator"
)

// maxJobs bounds the rows of a plot of trainers.
const maxJobs = 200

// scales are shared by all runs, so that their plots compare by eye.
type scales struct {
	// from and to span all runs, in seconds; unit is the seconds of an axis's unit.
	from, to, unit float64
	unitName       string
	// jobs are the indexes of those to show, and largest their greatest size.
	jobs    []int
	largest int
}

func newScales(results []*simulator.Result) scales {
	s := scales{from: results[0].History[0].Submit, unit: 60, unitName: "minutes"}
	for _, r := range results {
		s.to = max(s.to, s.from+max(r.MakespanSeconds, 1))
		for _, j := range r.History {
			for _, size := range j.Sizes {
				s.largest = max(s.largest, size.Trainers)
			}
		}
	}
	if span := s.to - s.from; span > 5*86400 {
		s.unit, s.unitName = 86400, "days"
	} else if span > 4*3600 {
		s.unit, s.unitName = 3600, "hours"
	}
	took := results[0].Completions()
	for i := range took {
		s.jobs = append(s.jobs, i)
	}
	slices.SortStableFunc(s.jobs, func(a, b int) int { return cmp.Compare(took[b], took[a]) })
	s.jobs = s.jobs[:min(len(s.jobs), maxJobs)]
	slices.Sort(s.jobs)
	return s
}

// at is a time's place on the axis.
func (s scales) at(seconds float64) float64 { return (seconds - s.from) / s.unit }

func (s scales) overTime(yLabel string) *plot.Plot {
	p := newPlot(s.unitName+" since the first submission", yLabel)
	p.X.Min, p.X.Max = 0, s.at(s.to)
	return p
}

func newPlot(xLabel, yLabel string) *plot.Plot {
	p := plot.New()
	p.X.Label.Text, p.Y.Label.Text = xLabel, yLabel
	for _, f := range []*font.Font{&p.X.Label.TextStyle.Font, &p.Y.Label.TextStyle.Font, &p.X.Tick.Label.Font, &p.Y.Tick.Label.Font, &p.Legend.TextStyle.Font} {
		f.Variant, f.Size = "Sans", 10
	}
	return p
}
