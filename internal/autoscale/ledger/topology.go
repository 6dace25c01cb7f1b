package ledger

import (
	"cmp"
	"maps"
	"slices"
	"unique"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	schedulinghelper "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
)

// maxDemands bounds how many demands a topology remembers the pools of.
const maxDemands = 1 << 14

// topology is what follows from the nodes alone, worked out once for as long as
// none of them changes.
type topology struct {
	// nodes are sorted by name.
	nodes []*node
	// resources are those that some node has, sorted by name.
	resources []name
	// matching holds the usable nodes that each placement allows.
	matching map[string]*pool
	byDemand map[unique.Handle[string]]*pool
	// byMembers makes equal sets of nodes the same pool.
	byMembers map[string]*pool
}

type pool struct {
	nodes []int
	// least is the allocatable that every one of the nodes has.
	least amounts
}

func newTopology(nodes map[unique.Handle[string]]*node) *topology {
	t := &topology{
		nodes:     slices.SortedFunc(maps.Values(nodes), func(a, b *node) int { return cmp.Compare(a.name, b.name) }),
		matching:  map[string]*pool{},
		byDemand:  map[unique.Handle[string]]*pool{},
		byMembers: map[string]*pool{},
	}
	for i, n := range t.nodes {
		n.index = i
		for _, a := range n.allocatable {
			if !slices.Contains(t.resources, a.name) {
				t.resources = append(t.resources, a.name)
			}
		}
	}
	slices.SortFunc(t.resources, func(a, b name) int { return cmp.Compare(a.Value(), b.Value()) })
	return t
}

// pool returns the nodes that could run the pod if they were empty.
func (t *topology) pool(d *Demand) *pool {
	p := t.byDemand[d.key]
	if p != nil {
		return p
	}
	requests := withoutPorts(d.requests)
	holds := func(allocatable amounts) bool {
		return !slices.ContainsFunc(requests, func(a amount) bool { return allocatable.get(a.name) < a.value })
	}
	if p = t.match(&d.placement); !holds(p.least) {
		p = t.intern(slices.DeleteFunc(slices.Clone(p.nodes), func(n int) bool { return !holds(t.nodes[n].allocatable) }))
	}
	t.byDemand[d.key] = p
	return p
}

func (t *topology) match(p *placement) *pool {
	if known := t.matching[p.key]; known != nil {
		return known
	}
	affinity := nodeaffinity.NewRequiredNodeAffinity(p.Selector,
		&corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: p.Required}})
	var nodes []int
	for i, n := range t.nodes {
		if !n.usable() || p.NodeName != "" && p.NodeName != n.name {
			continue
		}
		// A selector that does not parse matches nothing, for the scheduler too.
		if matches, _ := affinity.Match(n.object); !matches {
			continue
		}
		if _, barred := schedulinghelper.FindMatchingUntoleratedTaint(logr.Discard(), n.object.Spec.Taints, p.Tolerations, nil, true); !barred {
			nodes = append(nodes, i)
		}
	}
	t.matching[p.key] = t.intern(nodes)
	return t.matching[p.key]
}

func (t *topology) intern(nodes []int) *pool {
	members := make([]byte, len(t.nodes)/8+1)
	for _, n := range nodes {
		members[n/8] |= 1 << (n % 8)
	}
	if known := t.byMembers[string(members)]; known != nil {
		return known
	}
	p := &pool{nodes: slices.Clone(nodes)}
	for i, n := range nodes {
		if i == 0 {
			p.least = slices.Clone(t.nodes[n].allocatable)
		}
		for k, a := range p.least {
			p.least[k].value = min(a.value, t.nodes[n].allocatable.get(a.name))
		}
	}
	t.byMembers[string(members)] = p
	return p
}
