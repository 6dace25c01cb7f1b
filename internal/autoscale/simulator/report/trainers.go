package report

import (
	"fmt"
	"image/color"
	"math"
	"math/bits"
	"strings"
	"unicode"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"

	"github.com/ballast/ballast/internal/autoscale/simulator"
)

const (
	rowHeight = 10
	maxLabel  = 28
)

var waiting = colours[3]

// bars draws a row for each job, shaded by its size at each time.
type bars struct {
	scales
	history []simulator.JobHistory
}

func trainers(r *simulator.Result, s scales) figure {
	b, p := bars{s, r.History}, s.overTime("")
	p.Add(b)
	var names plot.ConstantTicks
	for row, i := range s.jobs {
		names = append(names, plot.Tick{Value: -float64(row), Label: label(r.History[i].Name)})
	}
	p.Y.Min, p.Y.Max = 0.5-float64(len(s.jobs)), 0.5
	p.Y.Tick.Marker, p.Y.Tick.Length, p.Y.Tick.Label.Font.Size = names, 0, 8
	p.Legend.Add("waiting", &plotter.Polygon{Color: waiting})
	p.Legend.Add("1 trainer", &plotter.Polygon{Color: b.shade(1)})
	for size := 2; size <= s.largest; size *= 2 {
		p.Legend.Add(fmt.Sprintf("%d to %d", size, 2*size-1), &plotter.Polygon{Color: b.shade(size)})
	}
	return figure{plot: p, height: vg.Length(max(rowHeight*len(s.jobs)+50, 14*(bits.Len(uint(s.largest))+2)))}
}

// Plot implements plot.Plotter.
func (b bars) Plot(c draw.Canvas, p *plot.Plot) {
	x, y := p.Transforms(&c)
	for row, i := range b.jobs {
		j := b.history[i]
		top, bottom := y(0.4-float64(row)), y(-0.4-float64(row))
		// Each size is painted to the job's end, and the next over it, which leaves no seams.
		paint := func(from float64, shade color.Color) {
			left := x(b.at(from))
			right := max(x(b.at(j.End)), left+0.5)
			c.FillPolygon(shade, []vg.Point{{X: left, Y: top}, {X: right, Y: top}, {X: right, Y: bottom}, {X: left, Y: bottom}})
		}
		if j.Sizes[0].Time > j.Submit {
			paint(j.Submit, waiting)
		}
		for k, size := range j.Sizes {
			if k == 0 || b.shade(size.Trainers) != b.shade(j.Sizes[k-1].Trainers) {
				paint(size.Time, b.shade(size.Trainers))
			}
		}
	}
}

// shade darkens with each doubling of the size.
func (b bars) shade(size int) color.RGBA {
	depth := float64(bits.Len(uint(size))-1) / math.Max(float64(bits.Len(uint(b.largest))-1), 1)
	mix := func(light, dark float64) uint8 { return uint8(light + depth*(dark-light)) }
	return color.RGBA{mix(200, 4), mix(225, 40), mix(245, 110), 255}
}

// label shortens a name, and keeps out of it what XML cannot hold.
func label(name string) string {
	if runes := []rune(name); len(runes) > maxLabel {
		name = string(runes[:maxLabel/2]) + "…" + string(runes[len(runes)-maxLabel/2+1:])
	}
	return strings.Map(func(r rune) rune {
		if unicode.IsGraphic(r) {
			return r
		}
		return ' '
	}, name)
}
