package planner

import (
	"fmt"
	"slices"

	"github.com/ballast/ballast/internal/autoscale/sharing"
)

const cpu, gpu = 0, 1

// cluster builds a snapshot of CPUs and GPUs.
type cluster struct{ *Snapshot }

func newCluster(target float64) cluster {
	return cluster{&Snapshot{
		Resources: []Resource{{Name: "cpu", Target: target}, {Name: "gpu", Target: target, Whole: true}},
		Jobs:      make([]Job, 0, 64), // Pointers to jobs must stay valid.
	}}
}

func (c cluster) node(cpus, gpus int64) {
	c.Nodes = append(c.Nodes, Node{Allocatable: []int64{cpus, gpus}, Requested: make([]int64, 2)})
}

func (c cluster) nodes(count int, cpus, gpus int64) {
	for range count {
		c.node(cpus, gpus)
	}
}

// shape adds a shape that may use the given nodes, or all if none is given.
func (c cluster) shape(cpus, gpus int64, nodes ...int) int {
	var s Shape
	for resource, value := range []int64{cpus, gpus} {
		if value > 0 {
			s.Requests = append(s.Requests, Amount{resource, value})
		}
	}
	var pool []int
	for n := range c.Nodes {
		if (nodes == nil || slices.Contains(nodes, n)) && covers(c.Nodes[n].Allocatable, s.Requests) {
			pool = append(pool, n)
		}
	}
	if s.Pool = slices.IndexFunc(c.Pools, func(p []int) bool { return slices.Equal(p, pool) }); s.Pool < 0 {
		s.Pool, c.Pools = len(c.Pools), append(c.Pools, pool)
	}
	c.Shapes = append(c.Shapes, s)
	return len(c.Shapes) - 1
}

func (c cluster) job(shape, lo, hi int, on ...int) *Job {
	c.Jobs = append(c.Jobs, Job{Job: sharing.Job{Min: lo, Max: hi}, Shape: shape})
	j := &c.Jobs[len(c.Jobs)-1]
	for _, node := range on {
		c.run(j, node)
	}
	return j
}

func (c cluster) run(j *Job, node int) {
	j.Trainers = append(j.Trainers, Trainer{Name: fmt.Sprint("t", len(j.Trainers)), Node: node, Trains: true})
	j.Current++
	addAmounts(c.Nodes[node].Requested, c.Shapes[j.Shape].Requests, 1)
	for _, a := range c.Shapes[j.Shape].Charges {
		c.Quotas[a.Of].Used += a.Value
	}
}

func (c cluster) hasRoom(node, shape int) bool {
	free := slices.Clone(c.Nodes[node].Allocatable)
	addTo(free, c.Nodes[node].Requested, -1)
	addTo(free, c.Nodes[node].Leaving, -1)
	return covers(free, c.Shapes[shape].Requests)
}

func (c cluster) pendingPod(shape int, priority int32) {
	c.PendingPods = append(c.PendingPods, PendingPod{Pod: Pod{shape, Unplaced}, Priority: priority})
}

// stuck marks the job's trainers with those numbers as not training, which moves them
// to the end of its list.
func stuck(j *Job, numbers ...int) {
	for _, number := range numbers {
		j.Trainers[number].Trains = false
	}
	slices.SortStableFunc(j.Trainers, trainingFirst)
}

func names(trainers []Trainer) []string {
	var names []string
	for _, t := range trainers {
		names = append(names, t.Name)
	}
	return names
}

func trainingFirst(a, b Trainer) int { return trueFirst(a.Trains, b.Trains) }
