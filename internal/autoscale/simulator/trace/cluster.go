package trace

import (
	"io"
	"strings"
)

// Resources are what a node has or a pod requests, indexed by the constants below.
type Resources [3]int64

// The resources of a simulation: whole GPUs, thousandths of a CPU, and MiB.
const (
	GPU = iota
	CPU
	Memory
)

// MaxAmount bounds CPU and memory, so that sums over a cluster cannot overflow.
const MaxAmount = 1e12

// Pod belongs to no job. It exists from Created to Deleted, whether or not it
// gets to run.
type Pod struct {
	Requests         Resources
	Created, Deleted float64
}

var nodeTable = table{
	required: []string{"cpu_milli", "memory_mib", "gpu"},
	optional: []string{"sn"}, // The node's name.
	maxRows:  MaxNodes,
}

var podTable = table{
	required: []string{"cpu_milli", "memory_mib", "num_gpu", "creation_time", "deletion_time"},
	maxRows:  MaxPods,
}

// ReadNodes returns what each node has.
func ReadNodes(in io.Reader) ([]Resources, error) {
	var nodes []Resources
	err := nodeTable.read(in, func(r *row) {
		if strings.EqualFold(r.cell("sn"), "total") {
			r.refuse("sn", "a row of totals would count as a node: remove it")
		}
		nodes = append(nodes, r.resources("gpu"))
	})
	if err != nil {
		return nil, err
	}
	return nodes, nil
}

// ReadPods returns the pods of a background load. One that shares a GPU takes
// all of it, as it does with the usual device plugin.
func ReadPods(in io.Reader) ([]Pod, error) {
	var pods []Pod
	err := podTable.read(in, func(r *row) {
		p := Pod{
			Requests: r.resources("num_gpu"),
			Created:  r.number("creation_time", 0, MaxSeconds),
			Deleted:  r.number("deletion_time", 0, MaxSeconds),
		}
		if p.Deleted < p.Created {
			r.refuse("deletion_time", "%s is before the creation_time", r.cell("deletion_time"))
		}
		pods = append(pods, p)
	})
	if err != nil {
		return nil, err
	}
	return pods, nil
}

func (r *row) resources(gpuColumn string) Resources {
	return Resources{
		CPU:    r.whole("cpu_milli", 0, MaxAmount),
		Memory: r.whole("memory_mib", 0, MaxAmount),
		GPU:    r.whole(gpuColumn, 0, MaxGPUs),
	}
}
