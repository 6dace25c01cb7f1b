package report

import (
	"image/color"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"

	"github.com/ballast/ballast/internal/autoscale/simulator"
)

const loadHeight = 170

// plotLoad shows the share of GPUs in use over time, beside the target.
func plotLoad(r *simulator.Result, s scales) figure {
	// The area of the other pods is painted over that of all pods, which leaves the trainers'.
	all := &plotter.Line{StepStyle: plotter.PostStep, FillColor: blue}
	otherPods := &plotter.Line{StepStyle: plotter.PostStep, FillColor: orange}
	span := (s.to - s.from) / maxPoints
	// Nothing is simulated past the end of the last job.
	end := s.from + r.MakespanSeconds
	for i := range maxPoints + 1 {
		from := s.from + float64(i)*span
		mean := r.MeanLoadBetween(from, min(from+span, end))
		all.XYs = append(all.XYs, plotter.XY{X: s.at(from), Y: mean.All})
		otherPods.XYs = append(otherPods.XYs, plotter.XY{X: s.at(from), Y: mean.Background})
	}
	target := &plotter.Line{
		XYs:       plotter.XYs{{X: 0, Y: r.MaxLoad}, {X: s.at(s.to), Y: r.MaxLoad}},
		LineStyle: draw.LineStyle{Color: color.Black, Width: 1, Dashes: []vg.Length{4, 3}},
	}

	p := s.newPlotOverTime("share of GPUs")
	p.Add(all, otherPods, target)
	// The axis goes a little past 1, so that a target of 1 can be seen.
	p.Y.Min, p.Y.Max = 0, 1.05
	p.Y.Tick.Marker = plot.ConstantTicks{{Value: 0, Label: "0"}, {Value: 0.5, Label: "0.5"}, {Value: 1, Label: "1"}}
	p.Legend.Add("target", target)
	p.Legend.Add("trainers", all)
	if r.Pods > 0 {
		p.Legend.Add("other pods", otherPods)
	}
	return figure{plot: p, height: loadHeight}
}
