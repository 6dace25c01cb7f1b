package planner

import "slices"

// growNow grants the growth whose room is free already. The rest waits whole
// for the pods that are leaving, so that no pod is created to sit unschedulable
// and no job pauses once for each leaver.
func growNow(s *Snapshot, l *layout, plan *Plan) {
	if !slices.ContainsFunc(plan.Jobs, func(d Decision) bool { return d.Desired > d.Trainers }) {
		return
	}
	b := newBooks(s, l, true)
	for i, w := range plan.Outcome.PendingPods {
		if s.PendingPods[i].Node == Unplaced {
			b.put(w.Node, &s.Shapes[w.Shape], false)
		}
	}
	coming := make([][]arrival, len(s.Jobs))
	for i := range s.Jobs {
		for _, a := range arrivals(s, plan, i) {
			if a.granted {
				b.put(a.node, a.shape, false)
			} else {
				coming[i] = append(coming[i], a)
			}
		}
	}

	before := slices.Clone(b.load)
	added := make([]int64, l.width)
	nodes := make([][]int, len(s.Jobs))
	for _, extras := range []bool{false, true} {
		for _, i := range l.order {
			d, j := &plan.Jobs[i], &s.Jobs[i]
			if len(coming[i]) == 0 || len(d.Remove) > 0 || extras != (d.Trainers > 0) {
				continue
			}
			part := slices.DeleteFunc(slices.Clone(coming[i]), func(a arrival) bool { return a.extra != extras })
			fitted := b.putSome(part)
			keep := 0
			switch {
			case fitted == len(part):
				keep = fitted
			case extras && j.Overdue:
				keep = j.Floor(d.Trainers+fitted) - d.Trainers
			}
			for _, a := range part[keep:fitted] {
				b.lift(a.node, a.shape, false)
			}
			for _, a := range part[:keep] {
				if a.trainer {
					d.Trainers++
					nodes[i] = append(nodes[i], a.node)
					addAmounts(added, a.shape.Requests, 1)
				}
			}
		}
	}
	for i := range plan.Jobs {
		if len(nodes[i]) > 0 {
			b.steer(&s.Jobs[i], &plan.Jobs[i], nodes[i], before, added)
		}
	}
}

// arrival is a pod that has a node in the outcome and none in the snapshot.
type arrival struct {
	node                    int
	shape                   *Shape
	trainer, extra, granted bool
}

func arrivals(s *Snapshot, plan *Plan, job int) []arrival {
	before, after, d := &s.Jobs[job], &plan.Outcome.Jobs[job], &plan.Jobs[job]
	if after.Current == 0 {
		return nil
	}
	var as []arrival
	for i, p := range before.Others {
		if p.Node == Unplaced {
			as = append(as, arrival{node: after.Others[i].Node, shape: &s.Shapes[p.Shape], granted: d.Trainers > 0})
		}
	}
	for i := len(before.Trainers) - len(d.Remove); i < after.Current; i++ {
		a := arrival{node: Unplaced, shape: &s.Shapes[after.Shape], trainer: true, extra: i >= after.Min, granted: i < d.Trainers}
		if i < len(after.Trainers) {
			a.node = after.Trainers[i].Node
		}
		as = append(as, a)
	}
	return as
}

// putSome books pods, on their planned nodes if it can, until one does not fit.
// It returns how many did.
func (b *books) putSome(as []arrival) int {
	for i := range as {
		a := &as[i]
		_, overTarget := b.overTarget(b.cellOf[a.node], a.shape, a.extra)
		if overTarget || !b.room.fits(a.node, a.shape) {
			a.node, _ = b.findWithinTarget(b.room, a.shape, a.extra, nil)
		}
		if _, overQuota := b.overQuota(a.shape); overQuota || a.node == Unplaced {
			return i
		}
		b.put(a.node, a.shape, false)
	}
	return len(as)
}
