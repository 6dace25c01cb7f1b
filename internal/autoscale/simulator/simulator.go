// Package simulator replays a workload on a model of a cluster, with the planner
// that runs in a real one. Time is in seconds, and jumps from event to event.
package simulator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/ballast/ballast/internal/autoscale/sharing"
	"github.com/ballast/ballast/internal/autoscale/simulator/trace"
)

// Scenario is what happens to a cluster, whatever its settings.
type Scenario struct {
	Nodes []trace.Resources
	Jobs  []trace.Job
	// Trainer is what each trainer requests.
	Trainer trace.Resources
	// Pods are the background load. Those created before time 0 arrive at 0.
	Pods []trace.Pod
	// ResizeCost is the seconds that a job loses at its start and at each resize,
	// and that a pod waits for the trainers in its way to leave.
	ResizeCost float64
}

// Settings are how the cluster is run.
type Settings struct {
	// Policy is nil for no autoscaling: each job waits for the size it requested.
	Policy  sharing.Policy
	MaxLoad float64
	// TrueCurves tells the planner all about a job on arrival.
	TrueCurves bool
	// Period, if not 0, replaces planning on events by planning at multiples of
	// it, with no preference for the sizes that jobs have.
	Period float64
}

// Static names the absence of a policy.
const Static = "static"

var never = math.Inf(1)

// simulation is the state of one run.
type simulation struct {
	*Scenario
	Settings
	now     float64
	cluster *cluster
	// jobs are in order of arrival. Of the first arrived, active are unfinished.
	jobs, active []*job
	arrived      int
	background   *background
	// due is the time of the next plan.
	due  float64
	load []LoadStep
}

// Run simulates until the last job ends. It calls finished, if set, as each does.
func Run(ctx context.Context, scenario *Scenario, settings Settings, finished func()) (*Result, error) {
	if len(scenario.Jobs) == 0 {
		return nil, errors.New("the workload has no jobs")
	}
	s := &simulation{Scenario: scenario, Settings: settings, due: never}
	s.cluster = newCluster(scenario.Nodes, scenario.Trainer, settings.MaxLoad)
	s.background = newBackground(scenario.Pods, s.cluster)
	for _, spec := range scenario.Jobs {
		j := newJob(spec, settings)
		if most := s.cluster.mostTrainers; j.Min > most {
			return nil, fmt.Errorf("job %q can never start: the nodes have room for %d of its %d trainers", j.Name, most, j.Min)
		}
		s.jobs = append(s.jobs, j)
	}
	slices.SortStableFunc(s.jobs, func(a, b *job) int { return cmp.Compare(a.Submit, b.Submit) })
	for s.arrived < len(s.jobs) || len(s.active) > 0 {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		if s.now = s.next(); s.now == never {
			return nil, fmt.Errorf("job %q never finds room", s.active[0].Name)
		}
		s.step(finished)
	}
	return s.result(), nil
}

func (s *simulation) next() float64 {
	next := min(s.due, s.background.next())
	if s.arrived < len(s.jobs) {
		next = min(next, s.jobs[s.arrived].Submit)
	}
	for _, j := range s.active {
		next = min(next, j.end, j.reports)
	}
	return next
}

// step handles all that happens now, and then plans once.
func (s *simulation) step(finished func()) {
	changed := false
	s.active = slices.DeleteFunc(s.active, func(j *job) bool {
		if j.end > s.now {
			changed = j.reports <= s.now && j.report(s.now) || changed
			return false
		}
		s.cluster.move(j.trainers, nil)
		if changed = true; finished != nil {
			finished()
		}
		return true
	})
	for ; s.arrived < len(s.jobs) && s.jobs[s.arrived].Submit <= s.now; s.arrived++ {
		s.active, changed = append(s.active, s.jobs[s.arrived]), true
	}
	if s.background.advance(s.now) || changed {
		if s.due = s.now; s.Period > 0 {
			s.due = math.Ceil(s.now/s.Period) * s.Period
		}
	}
	if s.due <= s.now {
		s.due = never
		s.plan()
	}
	s.recordLoad()
}
