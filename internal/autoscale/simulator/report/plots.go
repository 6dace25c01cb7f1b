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

// points bounds the length of a line, and so the size of the page.
const points = 500

// colours stay apart for readers who confuse red and green.
var colours = []color.RGBA{{0, 114, 178, 255}, {230, 159, 0, 255}, {0, 158, 115, 255}, {204, 121, 167, 255}}

func load(r *simulator.Result, s scales) figure {
	jobs := &plotter.Line{StepStyle: plotter.PostStep, FillColor: colours[0]}
	pods := &plotter.Line{StepStyle: plotter.PostStep, FillColor: colours[1]}
	span := (s.to - s.from) / points
	for i := 0.0; i <= points; i++ {
		// Nothing is simulated past the end of the last job.
		from, end := s.from+i*span, s.from+r.MakespanSeconds
		mean := r.MeanLoadBetween(from, min(from+span, end))
		jobs.XYs = append(jobs.XYs, plotter.XY{X: s.at(from), Y: mean.All})
		pods.XYs = append(pods.XYs, plotter.XY{X: s.at(from), Y: mean.Background})
	}
	target := &plotter.Line{
		XYs:       plotter.XYs{{X: 0, Y: r.MaxLoad}, {X: s.at(s.to), Y: r.MaxLoad}},
		LineStyle: draw.LineStyle{Color: color.Black, Width: 1, Dashes: []vg.Length{4, 3}},
	}
	p := s.overTime("share of GPUs")
	p.Add(jobs, pods, target)
	p.Y.Min, p.Y.Max = 0, 1.05
	p.Y.Tick.Marker = plot.ConstantTicks{{Value: 0, Label: "0"}, {Value: 0.5, Label: "0.5"}, {Value: 1, Label: "1"}}
	p.Legend.Add("target", target)
	p.Legend.Add("trainers", jobs)
	if r.Pods > 0 {
		p.Legend.Add("other pods", pods)
	}
	return figure{plot: p, height: 170}
}

// completions gives each policy a colour, and each load a dash.
func completions(results []*simulator.Result) figure {
	p := newPlot("seconds from submission to end", "share of jobs")
	p.Add(plotter.NewGrid())
	var policies []string
	var loads []float64
	for _, r := range results {
		took := r.Completions()
		slices.Sort(took)
		line := &plotter.Line{StepStyle: plotter.PostStep, LineStyle: draw.LineStyle{
			Color: colours[place(&policies, r.Policy)%len(colours)], Width: 1.5, Dashes: plotutil.Dashes(place(&loads, r.MaxLoad)),
		}}
		for i, seconds := range took {
			if i%(1+len(took)/points) == 0 || i == len(took)-1 {
				line.XYs = append(line.XYs, plotter.XY{X: max(seconds, 1), Y: float64(i+1) / float64(len(took))})
			}
		}
		line.XYs = slices.Insert(line.XYs, 0, plotter.XY{X: line.XYs[0].X})
		p.Add(line)
		p.Legend.Add(runName(r), line)
	}
	p.X.Scale, p.X.Tick.Marker = plot.LogScale{}, plot.TickerFunc(decades)
	p.X.Min, p.X.Max, p.Y.Min, p.Y.Max = p.X.Min/2, p.X.Max*1.5, 0, 1
	return figure{plot: p, height: max(260, vg.Length(14*len(results)+20))}
}

// place returns the index of a value in a list, to which it adds a new one.
func place[T comparable](list *[]T, value T) int {
	if !slices.Contains(*list, value) {
		*list = append(*list, value)
	}
	return slices.Index(*list, value)
}

func decades(lo, hi float64) []plot.Tick {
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
