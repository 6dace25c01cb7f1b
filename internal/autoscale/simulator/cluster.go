package simulator

import (
	"slices"

	"github.com/ballast/ballast/internal/autoscale/planner"
	"github.com/ballast/ballast/internal/autoscale/simulator/trace"
)

// trainerShape is the index of the one shape that all trainers share.
const trainerShape = 0

// cluster is the part of a snapshot that describes nodes.
type cluster struct {
	planner.Snapshot
	trainer trace.Resources
	shapeOf map[trace.Resources]int
	leaving []leaving
	// mostTrainers is how many trainers the nodes hold when empty.
	mostTrainers int
	// gpus counts all GPUs, and requested those in use.
	gpus, requested int64
}

func newCluster(nodes []trace.Resources, trainer trace.Resources, target float64) *cluster {
	c := &cluster{trainer: trainer, shapeOf: map[trace.Resources]int{}, leaving: make([]leaving, len(nodes))}
	c.Resources = []planner.Resource{
		trace.GPU:    {Name: "gpu", Target: target, Whole: true},
		trace.CPU:    {Name: "cpu", Target: target},
		trace.Memory: {Name: "memory", Target: target},
	}
	for _, has := range nodes {
		c.Nodes = append(c.Nodes, planner.Node{Allocatable: has[:], Requested: make([]int64, len(has))})
		c.gpus += has[trace.GPU]
		most := has[trace.GPU]
		for resource, value := range trainer {
			if value > 0 {
				most = min(most, has[resource]/value)
			}
		}
		c.mostTrainers += int(most)
	}
	c.shape(trainer)
	return c
}

// shape returns the index of the shape with those requests.
func (c *cluster) shape(requests trace.Resources) int {
	if i, ok := c.shapeOf[requests]; ok {
		return i
	}
	var s planner.Shape
	for resource, value := range requests {
		if value > 0 {
			s.Requests = append(s.Requests, planner.Amount{Of: resource, Value: value})
		}
	}
	var pool []int
	for n := range c.Nodes {
		if !slices.ContainsFunc(s.Requests, func(a planner.Amount) bool { return a.Value > c.Nodes[n].Allocatable[a.Of] }) {
			pool = append(pool, n)
		}
	}
	if s.Pool = slices.IndexFunc(c.Pools, func(p []int) bool { return slices.Equal(p, pool) }); s.Pool < 0 {
		s.Pool, c.Pools = len(c.Pools), append(c.Pools, pool)
	}
	c.shapeOf[requests], c.Shapes = len(c.Shapes), append(c.Shapes, s)
	return len(c.Shapes) - 1
}

// findRoom stands in for the scheduler. It takes the first of the nodes where a
// pod can start soonest.
func (c *cluster) findRoom(requests trace.Resources, now float64) (node int, start float64) {
	node, start = planner.Unplaced, never
	for n := 0; n < len(c.Nodes) && start > now; n++ {
		at := now
		for resource, value := range requests {
			free := c.Nodes[n].Allocatable[resource] - c.Nodes[n].Requested[resource]
			if value > free {
				at = never
			} else if value > max(free-c.leaving[n].room[resource], 0) {
				at = max(at, c.leaving[n].until)
			}
		}
		if at < start {
			node, start = n, at
		}
	}
	return node, start
}

// leaving is the part of a node's free room that trainers have yet to vacate.
type leaving struct {
	room  trace.Resources
	until float64
}

// vacating makes changes, and keeps the room that they free from other pods
// until a time.
func (c *cluster) vacating(now, until float64, change func()) {
	before := make([]trace.Resources, len(c.Nodes))
	for n := range c.Nodes {
		before[n] = trace.Resources(c.Nodes[n].Requested)
	}
	change()
	for n := range c.Nodes {
		l := &c.leaving[n]
		if l.until <= now {
			l.room = trace.Resources{}
		}
		for resource, requested := range c.Nodes[n].Requested {
			if freed := before[n][resource] - requested; freed > 0 {
				l.room[resource] += freed
				l.until = until
			}
		}
	}
}

// book adds a pod to a node so many times: -1 takes it off.
func (c *cluster) book(node int, requests trace.Resources, times int64) {
	for resource, value := range requests {
		c.Nodes[node].Requested[resource] += times * value
	}
	c.requested += times * requests[trace.GPU]
}

// move replaces one set of trainers by another.
func (c *cluster) move(from, to []planner.Trainer) {
	for _, t := range from {
		c.book(t.Node, c.trainer, -1)
	}
	for _, t := range to {
		c.book(t.Node, c.trainer, 1)
	}
}
