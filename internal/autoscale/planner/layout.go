package planner

import (
	"cmp"
	"slices"
)

// layout holds what no round changes.
type layout struct {
	// width is the number of resources: the row length of every flat table.
	width int
	// cells split the nodes so that each pool is a union of cells.
	cells  []cell
	cellOf []int
	// slotOf is a node's position in its cell.
	slotOf []int
	// cellsOf lists a pool's cells, least contested first.
	cellsOf [][]int
	// budget has a row for each pool.
	budget []int64
	// capacity is the allocatable of all nodes that some pool holds.
	capacity []int64
	// cost is a shape's largest share of capacity.
	cost []float64
	// order lists jobs by priority, then age.
	order []int
	// allTrain says, by job, that none of its trainers is stuck.
	allTrain []bool
}

type cell struct {
	nodes []int
	// pools are the pools of trainers that hold the cell: those with a target.
	pools []int
	// root is where the cell's tree starts in a room's bounds, and leaves is
	// that tree's width.
	root, leaves int
}

func newLayout(s *Snapshot) *layout {
	l := &layout{width: len(s.Resources)}
	l.split(s)
	l.measure(s)
	l.order = make([]int, len(s.Jobs))
	for i := range l.order {
		l.order[i] = i
		l.allTrain = append(l.allTrain, !slices.ContainsFunc(s.Jobs[i].Trainers, func(t Trainer) bool { return !t.Trains }))
	}
	slices.SortStableFunc(l.order, func(a, b int) int { return cmp.Compare(s.Jobs[b].Priority, s.Jobs[a].Priority) })
	return l
}

// split refines one class of all nodes by each pool in turn.
func (l *layout) split(s *Snapshot) {
	class := make([]int, len(s.Nodes))
	successor := []int{0}
	for _, pool := range s.Pools {
		first := len(successor)
		for _, n := range pool {
			if successor[class[n]] < first {
				successor[class[n]] = len(successor)
				successor = append(successor, 0)
			}
			class[n] = successor[class[n]]
		}
	}
	clear(successor)
	l.cellOf, l.slotOf = class, make([]int, len(s.Nodes))
	for n, c := range class {
		if successor[c] == 0 {
			l.cells = append(l.cells, cell{})
			successor[c] = len(l.cells)
		}
		c = successor[c] - 1
		l.cellOf[n], l.slotOf[n] = c, len(l.cells[c].nodes)
		l.cells[c].nodes = append(l.cells[c].nodes, n)
	}
	root := 0
	for i := range l.cells {
		c := &l.cells[i]
		for c.root, c.leaves = root, 1; c.leaves*leafNodes < len(c.nodes); {
			c.leaves *= 2
		}
		root += 2 * c.leaves
	}

	targeted := make([]bool, len(s.Pools))
	for i := range s.Jobs {
		targeted[s.Shapes[s.Jobs[i].Shape].Pool] = true
	}
	l.cellsOf = make([][]int, len(s.Pools))
	for p, pool := range s.Pools {
		for _, n := range pool {
			if c := l.cellOf[n]; l.slotOf[n] == 0 {
				l.cellsOf[p] = append(l.cellsOf[p], c)
				if targeted[p] {
					l.cells[c].pools = append(l.cells[c].pools, p)
				}
			}
		}
	}
	for _, cells := range l.cellsOf {
		slices.SortStableFunc(cells, func(a, b int) int { return len(l.cells[a].pools) - len(l.cells[b].pools) })
	}
}

func (l *layout) measure(s *Snapshot) {
	byCell := l.sumByCell(func(n int) []int64 { return s.Nodes[n].Allocatable })
	l.budget = l.sumByPool(byCell)
	for i, allocatable := range l.budget {
		l.budget[i] = s.Resources[i%l.width].Budget(allocatable)
	}
	l.capacity = make([]int64, l.width)
	for c := range l.cells {
		if len(l.cells[c].pools) > 0 {
			addTo(l.capacity, l.row(byCell, c), 1)
		}
	}
	l.cost = make([]float64, len(s.Shapes))
	for i, shape := range s.Shapes {
		l.cost[i] = 1e-12 // Gains are divided by it.
		for _, a := range shape.Requests {
			if s.Resources[a.Of].Target > 0 && l.capacity[a.Of] > 0 {
				l.cost[i] = max(l.cost[i], float64(a.Value)/float64(l.capacity[a.Of]))
			}
		}
	}
}

func (l *layout) sumByCell(of func(node int) []int64) []int64 {
	sums := make([]int64, len(l.cells)*l.width)
	for n, c := range l.cellOf {
		addTo(l.row(sums, c), of(n), 1)
	}
	return sums
}

func (l *layout) sumByPool(byCell []int64) []int64 {
	sums := make([]int64, len(l.cellsOf)*l.width)
	for c := range l.cells {
		for _, p := range l.cells[c].pools {
			addTo(l.row(sums, p), l.row(byCell, c), 1)
		}
	}
	return sums
}

func (l *layout) row(table []int64, i int) []int64 { return table[i*l.width : (i+1)*l.width] }

func addTo(sum, v []int64, times int64) {
	for i, x := range v {
		sum[i] += times * x
	}
}

func addAmounts(sum []int64, amounts []Amount, times int64) {
	for _, a := range amounts {
		sum[a.Of] += times * a.Value
	}
}

func covers(free []int64, requests []Amount) bool {
	for _, a := range requests {
		if free[a.Of] < a.Value {
			return false
		}
	}
	return true
}
