package autoscaler

import (
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/ballast/ballast/internal/autoscale/ledger"
	"github.com/ballast/ballast/internal/autoscale/planner"
)

// longestHold is for how many times Patience room is held for one pod, however
// slow others are to leave it.
const longestHold = 10

// waiter is an unschedulable pod that belongs to no managed job.
type waiter struct {
	name  types.NamespacedName
	since time.Time
	backoff
	// held runs while room is held for it, and free while that room is vacant.
	held, free stopwatch
	// reclaimed says that trainers have made room for it.
	reclaimed bool
}

func (p *pass) describeWaiters(r *ledger.Reading, s *planner.Snapshot) {
	before := p.waiters
	p.waiters = make(map[types.UID]*waiter, len(before))
	for _, pod := range r.Waiting() {
		if pod.Member != nil && p.manages(pod.Namespace) {
			continue
		}
		demand, w := pod.Waiting.Demand, before[pod.Waiting.UID]
		if w == nil {
			w = &waiter{name: pod.NamespacedName, since: p.now}
		}
		delete(before, pod.Waiting.UID)
		p.waiters[pod.Waiting.UID] = w
		if p.heldInVain(w) {
			p.fail(&w.backoff, r.PoolSize(demand))
			w.held, w.free, w.reclaimed = stopwatch{}, stopwatch{}, false
		}
		if p.backingOff(&w.backoff, r, demand) {
			continue
		}
		s.PendingPods = append(s.PendingPods, planner.PendingPod{Pod: planner.Pod{Shape: r.Shape(demand, false), Node: planner.Unplaced}, Name: pod.Name, Priority: demand.Priority})
		p.waiting = append(p.waiting, w)
	}
	for _, w := range before {
		if w.reclaimed && p.options.OnReclaim != nil && r.Bound(w.name) {
			p.options.OnReclaim(p.now.Sub(w.since))
		}
	}
}

func (p *pass) heldInVain(w *waiter) bool {
	return !w.free.since.IsZero() && p.lasted(&w.free, p.options.patience()) ||
		!w.held.since.IsZero() && p.lasted(&w.held, longestHold*p.options.patience())
}

// trackWaiters notes for whom the plan holds room.
func (p *pass) trackWaiters(s *planner.Snapshot, plan *planner.Plan) {
	if len(p.waiting) == 0 {
		return
	}
	vacated := map[int]bool{}
	for _, d := range plan.Jobs {
		for _, t := range d.Remove {
			vacated[t.Node] = true
		}
	}
	for i, w := range p.waiting {
		node := plan.Outcome.PendingPods[i].Node
		if node == planner.Unplaced {
			w.held, w.free = stopwatch{}, stopwatch{}
			continue
		}
		p.lasted(&w.held, longestHold*p.options.patience())
		w.reclaimed = w.reclaimed || vacated[node]
		if vacated[node] || s.Nodes[node].Leaving != nil {
			w.free.reset()
		} else {
			p.lasted(&w.free, p.options.patience())
		}
	}
}
