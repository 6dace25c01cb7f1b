// Package report presents the results of simulations.
package report

import (
	"bytes"
	_ "embed"
	"encoding/base64"
	"fmt"
	"html/template"
	"io"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgsvg"

	"github.com/ballast/ballast/internal/autoscale/simulator"
	"github.com/ballast/ballast/internal/autoscale/simulator/trace"
)

//go:embed report.html
var source string

var page = template.Must(template.New("report").Funcs(template.FuncMap{"svg": svg}).Parse(source))

const pageWidth, legendWidth = 780, 120

// figure is a plot and the height to draw it at.
type figure struct {
	plot   *plot.Plot
	height vg.Length
}

type run struct {
	Name           string
	Load, Trainers figure
}

// Write writes one HTML page that needs no other file. The results are runs of
// the scenario, and title names its workload.
func Write(w io.Writer, title string, scenario *simulator.Scenario, results []*simulator.Result) error {
	data := struct {
		Title       string
		Scenario    *simulator.Scenario
		GPUs        int64
		Header      []string
		Rows        [][]string
		Completions figure
		Runs        []run
		Shown       int
	}{Title: title, Scenario: scenario, Completions: completions(results)}
	for _, node := range scenario.Nodes {
		data.GPUs += node[trace.GPU]
	}
	data.Header, data.Rows = Table(results)
	scales := newScales(results)
	data.Shown = len(scales.jobs)
	for _, r := range results {
		data.Runs = append(data.Runs, run{runName(r), load(r, scales), trainers(r, scales)})
	}
	return page.Execute(w, data)
}

func runName(r *simulator.Result) string { return fmt.Sprintf("%s at %v", r.Policy, r.MaxLoad) }

// svg returns a figure as the source of an image, in which nothing can run.
func svg(f figure) (template.URL, error) {
	canvas := vgsvg.New(pageWidth, f.height)
	// The legend goes beside the plot, where it hides nothing.
	legend, whole := f.plot.Legend, draw.Crop(draw.New(canvas), 4, -4, 4, -4)
	legend.Top, legend.Padding, f.plot.Legend = true, 2, plot.NewLegend()
	legend.Draw(whole)
	f.plot.Draw(draw.Crop(whole, 0, -legendWidth, 0, 0))
	var image bytes.Buffer
	_, err := canvas.WriteTo(&image)
	return template.URL("data:image/svg+xml;base64," + base64.StdEncoding.EncodeToString(image.Bytes())), err
}
