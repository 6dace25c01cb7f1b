package autoscaler

import (
	"slices"

	"github.com/ballast/ballast/internal/autoscale/ledger"
	"github.com/ballast/ballast/internal/autoscale/planner"
	v1 "github.com/ballast/ballast/pkg/apis/paddlepaddle/v1"
)

// roster is the pods of an admitted job that are there to stay.
type roster struct {
	// trainers have a node, and pending ones have none. Both are oldest first.
	trainers []planner.Trainer
	pending  []*ledger.Pod
	// others follows needs.others, less those that have succeeded.
	others []planner.Pod
	// release is the grant's Release, less the pods that have gone.
	release []string
	// pods counts those that exist, and bound those with a node.
	pods, bound int
	// unschedulable says that the scheduler has failed to place one of them.
	unschedulable bool
}

// callRoll sorts a job's pods into those that stay and those that the controller
// is about to delete. The latter count as leaving, lest their room be
// reclaimed twice.
func (j *job) callRoll(r *ledger.Reading, granted int) {
	ro := &j.roster
	*ro = roster{trainers: ro.trainers[:0], pending: ro.pending[:0], others: ro.others[:0]}
	members := r.Members(j.object.UID)
	// These sizes keep the lists of most jobs off the heap.
	trainers, others := make([]*ledger.Placed, 0, 64), make([]*ledger.Placed, 0, 16)
	for i := range members {
		switch m := &members[i]; {
		case granted == 0:
			r.Leaving(m.Pod)
		case len(j.grant.Release) > 0 && slices.Contains(j.grant.Release, m.Name):
			ro.release = append(ro.release, m.Name)
			r.Leaving(m.Pod)
		case m.Role == v1.RoleTrainer:
			trainers = enlist(r, trainers, m)
		default:
			others = enlist(r, others, m)
		}
	}
	for _, bound := range []bool{false, true} {
		for i := len(trainers) - 1; i >= 0 && len(trainers) > granted; i-- {
			if trainers[i].Bound() == bound {
				r.Leaving(trainers[i].Pod)
				trainers = slices.Delete(trainers, i, i+1)
			}
		}
	}

	for _, m := range trainers {
		if node := ro.count(r, m); node == planner.Unplaced {
			ro.pending = append(ro.pending, m.Pod)
		} else {
			ro.trainers = append(ro.trainers, planner.Trainer{Name: m.Name, Node: node})
		}
	}
	if len(trainers) > 0 {
		j.needs.trainer.follow(trainers[len(trainers)-1].Pod)
	}
	j.addOthers(r, others)
}

// enlist adds a pod to those of its kind, in place of an earlier attempt.
func enlist(r *ledger.Reading, pods []*ledger.Placed, m *ledger.Placed) []*ledger.Placed {
	if m.Attempt > 0 {
		if i := slices.IndexFunc(pods, func(p *ledger.Placed) bool { return p.Slot == m.Slot }); i >= 0 {
			r.Leaving(pods[i].Pod)
			pods = slices.Delete(pods, i, i+1)
		}
	}
	return append(pods, m)
}

func (ro *roster) count(r *ledger.Reading, m *ledger.Placed) (node int) {
	ro.pods++
	if node = m.Node(); node != planner.Unplaced {
		ro.bound++
		return node
	}
	r.Uncharge(m.Pod)
	ro.unschedulable = ro.unschedulable || m.Waiting != nil
	return node
}

func (j *job) addOthers(r *ledger.Reading, pods []*ledger.Placed) {
	var last *ledger.Demand
	var shape int
	for i := range j.needs.others {
		o := &j.needs.others[i]
		if done := j.object.Status.Succeeded; len(done) > 0 && slices.Contains(done, o.String()) {
			continue
		}
		node := planner.Unplaced
		if k := slices.IndexFunc(pods, func(p *ledger.Placed) bool { return p.Slot == o.Slot }); k >= 0 {
			node = j.roster.count(r, pods[k])
			o.follow(pods[k].Pod)
		}
		if o.Demand != last {
			last, shape = o.Demand, r.Shape(o.Demand, true)
		}
		j.roster.others = append(j.roster.others, planner.Pod{Shape: shape, Node: node})
	}
}

// whole reports whether every pod of the minimum has a node.
func (ro *roster) whole(minimum int) bool {
	return len(ro.trainers) >= minimum && ro.bound == len(ro.trainers)+len(ro.others)
}
