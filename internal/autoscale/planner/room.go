package planner

import "math"

// leafNodes is how many nodes a leaf of a cell's tree covers.
const leafNodes = 16

// room is the free resources of every node, and finds the first node that fits
// a pod without visiting them all. Each cell has a binary tree of upper bounds
// on what is free below. Taking room leaves the bounds stale, which costs
// nothing; a search that they mislead tightens them.
type room struct {
	*layout
	free   []int64
	bounds []int64
}

func newRoom(l *layout, free []int64) *room {
	r := &room{layout: l, free: free}
	if len(l.cells) > 0 {
		last := l.cells[len(l.cells)-1]
		r.bounds = make([]int64, (last.root+2*last.leaves)*l.width)
	}
	for i := range r.bounds {
		r.bounds[i] = math.MaxInt64
	}
	return r
}

func (r *room) fits(node int, s *Shape) bool { return covers(r.row(r.free, node), s.Requests) }

func (r *room) take(node int, s *Shape) { addAmounts(r.row(r.free, node), s.Requests, -1) }

func (r *room) release(node int, s *Shape) {
	free := r.row(r.free, node)
	c := &r.cells[r.cellOf[node]]
	leaf := c.leaves + r.slotOf[node]/leafNodes
	for _, a := range s.Requests {
		free[a.Of] += a.Value
		for at := leaf; at > 0 && r.bounds[(c.root+at)*r.width+a.Of] < free[a.Of]; at /= 2 {
			r.bounds[(c.root+at)*r.width+a.Of] = free[a.Of]
		}
	}
}

// find returns the cell's first node that fits and that ok, if set, accepts.
func (r *room) find(cell int, s *Shape, ok func(node int) bool) int {
	return r.search(&r.cells[cell], 1, s, ok)
}

func (r *room) search(c *cell, at int, s *Shape, ok func(node int) bool) int {
	bound := r.row(r.bounds, c.root+at)
	if !covers(bound, s.Requests) {
		return Unplaced
	}
	if at < c.leaves {
		for child := 2 * at; child <= 2*at+1; child++ {
			if n := r.search(c, child, s, ok); n != Unplaced {
				return n
			}
		}
		left, right := r.row(r.bounds, c.root+2*at), r.row(r.bounds, c.root+2*at+1)
		for i := range bound {
			bound[i] = max(left[i], right[i])
		}
		return Unplaced
	}
	first := min((at-c.leaves)*leafNodes, len(c.nodes))
	nodes := c.nodes[first:min(first+leafNodes, len(c.nodes))]
	for _, n := range nodes {
		if r.fits(n, s) && (ok == nil || ok(n)) {
			return n
		}
	}
	clear(bound)
	for _, n := range nodes {
		for i, free := range r.row(r.free, n) {
			bound[i] = max(bound[i], free)
		}
	}
	return Unplaced
}

// findInPool is find over all the nodes that the shape can run on.
func (r *room) findInPool(s *Shape, ok func(node int) bool) int {
	for _, c := range r.cellsOf[s.Pool] {
		if n := r.find(c, s, ok); n != Unplaced {
			return n
		}
	}
	return Unplaced
}
