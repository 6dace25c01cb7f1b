package planner

import (
	"slices"

	"github.com/ballast/ballast/internal/autoscale/sharing"
)

// maxRounds bounds the search for a plan that planning again would not change.
// One round finds a quiet cluster unchanged, and two settle nearly all others.
const maxRounds = 12

// Make plans for a snapshot.
func Make(s *Snapshot, p sharing.Policy) *Plan {
	l := newLayout(s)
	last, causes := settle(s, l, p)
	plan := &Plan{Jobs: make([]Decision, len(s.Jobs)), Outcome: last.snapshot}
	for i := range s.Jobs {
		plan.Jobs[i] = decide(&s.Jobs[i], &last.snapshot.Jobs[i])
		plan.Jobs[i].Limit = last.limits[i]
	}
	explainShrinking(s, plan, causes)
	growNow(s, l, plan)
	return plan
}

// outcome is a cluster after some rounds, and what limits each job in it.
type outcome struct {
	snapshot *Snapshot
	limits   []Limit
}

// settle plans on its own outcome until nothing changes. A policy values the
// present size above others and packing depends on order, so one round alone
// does not promise that.
func settle(s *Snapshot, l *layout, p sharing.Policy) (outcome, []Cause) {
	causes := make([]Cause, len(s.Jobs))
	var seen []outcome
	for at := s; ; {
		r, next, changed := play(at, l, p)
		for i := range causes {
			if causes[i] == NotShrunk {
				causes[i] = r.jobs[i].cause
			}
		}
		if !changed || len(seen) == maxRounds {
			return next, causes
		}
		if len(seen) > 0 && len(seen) < 3 && movesTrainers(s, next.snapshot) {
			next = redo(s, l, next)
		}
		if i := slices.IndexFunc(seen, next.same); i >= 0 && len(seen) > 3 {
			// Whichever state of a cycle planning starts from, it ends in this one.
			return slices.MinFunc(seen[i:], compareOutcomes), causes
		}
		seen = append(seen, next)
		at = next.snapshot
	}
}

// play makes one round. In a steady cluster it first tries to have every job
// keep its size and grow, and if they cannot all, to only shrink.
func play(s *Snapshot, l *layout, p sharing.Policy) (r *round, next outcome, changed bool) {
	begin := func() {
		r = newRound(s, l)
		r.claimRoom()
		r.liftExtras()
	}
	if begin(); s.Steady && !r.admitted {
		if r.keepSizes() {
			r.shareRoom(p)
			next, changed = r.outcome()
			return r, next, changed
		}
		begin()
		r.shrinkOnly = true
		r.shareRoom(p)
		if next, changed = r.outcome(); changed {
			return r, next, true
		}
		begin()
	}
	r.shareRoom(p)
	next, changed = r.outcome()
	return r, next, changed
}

// redo reaches the sizes of o in one round from s, so that a trainer which one
// round removed and the next added elsewhere can stay where it is.
func redo(s *Snapshot, l *layout, o outcome) outcome {
	r := newRound(s, l)
	r.claimRoom()
	r.liftExtras()
	for _, i := range l.order {
		if r.jobs[i].started {
			r.grow(i, o.snapshot.Jobs[i].Current)
		}
	}
	again, _ := r.outcome()
	for i := range s.Jobs {
		if again.snapshot.Jobs[i].Current != o.snapshot.Jobs[i].Current {
			return o
		}
	}
	return outcome{again.snapshot, o.limits}
}

func movesTrainers(before, after *Snapshot) bool {
	for i := range before.Jobs {
		gone := len(removed(&before.Jobs[i], &after.Jobs[i]))
		if gone > 0 && len(after.Jobs[i].Trainers) > len(before.Jobs[i].Trainers)-gone {
			return true
		}
		trains := func(t Trainer) bool { return t.Trains }
		stuck := func(t Trainer) bool { return !t.Trains }
		if slices.ContainsFunc(removed(&before.Jobs[i], &after.Jobs[i]), trains) && slices.ContainsFunc(after.Jobs[i].Trainers, stuck) {
			return true
		}
	}
	return false
}

func (o outcome) same(other outcome) bool { return compareOutcomes(o, other) == 0 }

func compareOutcomes(a, b outcome) int {
	return slices.CompareFunc(a.snapshot.Jobs, b.snapshot.Jobs, func(x, y Job) int {
		if x.Current != y.Current {
			return y.Current - x.Current
		}
		return slices.CompareFunc(x.Trainers, y.Trainers, func(p, q Trainer) int { return p.Node - q.Node })
	})
}

// removed returns the trainers of before that after lacks. One that was removed
// and then added on the same node has in truth stayed.
func removed(before, after *Job) []Trainer {
	if n := len(before.Trainers); n <= len(after.Trainers) && slices.Equal(before.Trainers, after.Trainers[:n]) {
		return nil
	}
	onNode := map[int]int{}
	for _, t := range after.Trainers {
		onNode[t.Node]++
	}
	var gone []Trainer
	for _, t := range before.Trainers {
		if onNode[t.Node]--; onNode[t.Node] < 0 {
			gone = append(gone, t)
		}
	}
	return gone
}

// decide covers shrinking, which is immediate. Growth is left to growNow.
func decide(before, after *Job) Decision {
	d := Decision{Desired: after.Current, Remove: removed(before, after)}
	if before.Current > 0 {
		d.Trainers = before.Floor(min(before.Current-len(d.Remove), d.Desired))
	}
	return d
}

func explainShrinking(s *Snapshot, plan *Plan, causes []Cause) {
	rest := ForLimit
	for i, d := range plan.Jobs {
		if s.Jobs[i].Current == 0 && d.Desired > 0 {
			rest = ForJob
			break
		}
		if d.Desired > s.Jobs[i].Current {
			rest = ForShare
		}
	}
	for i := range plan.Jobs {
		switch d := &plan.Jobs[i]; {
		case d.Trainers >= s.Jobs[i].Current:
		case causes[i] != NotShrunk:
			d.Cause = causes[i]
		case d.Limit.Kind <= NoGain:
			d.Cause = ForLimit
		default:
			d.Cause = rest
		}
	}
}
