package report

import (
	"image/color"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/font"
)

// maxPoints is about the most points that a line has, which bounds the size of the page.
const maxPoints = 500

const fontSize = 10

// These colours stay apart for readers who confuse red and green.
var (
	blue   = color.RGBA{R: 0, G: 114, B: 178, A: 255}
	orange = color.RGBA{R: 230, G: 159, B: 0, A: 255}
	green  = color.RGBA{R: 0, G: 158, B: 115, A: 255}
	pink   = color.RGBA{R: 204, G: 121, B: 167, A: 255}
)

func newPlot(xLabel, yLabel string) *plot.Plot {
	p := plot.New()
	p.X.Label.Text = xLabel
	p.Y.Label.Text = yLabel
	fonts := []*font.Font{
		&p.X.Label.TextStyle.Font, &p.Y.Label.TextStyle.Font,
		&p.X.Tick.Label.Font, &p.Y.Tick.Label.Font,
		&p.Legend.TextStyle.Font,
	}
	for _, f := range fonts {
		f.Variant = "Sans"
		f.Size = fontSize
	}
	return p
}
