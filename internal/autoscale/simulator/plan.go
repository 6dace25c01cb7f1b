package simulator

import (
	"slices"

	"github.com/ballast/ballast/internal/autoscale/planner"
	"github.com/ballast/ballast/internal/autoscale/sharing"
)

func (s *simulation) plan() {
	if len(s.active) == 0 {
		return
	}
	snapshot := s.cluster.Snapshot
	// The planner is spared the shapes of pods that do not wait.
	snapshot.Shapes = []planner.Shape{s.cluster.Shapes[trainerShape]}
	for _, p := range s.background.waiting {
		snapshot.PendingPods = append(snapshot.PendingPods, planner.PendingPod{Pod: planner.Pod{Shape: len(snapshot.Shapes), Node: planner.Unplaced}})
		shape := s.cluster.shape(p.Requests)
		snapshot.Shapes = append(snapshot.Shapes, s.cluster.Shapes[shape])
	}
	snapshot.Pools = s.cluster.Pools
	jobs := s.contenders()
	snapshot.Jobs = make([]planner.Job, len(jobs))
	for i, j := range jobs {
		snapshot.Jobs[i] = planner.Job{
			Job: j.known(s.now, s.ResizeCost), Shape: trainerShape, Trainers: j.trainers,
			Overdue: s.Policy != nil && len(j.trainers) == 0 && s.now-j.Submit >= overdueSeconds,
		}
	}
	p := s.Policy
	if p == nil {
		p = sharing.Fulfilment{}
	}
	if s.Period > 0 {
		p = afresh{p}
	}
	plan := planner.Make(&snapshot, p)
	s.cluster.vacating(s.now, s.now+s.ResizeCost, func() { s.carryOut(plan, jobs) })
}

// contenders leaves out the far end of a long queue, which would only slow the
// plan: of jobs with the same minimum, the first to wait fill the cluster once
// with starts and once with reservations.
func (s *simulation) contenders() []*job {
	var jobs []*job
	ahead := map[int]int{}
	for _, j := range s.active {
		if len(j.trainers) == 0 {
			if ahead[j.Min] > 2*s.cluster.mostTrainers {
				continue
			}
			ahead[j.Min] += j.Min
		}
		jobs = append(jobs, j)
	}
	return jobs
}

// carryOut brings about the outcome at once. In a cluster, trainers must leave
// before others can come; here that time is part of the cost of a resize.
func (s *simulation) carryOut(plan *planner.Plan, jobs []*job) {
	for i, j := range jobs {
		if to := plan.Outcome.Jobs[i].Trainers; len(to) != len(j.trainers) || len(plan.Jobs[i].Remove) > 0 {
			s.cluster.move(j.trainers, to)
			// No simulated trainer gets stuck: all of a job's trainers pause and train together.
			to = slices.Clone(to)
			for k := range to {
				to[k].Trains = true
			}
			j.resize(s.now, s.ResizeCost, to)
		}
	}
	s.background.hold(plan.Outcome.PendingPods, s.now+s.ResizeCost)
}

// overdueSeconds is for how long the operator lets later jobs pass one that waits.
const overdueSeconds = 60

// afresh hides the present sizes from a policy, and gives each tie to the older
// job, where the planner would give it to the one that has the trainers.
type afresh struct{ sharing.Policy }

func (a afresh) Bidder(jobs []sharing.Job) sharing.Bidder {
	jobs = slices.Clone(jobs)
	for i := range jobs {
		jobs[i].Current = 0
	}
	bidder := a.Policy.Bidder(jobs)
	return func(job, size, limit int) sharing.Bid {
		bid := bidder(job, size, limit)
		bid.Gain *= 1 - 1e-12*float64(job)
		return bid
	}
}
