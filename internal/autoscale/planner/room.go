package planner

import (
	"iter"
	"math"
	"slices"
)

// nodesPerLeaf is how many nodes a leaf of a tree covers. Looking at a few neighbouring
// nodes in turn costs less than descending further would.
const nodesPerLeaf = 16

// room holds the free resources of every node, and finds the first node that fits a pod
// without visiting them all.
//
// For that, each node group has a binary tree. Each vertex holds, for each resource, an
// upper bound on what any one node below it has free, so a search skips the vertices
// whose bounds are too low. Taking room does not touch the tree, because an upper bound
// stays true. A search that finds nothing below a vertex lowers its bounds.
type room struct {
	*layout
	// free is a table with a row for each node.
	free []int64
	// bounds is a table with a row for each vertex of each tree.
	bounds []int64
}

// treeShape says where a group's tree lies in a room's bounds. Vertices are numbered as
// in a binary heap: the root is 1, and the children of v are 2v and 2v+1.
type treeShape struct {
	// offset is added to a vertex's number to give its row.
	offset int
	// leaves is the number of leaves, a power of two, and also the number of the first.
	leaves int
}

const rootVertex = 1

func newTreeShape(offset, nodes int) treeShape {
	leaves := 1
	for leaves*nodesPerLeaf < nodes {
		leaves *= 2
	}
	return treeShape{offset: offset, leaves: leaves}
}

// end is the first row after the tree.
func (t treeShape) end() int { return t.offset + 2*t.leaves }

// nodeFilter says whether a pod may use a node. The nil filter accepts every node.
type nodeFilter func(node int) bool

func (f nodeFilter) accepts(node int) bool { return f == nil || f(node) }

func newRoom(layout *layout, free []int64) *room {
	vertices := 0
	if len(layout.groups) > 0 {
		vertices = layout.groups[len(layout.groups)-1].tree.end()
	}
	return &room{layout: layout, free: free, bounds: slices.Repeat([]int64{math.MaxInt64}, vertices*layout.resources)}
}

func (r *room) clone() *room { return newRoom(r.layout, slices.Clone(r.free)) }

func (r *room) freeOn(node int) []int64 { return r.row(r.free, node) }

func (r *room) boundsAt(tree treeShape, vertex int) []int64 {
	return r.row(r.bounds, tree.offset+vertex)
}

func (r *room) fits(node int, shape *Shape) bool { return covers(r.freeOn(node), shape.Requests) }

func (r *room) take(node int, shape *Shape) { addAmounts(r.freeOn(node), shape.Requests, -1) }

// giveBack undoes take, and raises the bounds above the node where they have become too low.
func (r *room) giveBack(node int, shape *Shape) {
	free := r.freeOn(node)
	tree := r.groups[r.groupOf[node]].tree
	leaf := tree.leaves + r.placeInGroup[node]/nodesPerLeaf
	for _, request := range shape.Requests {
		free[request.Of] += request.Value
		for vertex := leaf; vertex >= rootVertex; vertex /= 2 {
			bounds := r.boundsAt(tree, vertex)
			if bounds[request.Of] >= free[request.Of] {
				break
			}
			bounds[request.Of] = free[request.Of]
		}
	}
}

// findInPool returns the first node of the shape's pool that fits it and that the filter
// accepts, or Unplaced.
func (r *room) findInPool(shape *Shape, filter nodeFilter) int {
	for _, group := range r.groupsOf[shape.Pool] {
		if node := r.findInGroup(group, shape, filter); node != Unplaced {
			return node
		}
	}
	return Unplaced
}

// findInGroup is findInPool for one group.
func (r *room) findInGroup(group int, shape *Shape, filter nodeFilter) int {
	return r.findBelow(&r.groups[group], rootVertex, shape, filter)
}

// nodesThatFit yields, in order, the group's nodes that have room for the shape.
func (r *room) nodesThatFit(group int, shape *Shape) iter.Seq[int] {
	return func(yield func(int) bool) {
		// The search goes on for as long as its filter turns nodes down.
		r.findInGroup(group, shape, func(node int) bool { return !yield(node) })
	}
}

func (r *room) findBelow(group *nodeGroup, vertex int, shape *Shape, filter nodeFilter) int {
	bounds := r.boundsAt(group.tree, vertex)
	if !covers(bounds, shape.Requests) {
		return Unplaced
	}
	if vertex >= group.tree.leaves {
		return r.findInLeaf(group, vertex, shape, filter)
	}
	left, right := 2*vertex, 2*vertex+1
	for child := left; child <= right; child++ {
		if node := r.findBelow(group, child, shape, filter); node != Unplaced {
			return node
		}
	}
	leftBounds, rightBounds := r.boundsAt(group.tree, left), r.boundsAt(group.tree, right)
	for resource := range bounds {
		bounds[resource] = max(leftBounds[resource], rightBounds[resource])
	}
	return Unplaced
}

func (r *room) findInLeaf(group *nodeGroup, leaf int, shape *Shape, filter nodeFilter) int {
	// The last leaves of a tree may have few nodes, or none.
	first := min((leaf-group.tree.leaves)*nodesPerLeaf, len(group.nodes))
	nodes := group.nodes[first:min(first+nodesPerLeaf, len(group.nodes))]
	for _, node := range nodes {
		if r.fits(node, shape) && filter.accepts(node) {
			return node
		}
	}
	bounds := r.boundsAt(group.tree, leaf)
	clear(bounds)
	for _, node := range nodes {
		for resource, free := range r.freeOn(node) {
			bounds[resource] = max(bounds[resource], free)
		}
	}
	return Unplaced
}
