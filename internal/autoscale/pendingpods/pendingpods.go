// Package pendingpods follows the unschedulable pods for which trainers may have to
// make room. The planner does not know all that the scheduler does, so room that is
// held for a pod may be of no use to it. Such a pod is left out of plans for a while,
// and the room goes back to training. The package does no I/O and reads no clock.
package pendingpods

import (
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/ballast/ballast/internal/autoscale/ledger"
	"github.com/ballast/ballast/internal/autoscale/patience"
	"github.com/ballast/ballast/internal/autoscale/planner"
	"github.com/ballast/ballast/internal/autoscale/timers"
)

// Tracker remembers the pending pods from one pass to the next.
type Tracker struct {
	patience time.Duration
	pods     map[types.UID]*pendingPod
	// planned are the pods that are not backing off, in the order of the snapshot.
	planned []*pendingPod
}

type pendingPod struct {
	name   types.NamespacedName
	demand *ledger.Demand
	// since is when the pod was first seen to be unschedulable.
	since   time.Time
	backoff timers.Backoff
	// held runs while room is held for the pod, and vacant while no other pod is
	// still leaving that room.
	held, vacant timers.Stopwatch
	// reclaimed says that trainers have made room for it.
	reclaimed bool
}

// NewTracker returns a tracker that knows no pods.
func NewTracker(basePatience time.Duration) *Tracker { return &Tracker{patience: basePatience} }

// Update takes in the pods that are pending now, oldest first. It returns how long
// each pod waited that trainers made room for and that has since got a node.
func (t *Tracker) Update(cluster *ledger.Frozen, now time.Time, pending []*ledger.Pod) (waits []time.Duration) {
	before := t.pods
	t.pods = make(map[types.UID]*pendingPod, len(pending))
	t.planned = nil
	for _, record := range pending {
		uid := record.Unschedulable.UID
		pod := before[uid]
		if pod == nil {
			pod = &pendingPod{name: record.NamespacedName, since: now}
		}
		pod.demand = record.Unschedulable.Demand
		t.pods[uid] = pod

		poolSize := cluster.PoolSize(pod.demand)
		if t.heldInVain(pod, now) {
			pod.backoff.Fail(now, t.patience, poolSize)
			pod.stopHolding()
			pod.reclaimed = false
		}
		pod.backoff.Update(now, poolSize)
		if !pod.backoff.Waiting() {
			t.planned = append(t.planned, pod)
		}
	}
	for uid, pod := range before {
		if t.pods[uid] == nil && pod.reclaimed && cluster.Bound(pod.name) {
			waits = append(waits, now.Sub(pod.since))
		}
	}
	return waits
}

func (t *Tracker) heldInVain(pod *pendingPod, now time.Time) bool {
	return pod.vacant.Lasted(now, t.patience) || pod.held.Lasted(now, patience.LongestHold(t.patience))
}

func (p *pendingPod) stopHolding() {
	p.held.Stop()
	p.vacant.Stop()
}

// Describe returns the pending pods of a snapshot.
func (t *Tracker) Describe(reading *ledger.Reading) []planner.PendingPod {
	var described []planner.PendingPod
	for _, pod := range t.planned {
		described = append(described, planner.PendingPod{
			Pod:      planner.Pod{Shape: reading.Shape(pod.demand, false), Node: planner.Unplaced},
			Name:     pod.name.Name,
			Priority: pod.demand.Priority,
		})
	}
	return described
}

// NotePlan takes note of the pods for which a plan holds room.
func (t *Tracker) NotePlan(now time.Time, snapshot *planner.Snapshot, plan *planner.Plan) {
	if len(t.planned) == 0 {
		return
	}
	losesTrainer := map[int]bool{}
	for _, decision := range plan.Jobs {
		for _, trainer := range decision.Remove {
			losesTrainer[trainer.Node] = true
		}
	}
	for i, pod := range t.planned {
		node := plan.Outcome.PendingPods[i].Node
		if node == planner.Unplaced {
			pod.stopHolding()
			continue
		}
		pod.held.Start(now)
		pod.reclaimed = pod.reclaimed || losesTrainer[node]
		if losesTrainer[node] || snapshot.Nodes[node].Leaving != nil {
			pod.vacant.Stop()
		} else {
			pod.vacant.Start(now)
		}
	}
}

// Deadline returns when Update may next decide otherwise though no pod has changed,
// or zero.
func (t *Tracker) Deadline(now time.Time) time.Time {
	var next time.Time
	for _, pod := range t.pods {
		next = timers.Next(now, next, pod.backoff.Deadline(),
			pod.vacant.Deadline(t.patience), pod.held.Deadline(patience.LongestHold(t.patience)))
	}
	return next
}
