package report

import (
	"image/color"
	"math"
	"slices"
	"strconv"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/plotutil"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"

	"github.com/ballast/ballast/internal/autoscale/simulator"
)

const (
	minCompletionsHeight = 260
	// legendSlack is the height that the figure needs beyond its legend's lines.
	legendSlack = 20
)

var policyColours = []color.RGBA{blue, orange, green, pink}

// plotCompletions shows, for each run, the share of jobs that end within a time. Each
// policy has a colour, and each target a pattern of dashes.
func plotCompletions(results []*simulator.Result) figure {
	p := newPlot("seconds from submission to end", "share of jobs")
	p.Add(plotter.NewGrid())
	var policies []string
	var targets []float64
	for _, r := range results {
		if !slices.Contains(policies, r.Policy) {
			policies = append(policies, r.Policy)
		}
		if !slices.Contains(targets, r.MaxLoad) {
			targets = append(targets, r.MaxLoad)
		}
		line := &plotter.Line{
			XYs:       cumulativeShares(r.Completions()),
			StepStyle: plotter.PostStep,
			LineStyle: draw.LineStyle{
				Color:  policyColours[slices.Index(policies, r.Policy)%len(policyColours)],
				Width:  1.5,
				Dashes: plotutil.Dashes(slices.Index(targets, r.MaxLoad)),
			},
		}
		p.Add(line)
		p.Legend.Add(runName(r), line)
	}
	p.X.Scale = plot.LogScale{}
	p.X.Tick.Marker = plot.TickerFunc(logTicks)
	// A margin on each side keeps the lines off the edges.
	p.X.Min, p.X.Max = p.X.Min/2, p.X.Max*1.5
	p.Y.Min, p.Y.Max = 0, 1
	return figure{plot: p, height: vg.Length(max(minCompletionsHeight, legendLineHeight*len(results)+legendSlack))}
}

// cumulativeShares sorts the times, and returns a line that rises from 0 to 1 through the
// share of them that is reached at each.
func cumulativeShares(seconds []float64) plotter.XYs {
	slices.Sort(seconds)
	// A logarithmic axis has no zero, so times under a second are drawn at one.
	line := plotter.XYs{{X: max(seconds[0], 1), Y: 0}}
	stride := 1 + len(seconds)/maxPoints
	for i := range seconds {
		if i%stride == 0 || i == len(seconds)-1 {
			line = append(line, plotter.XY{X: max(seconds[i], 1), Y: float64(i+1) / float64(len(seconds))})
		}
	}
	return line
}

// logTicks marks 1, 2 and 5 times each power of ten.
func logTicks(lo, hi float64) []plot.Tick {
	var ticks []plot.Tick
	for power := math.Floor(math.Log10(lo)); power <= math.Log10(hi); power++ {
		for _, times := range []float64{1, 2, 5} {
			if value := times * math.Pow(10, power); value >= lo && value <= hi {
				ticks = append(ticks, plot.Tick{Value: value, Label: strconv.FormatFloat(value, 'f', -1, 64)})
			}
		}
	}
	return ticks
}
