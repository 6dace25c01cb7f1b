package autoscaler

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/ballast/ballast/internal/autoscale/ledger"
	"github.com/ballast/ballast/internal/autoscale/planner"
	"github.com/ballast/ballast/internal/autoscale/sharing"
	v1 "github.com/ballast/ballast/pkg/apis/paddlepaddle/v1"
)

// state is what the autoscaler remembers between passes. It has no client and
// no clock, and one goroutine uses it. Losing it loses only back-offs.
type state struct {
	options Options
	ledger  *ledger.Ledger
	// growthDelay lets a burst of deletions become one resize.
	growthDelay time.Duration

	settings      Settings
	settingsSince time.Time
	jobs          map[types.UID]*job
	// byAge holds jobs, or is nil after one has come or gone.
	byAge   []*job
	waiters map[types.UID]*waiter
	// used is what nodes really use, or nil if unknown.
	used    corev1.ResourceList
	balance balance
}

func newState(options Options, l *ledger.Ledger) *state {
	return &state{options: options, ledger: l, settings: options.Settings, jobs: map[types.UID]*job{}, waiters: map[types.UID]*waiter{}}
}

func (s *state) manages(namespace string) bool {
	return s.options.Namespace == "" || s.options.Namespace == namespace
}

// active reports whether a job may have a grant.
func active(object *v1.TrainingJob) bool {
	return object != nil && object.DeletionTimestamp == nil && !object.Spec.Suspend && !object.Spec.ManagedElsewhere() && !object.Status.Phase.Finished()
}

// setJob takes in a job's latest version, which is nil once it is gone.
func (s *state) setJob(uid types.UID, object *v1.TrainingJob) {
	j := s.jobs[uid]
	switch {
	case !active(object) || !s.manages(object.Namespace):
		if j != nil {
			delete(s.jobs, uid)
			s.byAge = nil
		}
	case j == nil:
		j = &job{object: object}
		j.learn(object.Status.Progress)
		s.jobs[uid], s.byAge = j, nil
	default:
		j.object = object
	}
}

// pass is one snapshot, its plan, and the grants that follow.
type pass struct {
	*state
	now time.Time
	// planned and waiting follow the order of the snapshot's jobs and waiters.
	planned []*job
	waiting []*waiter
	// changed are the jobs whose grants differ from before.
	changed []*job
	worded  map[planner.Resource]explanation
	// wake is the earliest time at which a pass may decide otherwise, or zero.
	wake time.Time
	view *View
}

func (s *state) pass(now time.Time) *pass {
	p := &pass{state: s, now: now, worded: map[planner.Resource]explanation{}}
	cluster := p.snapshot()
	chosen, _ := sharing.Named(s.settings.Policy) // Settings are validated when set.
	cluster.Steady = p.steady()
	wanted := planner.Make(cluster.Snapshot, chosen)
	plan := wanted
	if s.options.DryRun {
		plan = planner.Make(frozen(cluster.Snapshot), chosen)
	}
	for i, j := range p.planned {
		p.grant(j, cluster.Snapshot, i, &plan.Jobs[i], &wanted.Jobs[i])
	}
	p.trackBalance(cluster.Snapshot, wanted)
	p.trackWaiters(cluster.Snapshot, plan)
	p.view = p.viewOf(cluster)
	return p
}

// frozen returns a snapshot in which no job can change its size.
func frozen(s *planner.Snapshot) *planner.Snapshot {
	copied := *s
	copied.Jobs = slices.Clone(s.Jobs)
	for i := range copied.Jobs {
		j := &copied.Jobs[i]
		j.Min = max(j.Min, j.Current)
		j.Max, j.Sizes = j.Min, nil
	}
	return &copied
}

// reached reports whether a deadline has come, and else wakes the loop for it.
func (p *pass) reached(deadline time.Time) bool {
	if !p.now.Before(deadline) {
		return true
	}
	if p.wake.IsZero() || deadline.Before(p.wake) {
		p.wake = deadline
	}
	return false
}

// stopwatch is the time since which something has been so, or zero.
type stopwatch struct{ since time.Time }

func (w *stopwatch) reset() { *w = stopwatch{} }

// lasted starts the stopwatch unless it runs, and reports whether it shows d.
func (p *pass) lasted(w *stopwatch, d time.Duration) bool {
	if w.since.IsZero() {
		w.since = p.now
	}
	return p.reached(w.since.Add(d))
}
