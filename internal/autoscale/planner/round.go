package planner

import "slices"

// round is one attempt at a plan. It first finds room for all that must run,
// then lifts every trainer above a minimum off its node and lets the policy
// share out the room afresh. A lifted trainer that its job wins back stays.
type round struct {
	books
	// idle is the room that is free with nothing lifted and nothing gone. New
	// pods go there first, since it costs nobody anything.
	idle *room
	jobs []jobState
	// waiters holds the node of each waiter.
	waiters []int
	// added lists, by node, the new pods on it.
	added map[int][]*newPod
	// residents lists, by node, the trainers of jobs that are above their minimum.
	residents [][]resident
	// hopeless remembers the claims for which not even evicting makes room.
	hopeless map[claimKind]bool
	queue    queue
	// admitted says that the round starts a job, and shrinkOnly that none may grow.
	admitted, shrinkOnly bool
}

type jobState struct {
	started bool
	// trainers are the job's present ones; those before pinned are on their nodes.
	trainers []Trainer
	pinned   int
	// training is how many pinned trainers train. It is counted with the residents.
	training int
	// minimum and others are new pods for what the job's minimum lacked.
	minimum, others []*newPod
	// won are the trainers above the minimum, in the order won.
	won []extra
	// tried is how many of trainers are pinned, won back, or found not to fit.
	tried int
	// evicted counts the trainers that made room for what must run.
	evicted int
	limit   Limit
	cause   Cause
}

// extra is a trainer above the minimum: a new pod, or else trainers[index].
type extra struct {
	pod   *newPod
	index int
}

// newPod is a pod that does not exist on a node yet, so the round may move it.
type newPod struct {
	node     int
	shape    *Shape
	priority int32
	extra    bool
	fixed    bool
}

func newRound(s *Snapshot, l *layout) *round {
	r := &round{
		books:    newBooks(s, l, false),
		jobs:     make([]jobState, len(s.Jobs)),
		waiters:  make([]int, len(s.PendingPods)),
		added:    map[int][]*newPod{},
		hopeless: map[claimKind]bool{},
	}
	r.idle = newRoom(l, slices.Clone(r.room.free))
	for n := range s.Nodes {
		addTo(l.row(r.idle.free, n), s.Nodes[n].Leaving, -1)
	}
	for i := range s.Jobs {
		j := &s.Jobs[i]
		r.jobs[i] = jobState{started: j.Current > 0, trainers: j.Trainers, pinned: len(j.Trainers)}
	}
	return r
}

func (r *round) add(p *newPod) {
	r.put(p.node, p.shape, p.extra)
	if p.node != Unplaced {
		r.idle.take(p.node, p.shape)
		r.added[p.node] = append(r.added[p.node], p)
	}
}

func (r *round) drop(p *newPod) {
	r.lift(p.node, p.shape, p.extra)
	if p.node != Unplaced {
		r.idle.release(p.node, p.shape)
		r.added[p.node] = slices.DeleteFunc(r.added[p.node], func(q *newPod) bool { return q == p })
	}
}

// outcome returns the cluster as the round leaves it.
func (r *round) outcome() (o outcome, changed bool) {
	r.replaceStuckTrainers()
	s := *r.s
	s.Steady = s.Steady && !r.admitted
	s.Jobs, s.PendingPods = slices.Clone(s.Jobs), slices.Clone(s.PendingPods)
	o = outcome{snapshot: &s, limits: make([]Limit, len(s.Jobs))}
	for i := range s.Jobs {
		o.limits[i] = r.jobs[i].limit
		changed = r.jobs[i].writeTo(&s.Jobs[i], r.allTrain[i]) || changed
	}
	for i, n := range r.waiters {
		changed = changed || s.PendingPods[i].Node != n
		s.PendingPods[i].Node = n
	}
	if !changed && !leaving(r.s) {
		o.snapshot = r.s
		return o, false
	}

	s.Nodes, s.Quotas = slices.Clone(s.Nodes), slices.Clone(s.Quotas)
	requested := make([]int64, len(r.room.free))
	for n := range s.Nodes {
		row := r.row(requested, n)
		copy(row, s.Nodes[n].Allocatable)
		addTo(row, r.row(r.room.free, n), -1)
		s.Nodes[n].Requested, s.Nodes[n].Leaving = row, nil
	}
	used := slices.Clone(r.used)
	for i := range r.jobs {
		for _, p := range slices.Concat(r.jobs[i].minimum, r.jobs[i].others) {
			if p.node == Unplaced {
				addAmounts(used, p.shape.Charges, -1)
			}
		}
	}
	for q := range s.Quotas {
		s.Quotas[q].Used, s.Quotas[q].Leaving = used[q], 0
	}
	return o, changed
}

func leaving(s *Snapshot) bool {
	return slices.ContainsFunc(s.Nodes, func(n Node) bool { return n.Leaving != nil }) ||
		slices.ContainsFunc(s.Quotas, func(q Quota) bool { return q.Leaving != 0 })
}

func (st *jobState) writeTo(j *Job, newOnesTrain bool) (changed bool) {
	if !st.started {
		return false
	}
	size := j.Min + len(st.won)
	changed = size != j.Current || st.pinned+len(st.won) != len(j.Trainers) ||
		slices.ContainsFunc(st.won, func(e extra) bool { return e.pod != nil }) ||
		slices.ContainsFunc(st.minimum, placed) || slices.ContainsFunc(st.others, placed)
	if !changed {
		return false
	}
	j.Current = size
	kept := slices.Clone(st.trainers[:st.pinned])
	var added []Trainer
	for _, p := range st.minimum {
		if placed(p) {
			added = append(added, Trainer{Node: p.node, Trains: newOnesTrain})
		}
	}
	for _, e := range st.won {
		if e.pod != nil {
			added = append(added, Trainer{Node: e.pod.node, Trains: newOnesTrain})
		} else {
			kept = append(kept, st.trainers[e.index])
		}
	}
	slices.SortStableFunc(kept, trainingFirst)
	j.Trainers = append(kept, added...)
	j.Others = slices.Clone(j.Others)
	next := 0
	for i := range j.Others {
		if j.Others[i].Node == Unplaced {
			j.Others[i].Node = st.others[next].node
			next++
		}
	}
	return true
}

func placed(p *newPod) bool { return p.node != Unplaced }

func trainingFirst(a, b Trainer) int {
	switch {
	case a.Trains == b.Trains:
		return 0
	case a.Trains:
		return -1
	}
	return 1
}

// replaceStuckTrainers keeps a trainer that trains, and was to leave, in place of
// one that does not train, wherever its node turns out to have room for it.
func (r *round) replaceStuckTrainers() {
	for _, i := range r.order {
		if r.allTrain[i] {
			continue
		}
		j, st := &r.s.Jobs[i], &r.jobs[i]
		shape := &r.s.Shapes[j.Shape]
		for index := st.pinned; index < len(st.trainers); index++ {
			if !st.trainers[index].Trains || slices.Contains(st.won, extra{index: index}) {
				continue
			}
			for k, e := range slices.Backward(st.won) {
				if e.pod != nil || st.trainers[e.index].Trains {
					continue
				}
				r.lift(st.trainers[e.index].Node, shape, true)
				node := st.trainers[index].Node
				if _, over := r.overTarget(r.cellOf[node], shape, true); !over && r.room.fits(node, shape) {
					st.won[k].index = index
				}
				r.put(st.trainers[st.won[k].index].Node, shape, true)
				break
			}
		}
	}
}
