package simulator

import (
	"slices"

	"github.com/ballast/ballast/internal/autoscale/planner"
	"github.com/ballast/ballast/internal/autoscale/simulator/trace"
)

// cluster is the simulated nodes, and what is requested of them.
type cluster struct {
	resources []planner.Resource
	nodes     []planner.Node
	// vacating holds, by node, the room that counts as free but that trainers have yet to leave.
	vacating []vacatingRoom

	// pools and shapes grow as shapeOf meets new kinds of pod.
	pools  [][]int
	shapes map[trace.Resources]planner.Shape

	// trainer is what each trainer requests.
	trainer trace.Resources
	// maxTrainers is how many trainers the nodes hold when empty.
	maxTrainers         int
	gpus, requestedGPUs int64
}

// vacatingRoom is room on a node that no background pod can use until a time.
type vacatingRoom struct {
	amounts trace.Resources
	until   float64
}

func newCluster(nodes []trace.Resources, trainer trace.Resources, target float64) *cluster {
	c := &cluster{
		resources: []planner.Resource{
			trace.GPU:    {Name: "gpu", Target: target, Whole: true},
			trace.CPU:    {Name: "cpu", Target: target},
			trace.Memory: {Name: "memory", Target: target},
		},
		vacating: make([]vacatingRoom, len(nodes)),
		shapes:   map[trace.Resources]planner.Shape{},
		trainer:  trainer,
	}
	for _, allocatable := range nodes {
		c.nodes = append(c.nodes, planner.Node{Allocatable: allocatable[:], Requested: make([]int64, len(allocatable))})
		c.gpus += allocatable[trace.GPU]
		c.maxTrainers += trainersThatFit(allocatable, trainer)
	}
	return c
}

func trainersThatFit(allocatable, trainer trace.Resources) int {
	count := allocatable[trace.GPU]
	for resource, request := range trainer {
		if request > 0 {
			count = min(count, allocatable[resource]/request)
		}
	}
	return int(count)
}

// shapeOf returns the shape of a pod with those requests. Its pool is the nodes that are
// large enough for it.
func (c *cluster) shapeOf(requests trace.Resources) planner.Shape {
	if shape, ok := c.shapes[requests]; ok {
		return shape
	}
	var shape planner.Shape
	for resource, value := range requests {
		if value > 0 {
			shape.Requests = append(shape.Requests, planner.Amount{Of: resource, Value: value})
		}
	}
	var pool []int
	for i, node := range c.nodes {
		tooSmall := slices.ContainsFunc(shape.Requests, func(a planner.Amount) bool { return a.Value > node.Allocatable[a.Of] })
		if !tooSmall {
			pool = append(pool, i)
		}
	}
	shape.Pool = slices.IndexFunc(c.pools, func(other []int) bool { return slices.Equal(other, pool) })
	if shape.Pool < 0 {
		shape.Pool = len(c.pools)
		c.pools = append(c.pools, pool)
	}
	c.shapes[requests] = shape
	return shape
}

// schedule stands in for the scheduler. It returns the first of the nodes where a pod can
// start soonest, or Unplaced.
func (c *cluster) schedule(requests trace.Resources, now float64) (bestNode int, soonest float64) {
	bestNode, soonest = planner.Unplaced, never
	for node := range c.nodes {
		start := c.startOn(node, requests, now)
		if start == now {
			return node, now
		}
		if start < soonest {
			bestNode, soonest = node, start
		}
	}
	return bestNode, soonest
}

// startOn returns when a pod could start on a node, or never if it does not fit.
func (c *cluster) startOn(node int, requests trace.Resources, now float64) float64 {
	start := now
	for resource, request := range requests {
		free := c.nodes[node].Allocatable[resource] - c.nodes[node].Requested[resource]
		if request > free {
			return never
		}
		vacant := max(free-c.vacating[node].amounts[resource], 0)
		if request > vacant {
			start = max(start, c.vacating[node].until)
		}
	}
	return start
}

func (c *cluster) requestedByNode() []trace.Resources {
	requested := make([]trace.Resources, len(c.nodes))
	for node := range c.nodes {
		requested[node] = trace.Resources(c.nodes[node].Requested)
	}
	return requested
}

// delayFreedRoom keeps from background pods, until a time, the room that has been freed
// since requestedByNode returned before.
func (c *cluster) delayFreedRoom(before []trace.Resources, now, until float64) {
	for node := range c.nodes {
		vacating := &c.vacating[node]
		if vacating.until <= now {
			vacating.amounts = trace.Resources{}
		}
		for resource, requested := range c.nodes[node].Requested {
			if freed := before[node][resource] - requested; freed > 0 {
				vacating.amounts[resource] += freed
				vacating.until = until
			}
		}
	}
}

func (c *cluster) addPod(node int, requests trace.Resources) {
	for resource, request := range requests {
		c.nodes[node].Requested[resource] += request
	}
	c.requestedGPUs += requests[trace.GPU]
}

func (c *cluster) removePod(node int, requests trace.Resources) {
	for resource, request := range requests {
		c.nodes[node].Requested[resource] -= request
	}
	c.requestedGPUs -= requests[trace.GPU]
}

func (c *cluster) replaceTrainers(old, replacements []planner.Trainer) {
	for _, trainer := range old {
		c.removePod(trainer.Node, c.trainer)
	}
	for _, trainer := range replacements {
		c.addPod(trainer.Node, c.trainer)
	}
}
