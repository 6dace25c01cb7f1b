package simulator

import (
	"slices"

	"github.com/ballast/ballast/internal/autoscale/patience"
	"github.com/ballast/ballast/internal/autoscale/planner"
	"github.com/ballast/ballast/internal/autoscale/sharing"
)

// plan runs the planner on the cluster as it is now, and carries out the result.
func (s *simulation) plan() {
	if len(s.active) == 0 {
		return
	}
	jobs := s.jobsToPlan()
	plan := planner.Make(s.snapshot(jobs), s.policy())

	// In a real cluster, trainers must leave before other pods can take their room. Here
	// the outcome comes about at once, and that wait is part of the cost of a resize.
	vacated := s.now + s.ResizeCost
	before := s.cluster.requestedByNode()
	for i, j := range jobs {
		trainers := plan.Outcome.Jobs[i].Trainers
		if len(trainers) != len(j.trainers) || len(plan.Jobs[i].Remove) > 0 {
			s.cluster.replaceTrainers(j.trainers, trainers)
			j.resize(s.now, s.ResizeCost, trainers)
		}
	}
	s.background.bindAsPlanned(plan.Outcome.PendingPods, vacated)
	s.cluster.delayFreedRoom(before, s.now, vacated)
}

// jobsToPlan leaves out the far end of a long queue, which would only slow the plan. Of
// the waiting jobs with one minimum, one cluster's worth can start and another can reserve
// room. Those behind them can have no effect.
func (s *simulation) jobsToPlan() []*job {
	const clustersWorth = 2
	var jobs []*job
	trainersAhead := map[int]int{}
	for _, j := range s.active {
		if j.waiting() {
			if trainersAhead[j.Min] > clustersWorth*s.cluster.maxTrainers {
				continue
			}
			trainersAhead[j.Min] += j.Min
		}
		jobs = append(jobs, j)
	}
	return jobs
}

func (s *simulation) snapshot(jobs []*job) *planner.Snapshot {
	snapshot := &planner.Snapshot{
		Resources: s.cluster.resources,
		Nodes:     s.cluster.nodes,
		Shapes:    []planner.Shape{s.cluster.shapeOf(s.Trainer)},
		Jobs:      make([]planner.Job, len(jobs)),
	}
	const trainerShape = 0
	for _, p := range s.background.waiting {
		pod := planner.Pod{Shape: len(snapshot.Shapes), Node: planner.Unplaced}
		snapshot.PendingPods = append(snapshot.PendingPods, planner.PendingPod{Pod: pod})
		snapshot.Shapes = append(snapshot.Shapes, s.cluster.shapeOf(p.Requests))
	}
	// shapeOf may have added pools.
	snapshot.Pools = s.cluster.pools

	overdueSeconds := patience.Overdue(patience.Default).Seconds()
	for i, j := range jobs {
		snapshot.Jobs[i] = planner.Job{
			Job:      j.describe(s.now, s.ResizeCost),
			Shape:    trainerShape,
			Trainers: j.trainers,
			// Without Ballast, nothing keeps later jobs from passing one that waits.
			Overdue: s.Policy != nil && j.waiting() && s.now-j.Submit >= overdueSeconds,
		}
	}
	return snapshot
}

func (s *simulation) policy() sharing.Policy {
	policy := s.Policy
	if policy == nil {
		// Every job has a fixed size, so any policy will do.
		policy = sharing.Fulfilment{}
	}
	if s.Period > 0 {
		return memoryless{policy}
	}
	return policy
}

// memoryless makes a policy share as if no job had trainers yet. It hides the present
// sizes, and gives each tie to the older job, where the planner would give it to the one
// that has the trainers.
type memoryless struct{ sharing.Policy }

// Bidder implements sharing.Policy.
func (m memoryless) Bidder(jobs []sharing.Job) sharing.Bidder {
	// tieBreak is enough to part equal gains, and too little to reorder different ones.
	const tieBreak = 1e-12
	jobs = slices.Clone(jobs)
	for i := range jobs {
		jobs[i].Current = 0
	}
	bidder := m.Policy.Bidder(jobs)
	return func(job, size, limit int) sharing.Bid {
		bid := bidder(job, size, limit)
		bid.Gain *= 1 - tieBreak*float64(job)
		return bid
	}
}
