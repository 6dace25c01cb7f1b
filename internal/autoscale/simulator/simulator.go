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

// never is the time of an event that is not going to happen.
var never = math.Inf(1)

// simulation is the state of one run.
type simulation struct {
	*Scenario
	Settings
	now        float64
	cluster    *cluster
	background *background
	// jobs are all jobs, in order of arrival.
	jobs []*job
	// upcoming are those that have yet to arrive, and active those that wait or run.
	upcoming, active []*job
	// nextPlan is the time at which the planner runs next.
	nextPlan float64
	load     []LoadStep
}

// Run simulates until the last job ends. It calls finished, if set, as each does.
func Run(ctx context.Context, scenario *Scenario, settings Settings, finished func()) (*Result, error) {
	s, err := newSimulation(scenario, settings)
	if err != nil {
		return nil, err
	}
	for len(s.upcoming) > 0 || len(s.active) > 0 {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		s.now = s.nextEvent()
		if s.now == never {
			return nil, fmt.Errorf("job %q never finds room", s.active[0].Name)
		}
		s.step(finished)
	}
	return s.result(), nil
}

func newSimulation(scenario *Scenario, settings Settings) (*simulation, error) {
	if len(scenario.Jobs) == 0 {
		return nil, errors.New("the workload has no jobs")
	}
	s := &simulation{Scenario: scenario, Settings: settings, nextPlan: never}
	s.cluster = newCluster(scenario.Nodes, scenario.Trainer, settings.MaxLoad)
	s.background = newBackground(scenario.Pods, s.cluster)
	for _, spec := range scenario.Jobs {
		j := newJob(spec, settings)
		if j.Min > s.cluster.maxTrainers {
			return nil, fmt.Errorf("job %q can never start: the nodes have room for %d of its %d trainers",
				j.Name, s.cluster.maxTrainers, j.Min)
		}
		s.jobs = append(s.jobs, j)
	}
	slices.SortStableFunc(s.jobs, func(a, b *job) int { return cmp.Compare(a.Submit, b.Submit) })
	s.upcoming = s.jobs
	return s, nil
}

func (s *simulation) nextEvent() float64 {
	next := min(s.nextPlan, s.background.nextEvent())
	if len(s.upcoming) > 0 {
		next = min(next, s.upcoming[0].Submit)
	}
	for _, j := range s.active {
		next = min(next, j.end, j.nextReport)
	}
	return next
}

// step handles all that happens now, and then plans at most once.
func (s *simulation) step(finished func()) {
	ended := s.endJobs(finished)
	learned := s.takeReports()
	arrived := s.submitJobs()
	podsChanged := s.background.advance(s.now)
	if ended || learned || arrived || podsChanged {
		s.nextPlan = s.now
		if s.Period > 0 {
			s.nextPlan = math.Ceil(s.now/s.Period) * s.Period
		}
	}
	if s.nextPlan <= s.now {
		s.nextPlan = never
		s.plan()
	}
	s.recordLoad()
}

// endJobs removes the jobs that have done their work.
func (s *simulation) endJobs(finished func()) (ended bool) {
	done := func(j *job) bool { return j.end <= s.now }
	for _, j := range s.active {
		if !done(j) {
			continue
		}
		ended = true
		s.cluster.replaceTrainers(j.trainers, nil)
		if finished != nil {
			finished()
		}
	}
	s.active = slices.DeleteFunc(s.active, done)
	return ended
}

// takeReports has each job report whose time it is.
func (s *simulation) takeReports() (learned bool) {
	for _, j := range s.active {
		if j.nextReport > s.now {
			continue
		}
		if news := j.report(s.now); news {
			learned = true
		}
	}
	return learned
}

func (s *simulation) submitJobs() (arrived bool) {
	for len(s.upcoming) > 0 && s.upcoming[0].Submit <= s.now {
		s.active = append(s.active, s.upcoming[0])
		s.upcoming = s.upcoming[1:]
		arrived = true
	}
	return arrived
}
