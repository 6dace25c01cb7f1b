package planner

import (
	"cmp"
	"slices"
)

// claimKind is all that decides whether a pod can be given room.
type claimKind struct {
	shape    int
	priority int32
}

// resident counts a job's pinned trainers on one node.
type resident struct {
	job, count int
}

// loss orders the ways of making room.
type loss struct {
	// cost is the share of the cluster that stops training.
	cost float64
	// fulfilment is that of the least fulfilled job to lose a trainer.
	fulfilment float64
	// seniority is how many newer trainers the victims' jobs keep.
	seniority int
}

func (a loss) compare(b loss) int {
	return cmp.Or(cmp.Compare(a.cost, b.cost), cmp.Compare(b.fulfilment, a.fulfilment), a.seniority-b.seniority)
}

// claim books one pod, on free room if there is any and else on the node that
// loses least. It returns the job of each trainer that it evicted. The pod is
// Unplaced if nothing helps.
func (r *round) claim(kind claimKind, cause Cause, ok func(node int) bool) (*newPod, []int) {
	p := &newPod{node: Unplaced, shape: &r.s.Shapes[kind.shape], priority: kind.priority}
	var victims []int
	if !r.hopeless[kind] {
		if p.node = r.idle.findInPool(p.shape, ok); p.node == Unplaced {
			p.node = r.room.findInPool(p.shape, ok)
		}
		if p.node == Unplaced {
			p.node, victims = r.cheapestNode(p, ok)
		}
		r.hopeless[kind] = p.node == Unplaced && ok == nil
	}
	for _, job := range victims {
		r.evict(job, p.node, cause)
	}
	r.add(p)
	return p, victims
}

func (r *round) cheapestNode(p *newPod, ok func(node int) bool) (node int, victims []int) {
	r.indexResidents()
	node = Unplaced
	var least loss
	var scratch []int
	free := make([]int64, r.width)
	for _, n := range r.s.Pools[p.shape.Pool] {
		if len(r.residents[n]) == 0 || ok != nil && !ok(n) {
			continue
		}
		copy(free, r.row(r.room.free, n))
		if scratch = r.victimsOn(n, p, free, scratch[:0]); len(scratch) == 0 {
			continue
		}
		l := r.lossOf(scratch)
		if node != Unplaced && l.compare(loss{least.cost, least.fulfilment, 0}) > 0 {
			continue
		}
		for _, job := range scratch {
			l.seniority += r.jobs[job].pinned - 1 - r.newestOn(job, n)
		}
		if node == Unplaced || l.compare(least) < 0 {
			node, least, victims = n, l, append(victims[:0], scratch...)
		}
	}
	return node, victims
}

// victimsOn takes all that may go, then spares whom it can, dearest first.
func (r *round) victimsOn(node int, p *newPod, free []int64, victims []int) []int {
	for _, res := range r.residents[node] {
		if j := &r.s.Jobs[res.job]; j.Priority <= p.priority {
			for range min(res.count, r.jobs[res.job].pinned-j.Min) {
				victims = append(victims, res.job)
				addAmounts(free, r.s.Shapes[j.Shape].Requests, 1)
			}
		}
	}
	if !covers(free, p.shape.Requests) {
		return victims[:0]
	}
	slices.SortStableFunc(victims, func(a, b int) int {
		x, y := &r.s.Jobs[a], &r.s.Jobs[b]
		return cmp.Or(cmp.Compare(y.Priority, x.Priority), cmp.Compare(r.cost[y.Shape], r.cost[x.Shape]),
			cmp.Compare(r.fulfilment(a), r.fulfilment(b)))
	})
	needed := victims[:0]
	for _, job := range victims {
		requests := r.s.Shapes[r.s.Jobs[job].Shape].Requests
		if addAmounts(free, requests, -1); !covers(free, p.shape.Requests) {
			addAmounts(free, requests, 1)
			needed = append(needed, job)
		}
	}
	return needed
}

// lossOf counts what each job falls by, which with accepted sizes can be more
// than the trainers evicted. A job's victims are adjacent.
func (r *round) lossOf(victims []int) loss {
	l := loss{fulfilment: 2}
	for from, to := 0, 0; from < len(victims); from = to {
		job := victims[from]
		for to < len(victims) && victims[to] == job {
			to++
		}
		j, size := &r.s.Jobs[job], r.jobs[job].pinned
		l.cost += r.cost[j.Shape] * float64(j.Floor(size)-j.Floor(size-(to-from)))
		l.fulfilment = min(l.fulfilment, r.fulfilment(job))
	}
	return l
}

func (r *round) fulfilment(job int) float64 {
	j := &r.s.Jobs[job]
	return float64(r.jobs[job].pinned-j.Min) / float64(max(j.Max-j.Min, 1))
}

func (r *round) indexResidents() {
	if r.residents != nil {
		return
	}
	r.residents = make([][]resident, len(r.s.Nodes))
	for i := range r.s.Jobs {
		if j := &r.s.Jobs[i]; len(j.Trainers) > j.Min {
			for _, t := range j.Trainers {
				on := r.residents[t.Node]
				if len(on) == 0 || on[len(on)-1].job != i {
					on = append(on, resident{job: i})
				}
				on[len(on)-1].count++
				r.residents[t.Node] = on
			}
		}
	}
}

func (r *round) newestOn(job, node int) int {
	i := r.jobs[job].pinned - 1
	for r.jobs[job].trainers[i].Node != node {
		i--
	}
	return i
}

// evict lifts the job's newest trainer on the node and makes it the last that
// the job would win back.
func (r *round) evict(job, node int, cause Cause) {
	st, i := &r.jobs[job], r.newestOn(job, node)
	st.trainers = slices.Concat(st.trainers[:i], st.trainers[i+1:st.pinned], st.trainers[i:i+1], st.trainers[st.pinned:])
	st.pinned--
	st.evicted++
	if st.cause == NotShrunk {
		st.cause = cause
	}
	r.lift(node, &r.s.Shapes[r.s.Jobs[job].Shape], false)
	r.countResident(job, node, -1)
}

// unevict undoes the job's latest eviction.
func (r *round) unevict(job int) {
	j, st := &r.s.Jobs[job], &r.jobs[job]
	t := st.trainers[st.pinned]
	st.pinned++
	st.evicted--
	r.put(t.Node, &r.s.Shapes[j.Shape], false)
	r.countResident(job, t.Node, 1)
	if st.evicted == 0 {
		st.trainers, st.cause = j.Trainers, NotShrunk
	}
}

func (r *round) countResident(job, node, delta int) {
	on := r.residents[node]
	on[slices.IndexFunc(on, func(res resident) bool { return res.job == job })].count += delta
}
