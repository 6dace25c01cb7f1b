package planner

import "slices"

// spareNodes is how many nodes beyond the planned ones a steered trainer may
// use, in case another pod gets to those first.
const spareNodes = 16

// steer confines new trainers if the scheduler, left to itself, could push a
// smaller pool over its target with all that the plan adds to its load. It
// cannot be told how many go where, so trainers for different contested cells
// are granted in turn.
func (b *books) steer(j *Job, d *Decision, planned []int, load, added []int64) {
	s := &b.s.Shapes[j.Shape]
	contested := func(cell int) bool {
		for _, p := range b.cells[cell].pools {
			for _, a := range s.Requests {
				i := p*b.width + a.Of
				if p != s.Pool && b.binds(p, s) && b.s.Resources[a.Of].Target > 0 && load[i]+added[a.Of] > b.budget[i] {
					return true
				}
			}
		}
		return false
	}
	if !slices.ContainsFunc(b.cellsOf[s.Pool], contested) {
		return
	}
	first := slices.DeleteFunc(slices.Clone(planned), func(n int) bool { return contested(b.cellOf[n]) })
	if len(first) == 0 {
		first = slices.DeleteFunc(slices.Clone(planned), func(n int) bool { return b.cellOf[n] != b.cellOf[planned[0]] })
	}
	present := d.Trainers - len(planned)
	if size := j.Floor(present + len(first)); size > present && size <= present+len(first) {
		d.Trainers, planned = size, first
	}
	nodes := slices.Clone(planned)
	for _, c := range b.cellsOf[s.Pool] {
		if !contested(c) {
			b.room.find(c, s, func(n int) bool {
				nodes = append(nodes, n)
				return len(nodes) >= len(planned)+spareNodes
			})
		}
	}
	slices.Sort(nodes)
	d.Nodes = slices.Compact(nodes)
}
