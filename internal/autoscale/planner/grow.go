package planner

import "slices"

// liftExtras leaves every job at its minimum.
func (r *round) liftExtras() {
	total := 0
	for i := range r.jobs {
		total += max(len(r.jobs[i].trainers)-r.s.Jobs[i].Min, 0)
	}
	won := make([]extra, total)
	for i := range r.jobs {
		j, st := &r.s.Jobs[i], &r.jobs[i]
		for ; st.pinned > j.Min; st.pinned-- {
			r.lift(st.trainers[st.pinned-1].Node, &r.s.Shapes[j.Shape], false)
		}
		st.tried = st.pinned
		extras := len(st.trainers) - st.pinned
		st.won, won = won[:0:extras], won[extras:]
	}
}

// keepSizes gives every job back what it was not evicted from, and reports
// whether all of that fits.
func (r *round) keepSizes() bool {
	for _, i := range r.order {
		j, st := &r.s.Jobs[i], &r.jobs[i]
		if size := min(j.Floor(j.Current-st.evicted), j.limit()); st.started && st.limit.Kind == AtMaximum && r.grow(i, size) < size {
			return false
		}
	}
	return true
}

// grow takes a job to a size or leaves it as it is. It returns how far it got.
func (r *round) grow(job, to int) (reached int) {
	j, st := &r.s.Jobs[job], &r.jobs[job]
	shape, won, tried := &r.s.Shapes[j.Shape], len(st.won), st.tried
	for j.Min+len(st.won) < to && r.growByOne(j, st, shape) {
	}
	if reached = j.Min + len(st.won); reached >= to {
		return reached
	}
	for _, e := range st.won[won:] {
		if e.pod != nil {
			r.drop(e.pod)
		} else {
			r.lift(st.trainers[e.index].Node, shape, true)
		}
	}
	st.won, st.tried = st.won[:won], tried
	return reached
}

func (r *round) growByOne(j *Job, st *jobState, shape *Shape) bool {
	if quota, over := r.overQuota(shape); over {
		st.limit = Limit{OverQuota, quota}
		return false
	}
	for st.tried < len(st.trainers) {
		st.tried++
		if node := st.trainers[st.tried-1].Node; r.winBack(node, shape, j.Priority) {
			r.put(node, shape, true)
			st.won = append(st.won, extra{index: st.tried - 1})
			return true
		}
	}
	node, limit := r.findRoom(shape, true, nil)
	if node == Unplaced {
		st.limit = limit
		return false
	}
	p := &newPod{node: node, shape: shape, priority: j.Priority, extra: true}
	r.add(p)
	st.won = append(st.won, extra{pod: p})
	return true
}

func (r *round) findRoom(s *Shape, extra bool, ok func(node int) bool) (int, Limit) {
	if n, limit := r.findWithinTarget(r.idle, s, extra, ok); limit.Kind != NoRoom {
		return n, limit
	}
	return r.findWithinTarget(r.room, s, extra, ok)
}

// winBack reports whether a lifted trainer can stay on its node, and to that
// end moves new pods off it where they have somewhere else to go.
func (r *round) winBack(node int, s *Shape, priority int32) bool {
	if _, over := r.overTarget(r.cellOf[node], s, true); over {
		return false
	}
	// A node can lose allocatable under running pods; that evicts nobody.
	if r.room.fits(node, s) || len(r.added[node]) == 0 {
		return true
	}
	elsewhere := func(n int) bool { return n != node }
	for _, p := range slices.Backward(slices.Clone(r.added[node])) {
		if p.fixed || p.priority < priority {
			continue
		}
		r.drop(p)
		if n, _ := r.findRoom(p.shape, p.extra, elsewhere); n != Unplaced {
			p.node = n
		}
		r.add(p)
		if r.room.fits(node, s) {
			_, over := r.overTarget(r.cellOf[node], s, true)
			return !over
		}
	}
	return false
}
