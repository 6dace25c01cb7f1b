package planner

import (
	"cmp"
	"slices"
)

// claimRoom finds room for all that must run, whatever the target: waiting pods
// and jobs' minimums. Within a priority, pods that exist or are granted come
// before jobs that have yet to start.
func (r *round) claimRoom() {
	type claimant struct {
		priority int32
		turn     int
		claim    func(int)
		index    int
	}
	var claimants []claimant
	complete, hold, admit := r.complete, r.hold, r.admit
	for i := range r.s.Jobs {
		switch j := &r.s.Jobs[i]; {
		case j.Current == 0:
			claimants = append(claimants, claimant{j.Priority, 2, admit, i})
		case len(j.Trainers) < j.Min || slices.ContainsFunc(j.Others, func(p Pod) bool { return p.Node == Unplaced }):
			claimants = append(claimants, claimant{j.Priority, 0, complete, i})
		}
	}
	for i, w := range r.s.PendingPods {
		if r.waiters[i] = w.Node; w.Node == Unplaced {
			claimants = append(claimants, claimant{w.Priority, 1, hold, i})
		}
	}
	slices.SortStableFunc(claimants, func(a, b claimant) int {
		return cmp.Or(cmp.Compare(b.priority, a.priority), a.turn-b.turn)
	})
	for _, c := range claimants {
		c.claim(c.index)
	}
}

// hold keeps room for a waiting pod. Its node is fixed: it is the one that
// loses least.
func (r *round) hold(waiter int) {
	w := &r.s.PendingPods[waiter]
	p, _ := r.claim(claimKind{w.Shape, w.Priority}, ForPod, nil)
	p.fixed = true
	r.waiters[waiter] = p.node
}

// complete finds room for as much as it can of what a started job lacks.
func (r *round) complete(job int) {
	j, st := &r.s.Jobs[job], &r.jobs[job]
	for _, m := range r.missing(j) {
		p, _ := r.claim(claimKind{m.shape, j.Priority}, ForJob, nil)
		st.record(m, p)
		if !placed(p) {
			st.limit = r.noRoom(p.shape)
		}
	}
}

// admit starts a job if its whole minimum fits.
func (r *round) admit(job int) {
	j, st := &r.s.Jobs[job], &r.jobs[job]
	missing := r.missing(j)
	if quota, over := r.minimumOverQuota(j, missing); over {
		st.limit = Limit{OverQuota, quota}
		if j.Overdue {
			r.reserveQuota(job, missing, quota)
		}
		return
	}
	if head, behind := r.behindForQuota(missing); behind {
		st.limit = Limit{Behind, head}
		return
	}
	if r.tryStart(job, missing, r.queue.head != nil, true) {
		st.started, r.admitted = true, true
		return
	}
	if r.queue.head != nil && r.tryStart(job, missing, false, false) {
		st.limit = Limit{Behind, *r.queue.head}
	}
	if j.Overdue {
		r.reserve(job, missing)
	}
}

// tryStart places a whole minimum, and leaves no trace unless it fits and keep
// is set.
func (r *round) tryStart(job int, missing []member, backfill, keep bool) bool {
	j, st := &r.s.Jobs[job], &r.jobs[job]
	var pods []*newPod
	var evicted []int
	fits := true
	for _, m := range missing {
		var ok func(int) bool
		if backfill {
			ok = r.queue.clear(&r.s.Shapes[m.shape])
		}
		kind := claimKind{m.shape, j.Priority}
		p, jobs := r.claim(kind, ForJob, ok)
		p.fixed = backfill
		pods, evicted = append(pods, p), append(evicted, jobs...)
		if fits = placed(p); !fits {
			st.limit = r.noRoom(p.shape)
			break
		}
		r.queue.count(p, 1)
	}
	if fits && keep {
		for i, p := range pods {
			st.record(missing[i], p)
		}
		st.limit = Limit{}
		return true
	}
	for _, p := range pods {
		r.queue.count(p, -1)
		r.drop(p)
	}
	for _, victim := range evicted {
		r.unevict(victim)
	}
	if placed(pods[0]) {
		clear(r.hopeless)
	}
	return fits
}

// member is a pod of a job's minimum.
type member struct {
	shape int
	// other is its position among the job's unplaced others, or -1 for a trainer.
	other int
}

// missing lists the pods of the minimum that have no node, hardest first.
func (r *round) missing(j *Job) []member {
	var ms []member
	for _, p := range j.Others {
		if p.Node == Unplaced {
			ms = append(ms, member{p.Shape, len(ms)})
		}
	}
	for range j.Min - len(j.Trainers) {
		ms = append(ms, member{j.Shape, -1})
	}
	slices.SortStableFunc(ms, func(a, b member) int {
		return cmp.Or(
			len(r.s.Pools[r.s.Shapes[a.shape].Pool])-len(r.s.Pools[r.s.Shapes[b.shape].Pool]),
			cmp.Compare(r.cost[b.shape], r.cost[a.shape]))
	})
	return ms
}

func (st *jobState) record(m member, p *newPod) {
	if m.other < 0 {
		st.minimum = append(st.minimum, p)
		return
	}
	for len(st.others) <= m.other {
		st.others = append(st.others, nil)
	}
	st.others[m.other] = p
}

func (r *round) noRoom(s *Shape) Limit {
	if len(r.s.Pools[s.Pool]) == 0 {
		return Limit{Kind: NoNodes}
	}
	return Limit{Kind: NoRoom}
}

// minimumOverQuota counts as free what extra trainers of no higher priority
// use: they lose it when the room is shared out.
func (r *round) minimumOverQuota(j *Job, missing []member) (quota int, over bool) {
	need := map[int]int64{}
	for _, m := range missing {
		for _, a := range r.s.Shapes[m.shape].Charges {
			need[a.Of] += a.Value
			excess := r.used[a.Of] + need[a.Of] - r.s.Quotas[a.Of].Hard
			if excess > 0 && excess > r.spareQuota(a.Of, j.Priority) {
				return a.Of, true
			}
		}
	}
	return 0, false
}

func (r *round) spareQuota(quota int, priority int32) (spare int64) {
	for i := range r.s.Jobs {
		j := &r.s.Jobs[i]
		if extras := r.jobs[i].pinned - j.Min; extras > 0 && j.Priority <= priority {
			for _, a := range r.s.Shapes[j.Shape].Charges {
				if a.Of == quota {
					spare += int64(extras) * a.Value
				}
			}
		}
	}
	return spare
}
