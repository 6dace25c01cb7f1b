package planner

import "slices"

// queue keeps later jobs out of the way of those that are overdue. Nobody knows
// when a job will end, so an overdue job reserves the nodes that it would get
// once the jobs ahead of it have ended, and later jobs may use only what that
// leaves. Extra trainers may use it all, since they give way.
type queue struct {
	// head is the first job with a reservation.
	head *int
	// bare is the room left by pods of no job, and by reservations.
	bare *room
	// shadow is bare less the minimums of jobs behind the head.
	shadow   *room
	reserved map[int]bool
	// quotaHeads holds, for a quota, the first overdue job that waits for it.
	quotaHeads map[int]int
}

// reserve does nothing for a job that would not fit even if all other jobs
// ended: keeping room for it would only starve the rest.
func (r *round) reserve(job int, missing []member) {
	q := &r.queue
	if q.bare == nil {
		q.bare, q.reserved = r.roomWithoutJobs(), map[int]bool{}
	}
	nodes := r.fitAll(q.bare, missing)
	if nodes == nil {
		return
	}
	if q.head == nil {
		q.head, q.shadow = &job, newRoom(r.layout, slices.Clone(q.bare.free))
		for _, i := range r.order[slices.Index(r.order, job):] {
			r.eachPinned(i, r.s.Jobs[i].Min, q.shadow.take)
		}
	}
	if better := r.fitAll(q.shadow, missing); better != nil {
		nodes = better
	}
	for i, n := range nodes {
		q.bare.take(n, &r.s.Shapes[missing[i].shape])
		q.shadow.take(n, &r.s.Shapes[missing[i].shape])
		q.reserved[n] = true
	}
}

func (r *round) roomWithoutJobs() *room {
	bare := newRoom(r.layout, slices.Clone(r.room.free))
	for i := range r.jobs {
		r.eachPinned(i, r.jobs[i].pinned, bare.release)
	}
	return bare
}

// eachPinned visits a job's pods that hold room, but at most so many of its
// present trainers.
func (r *round) eachPinned(job, trainers int, visit func(node int, s *Shape)) {
	j, st := &r.s.Jobs[job], &r.jobs[job]
	for _, t := range st.trainers[:min(trainers, st.pinned)] {
		visit(t.Node, &r.s.Shapes[j.Shape])
	}
	for _, p := range j.Others {
		if p.Node != Unplaced {
			visit(p.Node, &r.s.Shapes[p.Shape])
		}
	}
	for _, p := range slices.Concat(st.minimum, st.others) {
		if placed(p) {
			visit(p.node, p.shape)
		}
	}
}

// fitAll returns a node for each member, or nil. It leaves the room as it was.
func (r *round) fitAll(in *room, members []member) []int {
	var nodes []int
	for _, m := range members {
		n := in.findInPool(&r.s.Shapes[m.shape], nil)
		if n == Unplaced {
			break
		}
		in.take(n, &r.s.Shapes[m.shape])
		nodes = append(nodes, n)
	}
	for i, n := range nodes {
		in.release(n, &r.s.Shapes[members[i].shape])
	}
	if len(nodes) < len(members) {
		return nil
	}
	return nodes
}

// clear accepts the nodes where a pod is in no reservation's way.
func (q *queue) clear(s *Shape) func(node int) bool {
	return func(node int) bool { return !q.reserved[node] || q.shadow.fits(node, s) }
}

func (q *queue) count(p *newPod, delta int) {
	switch {
	case q.head == nil || !placed(p):
	case delta > 0:
		q.shadow.take(p.node, p.shape)
	default:
		q.shadow.release(p.node, p.shape)
	}
}

// reserveQuota keeps a quota from later jobs, unless the job would pass it even
// if all other jobs ended.
func (r *round) reserveQuota(job int, missing []member, quota int) {
	free := r.s.Quotas[quota].Hard - r.used[quota]
	count := func(s *Shape, sign int64) {
		for _, a := range s.Charges {
			if a.Of == quota {
				free += sign * a.Value
			}
		}
	}
	for i := range r.jobs {
		r.eachPinned(i, r.jobs[i].pinned, func(_ int, s *Shape) { count(s, 1) })
	}
	for _, m := range missing {
		count(&r.s.Shapes[m.shape], -1)
	}
	if _, taken := r.queue.quotaHeads[quota]; free >= 0 && !taken {
		if r.queue.quotaHeads == nil {
			r.queue.quotaHeads = map[int]int{}
		}
		r.queue.quotaHeads[quota] = job
	}
}

// behindForQuota returns a job that has reserved a quota which these pods need.
func (r *round) behindForQuota(missing []member) (head int, behind bool) {
	for _, m := range missing {
		for _, a := range r.s.Shapes[m.shape].Charges {
			if head, behind = r.queue.quotaHeads[a.Of]; behind {
				return head, true
			}
		}
	}
	return 0, false
}
