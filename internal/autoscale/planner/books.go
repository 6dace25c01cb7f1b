package planner

import "slices"

// books keep account of nodes, pools and quotas while pods are tried out.
type books struct {
	*layout
	s    *Snapshot
	room *room
	// load has a row for each pool.
	load []int64
	// guards counts, for each pool and resource, the extra trainers (those above
	// a minimum) that were granted on condition that it keeps to its target.
	guards []int64
	// used is by quota.
	used []int64
}

// newBooks opens the books as they stand, or as they will once all that is
// leaving has left.
func newBooks(s *Snapshot, l *layout, countLeaving bool) books {
	b := books{layout: l, s: s, used: make([]int64, len(s.Quotas))}
	free := make([]int64, len(s.Nodes)*l.width)
	byCell := make([]int64, len(l.cells)*l.width)
	for n := range s.Nodes {
		node, row, sum := &s.Nodes[n], l.row(free, n), l.row(byCell, l.cellOf[n])
		copy(row, node.Allocatable)
		addTo(row, node.Requested, -1)
		addTo(sum, node.Requested, 1)
		if countLeaving {
			addTo(row, node.Leaving, -1)
			addTo(sum, node.Leaving, 1)
		}
	}
	b.room, b.load = newRoom(l, free), l.sumByPool(byCell)
	b.guards = make([]int64, len(b.load))
	for q, quota := range s.Quotas {
		b.used[q] = quota.Used
		if countLeaving {
			b.used[q] += quota.Leaving
		}
	}
	return b
}

// put books a pod. One that is Unplaced counts against quotas alone.
func (b *books) put(node int, s *Shape, extra bool) {
	if node != Unplaced {
		b.room.take(node, s)
	}
	b.count(node, s, extra, 1)
}

func (b *books) lift(node int, s *Shape, extra bool) {
	if node != Unplaced {
		b.room.release(node, s)
	}
	b.count(node, s, extra, -1)
}

func (b *books) count(node int, s *Shape, extra bool, times int64) {
	addAmounts(b.used, s.Charges, times)
	if node == Unplaced {
		return
	}
	for _, p := range b.cells[b.cellOf[node]].pools {
		addAmounts(b.row(b.load, p), s.Requests, times)
		if extra && b.binds(p, s) {
			addAmounts(b.row(b.guards, p), s.Requests, times)
		}
	}
}

// binds reports whether an extra trainer answers to the target of a pool that
// it lands in: its own pool and any smaller one. A larger pool that is busy
// elsewhere is none of its business.
func (b *books) binds(pool int, s *Shape) bool {
	return pool == s.Pool || len(b.s.Pools[pool]) < len(b.s.Pools[s.Pool])
}

// overTarget returns a resource whose target forbids one more pod in the cell.
func (b *books) overTarget(cell int, s *Shape, extra bool) (resource int, over bool) {
	for _, p := range b.cells[cell].pools {
		for _, a := range s.Requests {
			i := p*b.width + a.Of
			if b.load[i]+a.Value > b.budget[i] && b.s.Resources[a.Of].Target > 0 &&
				(b.guards[i] > 0 || extra && b.binds(p, s)) {
				return a.Of, true
			}
		}
	}
	return 0, false
}

// overQuota returns a quota that forbids one more pod.
func (b *books) overQuota(s *Shape) (quota int, over bool) {
	i := slices.IndexFunc(s.Charges, func(a Amount) bool { return b.used[a.Of]+a.Value > b.s.Quotas[a.Of].Hard })
	if i < 0 {
		return 0, false
	}
	return s.Charges[i].Of, true
}

// findWithinTarget looks in the given room for a node that the targets allow.
func (b *books) findWithinTarget(in *room, s *Shape, extra bool, ok func(node int) bool) (int, Limit) {
	limit := Limit{Kind: NoNodes}
	for _, c := range b.cellsOf[s.Pool] {
		if resource, over := b.overTarget(c, s, extra); over {
			if limit.Kind == NoNodes {
				limit = Limit{AtTarget, resource}
			}
			continue
		}
		if n := in.find(c, s, ok); n != Unplaced {
			return n, Limit{}
		}
		limit = Limit{Kind: NoRoom}
	}
	return Unplaced, limit
}
