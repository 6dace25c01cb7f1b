package cli

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/ballast/ballast/internal/autoscale/simulator"
	"github.com/ballast/ballast/internal/autoscale/simulator/example"
	"github.com/ballast/ballast/internal/autoscale/simulator/trace"
)

// simulateInput is the flags that make up a scenario.
type simulateInput struct {
	workload, throughput, background, nodeList string
	nodes, gpusPerNode                         int
	trainerCPU, trainerMemory                  string
	backgroundStart, resizeCost                time.Duration
}

// traceFile is a user's file or, if it has no path, the example's.
type traceFile struct{ path, example string }

func readTrace[T any](file traceFile, read func(io.Reader) (T, error)) (value T, err error) {
	var f fs.File
	if file.path == "" {
		f, err = example.Files.Open(file.example)
	} else {
		f, err = os.Open(file.path)
	}
	if err != nil {
		return value, err
	}
	defer func() { _ = f.Close() }()
	if value, err = read(f); err != nil {
		err = fmt.Errorf("%s: %w", file.path, err)
	}
	return value, err
}

func (in *simulateInput) scenario() (*simulator.Scenario, error) {
	if in.resizeCost < 0 || in.resizeCost > 24*time.Hour {
		return nil, errors.New("--resize-cost must be from 0s to 24h")
	}
	s := &simulator.Scenario{ResizeCost: in.resizeCost.Seconds()}
	if err := in.readNodes(s); err != nil {
		return nil, err
	}
	models, err := readTrace(traceFile{in.throughput, "throughput.csv"}, trace.ReadThroughput)
	if err != nil {
		return nil, err
	}
	s.Jobs, err = readTrace(traceFile{in.workload, "workload.csv"}, func(r io.Reader) ([]trace.Job, error) {
		return trace.ReadWorkload(r, models)
	})
	if err != nil {
		return nil, err
	}
	if in.workload != "" && in.background == "" {
		if in.backgroundStart != 0 {
			return nil, errors.New("--background-start needs --background")
		}
		return s, nil
	}
	if s.Pods, err = readTrace(traceFile{in.background, "background.csv"}, trace.ReadPods); err != nil {
		return nil, err
	}
	for i := range s.Pods {
		p := &s.Pods[i]
		p.Created -= in.backgroundStart.Seconds()
		p.Deleted -= in.backgroundStart.Seconds()
		if in.nodeList == "" {
			p.Requests = trace.Resources{trace.GPU: p.Requests[trace.GPU]}
		}
	}
	return s, nil
}

func (in *simulateInput) readNodes(s *simulator.Scenario) (err error) {
	s.Trainer[trace.GPU] = 1
	if s.Trainer[trace.CPU], err = trainerRequest("--trainer-cpu", in.trainerCPU, 1e-3); err != nil {
		return err
	}
	if s.Trainer[trace.Memory], err = trainerRequest("--trainer-memory", in.trainerMemory, 1<<20); err != nil {
		return err
	}
	switch {
	case in.nodeList != "":
		s.Nodes, err = readTrace(traceFile{path: in.nodeList}, trace.ReadNodes)
		return err
	case s.Trainer != trace.Resources{trace.GPU: 1}:
		return errors.New("--trainer-cpu and --trainer-memory need --node-list: other nodes have only GPUs")
	case in.nodes < 1 || in.nodes > trace.MaxNodes:
		return fmt.Errorf("--nodes must be from 1 to %d", trace.MaxNodes)
	case in.gpusPerNode < 1 || in.gpusPerNode > trace.MaxGPUs:
		return fmt.Errorf("--gpus-per-node must be from 1 to %d", trace.MaxGPUs)
	}
	s.Nodes = slices.Repeat([]trace.Resources{{trace.GPU: int64(in.gpusPerNode)}}, in.nodes)
	return nil
}

// trainerRequest returns a quantity in the nearest whole number of units.
func trainerRequest(flag, text string, unit float64) (int64, error) {
	quantity, err := resource.ParseQuantity(text)
	units := quantity.AsApproximateFloat64() / unit
	if err != nil || units != 0 && units < 0.5 || units > trace.MaxAmount {
		return 0, fmt.Errorf("%s: %q is not a request such as 4 or 500m of CPU, or 16Gi of memory", flag, text)
	}
	return int64(units + 0.5), nil
}
