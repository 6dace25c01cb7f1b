package planner

import (
	"iter"
	"slices"
)

// reservations keep later jobs from starting in the way of a job that is overdue.
//
// Nobody knows when a job will end. So an overdue job reserves the nodes that it would
// get once the jobs ahead of it have ended, and later jobs may use only what that leaves.
// Surplus trainers may use all of it, since they give way.
type reservations struct {
	// firstHolder is the first job that reserved nodes, or nil. The jobs after it in the
	// order of priority and age are the later jobs.
	firstHolder *jobState
	// afterAllJobs is the room that would be free once all jobs have ended, less what
	// is reserved.
	afterAllJobs *room
	// afterEarlierJobs is afterAllJobs less the minimums of the later jobs, which may
	// well outlast the earlier ones.
	afterEarlierJobs *room
	// nodes are those on which something is reserved.
	nodes map[int]bool
	// quotaHolders holds, by quota, the first overdue job that waits for it.
	quotaHolders map[int]int
}

// reserveNodes reserves room for an overdue job's minimum. It does nothing for a job that
// would not fit even if all others ended: keeping room for it would only starve the rest.
func (r *round) reserveNodes(job *jobState, missing []minimumPod) {
	reserved := &r.reservations
	if reserved.afterAllJobs == nil {
		reserved.afterAllJobs = r.roomWithoutJobs()
	}
	nodes := r.findNodesForAll(reserved.afterAllJobs, missing)
	if nodes == nil {
		return
	}
	if reserved.firstHolder == nil {
		reserved.firstHolder = job
		reserved.afterEarlierJobs = r.lessLaterMinimums(reserved.afterAllJobs, job)
		reserved.nodes = map[int]bool{}
	}
	// Nodes for which the job need not wait for later jobs are better, if there are enough.
	if sooner := r.findNodesForAll(reserved.afterEarlierJobs, missing); sooner != nil {
		nodes = sooner
	}
	for i, node := range nodes {
		shape := &r.snapshot.Shapes[missing[i].shape]
		reserved.afterAllJobs.take(node, shape)
		reserved.afterEarlierJobs.take(node, shape)
		reserved.nodes[node] = true
	}
}

func (r *round) roomWithoutJobs() *room {
	result := r.room.clone()
	for i := range r.jobs {
		job := &r.jobs[i]
		for node, shape := range r.placedPods(job, job.staying) {
			result.giveBack(node, shape)
		}
	}
	return result
}

// lessLaterMinimums returns a copy of a room from which the minimums of a job, and of
// all jobs after it, are taken.
func (r *round) lessLaterMinimums(from *room, first *jobState) *room {
	result := from.clone()
	for _, i := range r.jobOrder[slices.Index(r.jobOrder, first.index):] {
		job := &r.jobs[i]
		for node, shape := range r.placedPods(job, min(job.Min, job.staying)) {
			result.take(node, shape)
		}
	}
	return result
}

// placedPods yields the node and shape of so many of a job's existing trainers, and of
// all its other pods that hold room in step 1.
func (r *round) placedPods(job *jobState, existingTrainers int) iter.Seq2[int, *Shape] {
	return func(yield func(int, *Shape) bool) {
		for _, trainer := range job.existing[:existingTrainers] {
			if !yield(trainer.Node, job.trainerShape) {
				return
			}
		}
		for _, pod := range job.Others {
			if pod.Node != Unplaced && !yield(pod.Node, &r.snapshot.Shapes[pod.Shape]) {
				return
			}
		}
		for _, m := range job.minimum {
			if m.pod.placed() && !yield(m.pod.node, m.pod.shape) {
				return
			}
		}
	}
}

// findNodesForAll returns a node for each pod, or nil if they do not all fit the room
// together. It leaves the room as it was.
func (r *round) findNodesForAll(in *room, pods []minimumPod) []int {
	var nodes []int
	for _, m := range pods {
		shape := &r.snapshot.Shapes[m.shape]
		node := in.findInPool(shape, nil)
		if node == Unplaced {
			break
		}
		in.take(node, shape)
		nodes = append(nodes, node)
	}
	for i, node := range nodes {
		in.giveBack(node, &r.snapshot.Shapes[pods[i].shape])
	}
	if len(nodes) < len(pods) {
		return nil
	}
	return nodes
}

// nodesOpenTo accepts the nodes on which a later job's pod is in no reservation's way.
func (rs *reservations) nodesOpenTo(shape *Shape) nodeFilter {
	return func(node int) bool { return !rs.nodes[node] || rs.afterEarlierJobs.fits(node, shape) }
}

// addLaterPod counts a pod of the minimum of a job that starts after the first holder.
func (rs *reservations) addLaterPod(pod *newPod) {
	if rs.firstHolder != nil {
		rs.afterEarlierJobs.take(pod.node, pod.shape)
	}
}

// removeLaterPod undoes addLaterPod.
func (rs *reservations) removeLaterPod(pod *newPod) {
	if rs.firstHolder != nil {
		rs.afterEarlierJobs.giveBack(pod.node, pod.shape)
	}
}

// reserveQuota keeps a quota from later jobs, unless the overdue job would pass it even
// if all other jobs ended.
func (r *round) reserveQuota(job *jobState, missing []minimumPod, quota int) {
	reserved := &r.reservations
	if _, taken := reserved.quotaHolders[quota]; taken {
		return
	}
	left := r.snapshot.Quotas[quota].Hard - r.quotaUsed[quota]
	for i := range r.jobs {
		other := &r.jobs[i]
		for _, shape := range r.placedPods(other, other.staying) {
			left += shape.chargeTo(quota)
		}
	}
	for _, m := range missing {
		left -= r.snapshot.Shapes[m.shape].chargeTo(quota)
	}
	if left < 0 {
		return
	}
	if reserved.quotaHolders == nil {
		reserved.quotaHolders = map[int]int{}
	}
	reserved.quotaHolders[quota] = job.index
}

// quotaReservedAgainst returns a job that has reserved a quota which these pods need.
func (r *round) quotaReservedAgainst(missing []minimumPod) (holder int, reserved bool) {
	for _, m := range missing {
		for _, charge := range r.snapshot.Shapes[m.shape].Charges {
			if job, ok := r.reservations.quotaHolders[charge.Of]; ok {
				return job, true
			}
		}
	}
	return 0, false
}
