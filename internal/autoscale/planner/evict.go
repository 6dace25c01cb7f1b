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
	// training is how many of them train.
	training int
}

// loss orders the ways of making room.
type loss struct {
	// training is the share of the cluster that stops training.
	training float64
	// cost also counts the trainers that do not train.
	cost float64
	// fulfilment is that of the least fulfilled job to lose a trainer.
	fulfilment float64
	// seniority is how many newer trainers the victims' jobs keep.
	seniority int
}

func (a loss) compare(b loss) int {
	return cmp.Or(cmp.Compare(a.training, b.training), cmp.Compare(a.cost, b.cost),
		cmp.Compare(b.fulfilment, a.fulfilment), a.seniority-b.seniority)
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
	free := make([]int64, r.width)
	for _, n := range r.s.Pools[p.shape.Pool] {
		if len(r.residents[n]) == 0 || ok != nil && !ok(n) {
			continue
		}
		copy(free, r.row(r.room.free, n))
		here := r.victimsOn(n, p, free)
		if len(here) == 0 {
			continue
		}
		l := r.lossOf(here)
		if node != Unplaced && l.compare(loss{least.training, least.cost, least.fulfilment, 0}) > 0 {
			continue
		}
		for _, v := range here {
			l.seniority += v.count * (r.jobs[v.job].pinned - 1 - r.newestOn(v.job, n))
		}
		if node == Unplaced || l.compare(least) < 0 {
			node, least, victims = n, l, nil
			for _, v := range here {
				victims = append(victims, slices.Repeat([]int{v.job}, v.count)...)
			}
		}
	}
	return node, victims
}

// victimsOn returns the trainers that must leave the node for the pod to fit, by job.
func (r *round) victimsOn(node int, p *newPod, free []int64) []resident {
	var candidates []resident
	for _, res := range r.residents[node] {
		j, st := &r.s.Jobs[res.job], &r.jobs[res.job]
		if j.Priority > p.priority {
			continue
		}
		surplus := st.pinned - j.Min
		stuck := min(res.count-res.training, surplus)
		training := min(res.training, surplus-stuck, max(st.training-j.Min, 0))
		candidates = append(candidates, slices.Repeat([]resident{{res.job, 1, 1}}, training)...)
		candidates = append(candidates, slices.Repeat([]resident{{res.job, 1, 0}}, stuck)...)
		addAmounts(free, r.s.Shapes[j.Shape].Requests, int64(training+stuck))
	}
	if !covers(free, p.shape.Requests) {
		return nil
	}
	slices.SortStableFunc(candidates, func(a, b resident) int {
		x, y := &r.s.Jobs[a.job], &r.s.Jobs[b.job]
		return cmp.Or(cmp.Compare(y.Priority, x.Priority), b.training-a.training, cmp.Compare(r.cost[y.Shape], r.cost[x.Shape]),
			cmp.Compare(r.fulfilment(a.job), r.fulfilment(b.job)))
	})
	var needed []resident
	for _, c := range candidates {
		requests := r.s.Shapes[r.s.Jobs[c.job].Shape].Requests
		addAmounts(free, requests, -1)
		if covers(free, p.shape.Requests) {
			continue
		}
		addAmounts(free, requests, 1)
		if i := slices.IndexFunc(needed, func(v resident) bool { return v.job == c.job }); i >= 0 {
			needed[i].count++
			needed[i].training += c.training
		} else {
			needed = append(needed, c)
		}
	}
	return needed
}

// lossOf counts what each job falls by, which with accepted sizes can be more
// than the trainers evicted.
func (r *round) lossOf(victims []resident) loss {
	l := loss{fulfilment: 2}
	for _, v := range victims {
		j, st := &r.s.Jobs[v.job], &r.jobs[v.job]
		before, after := j.Floor(st.pinned), j.Floor(st.pinned-v.count)
		l.training += r.cost[j.Shape] * float64(min(st.training, before)-min(st.training-v.training, after))
		l.cost += r.cost[j.Shape] * float64(before-after)
		l.fulfilment = min(l.fulfilment, r.fulfilment(v.job))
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
				if t.Trains {
					on[len(on)-1].training++
					r.jobs[i].training++
				}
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
	r.countResident(job, st.trainers[st.pinned], -1)
}

// unevict undoes the job's latest eviction.
func (r *round) unevict(job int) {
	j, st := &r.s.Jobs[job], &r.jobs[job]
	t := st.trainers[st.pinned]
	if t.Trains {
		// It goes back ahead of those that do not train.
		copy(st.trainers[st.training+1:], st.trainers[st.training:st.pinned])
		st.trainers[st.training] = t
	}
	st.pinned++
	st.evicted--
	r.put(t.Node, &r.s.Shapes[j.Shape], false)
	r.countResident(job, t, 1)
	if st.evicted == 0 {
		st.trainers, st.cause = j.Trainers, NotShrunk
	}
}

func (r *round) countResident(job int, t Trainer, delta int) {
	on := r.residents[t.Node]
	res := &on[slices.IndexFunc(on, func(res resident) bool { return res.job == job })]
	res.count += delta
	if t.Trains {
		res.training += delta
		r.jobs[job].training += delta
	}
}
