package ledger

import (
	"cmp"
	"maps"
	"slices"
	"time"
	"unique"

	"k8s.io/apimachinery/pkg/types"

	"github.com/ballast/ballast/internal/autoscale/planner"
	"github.com/ballast/ballast/internal/job/podspec"
)

// Reading builds one snapshot while the ledger stands still.
type Reading struct {
	ledger   *Ledger
	topology *topology
	snapshot *planner.Snapshot
	// columns are the snapshot's resources: the topology's, then host ports.
	columns []name
	pools   map[*pool]int
	// shapes holds those without charges, which alike demands share.
	shapes  map[unique.Handle[string]]int
	lines   map[string][]line
	leaving []*Pod
}

// Placed is a live pod of a job. It is valid during a Reading.
type Placed struct {
	*Pod
	podspec.Slot
	Attempt int32
	on      *node
}

// Node returns the index of the pod's node in the snapshot, or planner.Unplaced.
func (p *Placed) Node() int {
	if p.on == nil {
		return planner.Unplaced
	}
	return p.on.index
}

// Result is a snapshot and what the planner has no use for.
type Result struct {
	*planner.Snapshot
	// Usable says of each node whether it is ready and schedulable.
	Usable []bool
	// Expires is when a terminating pod will count as stuck, or zero.
	Expires time.Time
}

// Read calls describe, which adds jobs and waiters to the snapshot, and then
// completes it. Every resource but host ports gets the target 1.
func (l *Ledger) Read(now time.Time, describe func(*Reading, *planner.Snapshot)) Result {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.topology == nil || len(l.topology.byDemand) > maxDemands {
		l.topology = newTopology(l.nodes)
	}
	r := &Reading{
		ledger: l, topology: l.topology, snapshot: &planner.Snapshot{},
		columns: slices.Clone(l.topology.resources), pools: map[*pool]int{},
		shapes: map[unique.Handle[string]]int{}, lines: map[string][]line{},
	}
	describe(r, r.snapshot)

	result := Result{Snapshot: r.snapshot}
	for p := range l.terminating {
		stuck := time.Unix(p.deadline, 0).Add(stuckAfter)
		if !now.Before(stuck) {
			r.Uncharge(p) // As Kubernetes does.
			continue
		}
		r.Leaving(p)
		if result.Expires.IsZero() || stuck.Before(result.Expires) {
			result.Expires = stuck
		}
	}
	result.Usable = r.addNodes()
	return result
}

// Members returns a job's pods that are neither finished nor terminating, oldest
// first. The caller must not change or keep the slice.
func (r *Reading) Members(job types.UID) []Placed { return r.ledger.members[job] }

// Waiting returns the unschedulable pods, oldest first.
func (r *Reading) Waiting() []*Pod {
	return slices.SortedFunc(maps.Keys(r.ledger.waiting), func(a, b *Pod) int {
		return cmp.Or(cmp.Compare(a.Waiting.created, b.Waiting.created), cmp.Compare(a.Waiting.UID, b.Waiting.UID))
	})
}

// Bound reports whether a pod of that name has a node.
func (r *Reading) Bound(pod types.NamespacedName) bool {
	p := r.ledger.pods[pod]
	return p != nil && p.Bound()
}

// Defaults changes whenever Demand may give another answer.
func (r *Reading) Defaults() int { return r.ledger.defaults }

// Frame changes whenever anything but a pod does.
func (r *Reading) Frame() int { return r.ledger.frame }

// PoolSize returns how many nodes could run the pod if they were empty.
func (r *Reading) PoolSize(d *Demand) int { return len(r.topology.pool(d).nodes) }

// Shape returns the index of a demand's shape in the snapshot. charged says that
// such pods have yet to be counted against quotas.
func (r *Reading) Shape(d *Demand, charged bool) int {
	if charged {
		if lines := r.linesOf(d.namespace); len(lines) > 0 {
			return r.addShape(d, lines)
		}
	}
	shape, known := r.shapes[d.key]
	if !known {
		shape = r.addShape(d, nil)
		r.shapes[d.key] = shape
	}
	return shape
}

func (r *Reading) addShape(d *Demand, lines []line) int {
	s, nodes := r.snapshot, r.topology.pool(d)
	index, known := r.pools[nodes]
	if !known {
		index, s.Pools = len(s.Pools), append(s.Pools, nodes.nodes)
		r.pools[nodes] = index
	}
	shape := planner.Shape{Pool: index, Requests: make([]planner.Amount, 0, len(d.requests))}
	for _, a := range d.requests {
		column := slices.Index(r.columns, a.name)
		if column < 0 && isPort(a.name) && len(r.columns)-len(r.topology.resources) < maxHostPorts {
			column, r.columns = len(r.columns), append(r.columns, a.name)
		}
		if column >= 0 { // Otherwise it is one port too many, or no node has it and the pool is empty.
			shape.Requests = append(shape.Requests, planner.Amount{Of: column, Value: a.value})
		}
	}
	for _, l := range lines {
		if value := l.charge(&d.footprint, 1); value > 0 {
			shape.Charges = append(shape.Charges, planner.Amount{Of: l.index, Value: value})
		}
	}
	s.Shapes = append(s.Shapes, shape)
	return len(s.Shapes) - 1
}

// Uncharge takes a pod out of what its quotas have used. That is for a job's pod
// without a node, which the planner counts for itself.
func (r *Reading) Uncharge(p *Pod) {
	for _, l := range r.linesOf(p.Namespace) {
		r.snapshot.Quotas[l.index].Used -= l.charge(&p.footprint, 1)
	}
}

// Leaving counts a pod as terminating ahead of its deletion.
func (r *Reading) Leaving(p *Pod) {
	r.Uncharge(p)
	for _, l := range r.linesOf(p.Namespace) {
		r.snapshot.Quotas[l.index].Leaving += l.charge(&p.footprint, 1)
	}
	if p.Bound() {
		r.leaving = append(r.leaving, p)
	}
}

func (r *Reading) addNodes() (usable []bool) {
	s, width := r.snapshot, len(r.columns)
	for _, c := range r.columns {
		resource := planner.Resource{Name: string(c.Value()), Whole: isDevice(c) || c == podSlots}
		if !isPort(c) {
			resource.Target = 1
		}
		s.Resources = append(s.Resources, resource)
	}
	spread := func(row []int64, as amounts, times int64) {
		for _, a := range as {
			if column := slices.Index(r.columns, a.name); column >= 0 {
				row[column] += times * a.value
			}
		}
	}
	s.Nodes, usable = make([]planner.Node, len(r.topology.nodes)), make([]bool, len(r.topology.nodes))
	table := make([]int64, 2*width*len(s.Nodes))
	for i, n := range r.topology.nodes {
		allocatable, requested := table[:width:width], table[width:2*width:2*width]
		table = table[2*width:]
		for port := len(r.topology.resources); port < width; port++ {
			allocatable[port] = 1
		}
		spread(allocatable, n.allocatable, 1)
		spread(requested, n.requested, 1)
		s.Nodes[i], usable[i] = planner.Node{Name: n.name, Allocatable: allocatable, Requested: requested}, n.usable()
	}
	for _, p := range r.leaving {
		n := &s.Nodes[r.ledger.nodes[p.nodeName].index]
		if n.Leaving == nil {
			n.Leaving = make([]int64, width)
		}
		spread(n.Requested, p.requests, -1)
		spread(n.Leaving, p.requests, 1)
	}
	return usable
}
