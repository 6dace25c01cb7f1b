package autoscaler

import (
	"fmt"

	"github.com/ballast/ballast/internal/autoscale/planner"
)

// explanation is a grant's reason and message. A message holds no figure that
// other pods can change, since every change is a write to the job.
type explanation struct {
	reason, message string
	// byLimit says that it tells the planner's limit.
	byLimit bool
}

func because(reason, format string, args ...any) explanation {
	return explanation{reason: reason, message: fmt.Sprintf(format, args...)}
}

const (
	reasonDryRun = "DryRun"
	reasonQuota  = "QuotaExceeded"
)

var (
	atMaximum  = because("AtMaximum", "The job has its maximum of trainers; raise trainer.max-instance to let it grow.")
	fixedSize  = because("FixedSize", "The job has one size; an elastic job with a higher trainer.max-instance could grow.")
	intolerant = because("NotFaultTolerant", "The job runs at its minimum, because it needs fault_tolerant to be elastic.")
	finishing  = because("Finishing", "A trainer has succeeded, so the job keeps its size until it ends.")
	noGain     = because("NoGain", "More trainers would not speed the job up by enough to pay for a resize.")
	idle       = because("TrainersIdle", "The trainers use under a tenth of the CPU that they request; the job can grow once they are busy.")
	noNodes    = because("NoMatchingNodes", "No ready, schedulable node can run one of the job's pods; check its requests, node selector, affinity and tolerations.")
	noRoom     = because("NoRoom", "No node that the job can use has room for more trainers; it grows when other pods leave or a node is added.")
	waiting    = because("WaitingForRoom", "The job's whole minimum does not fit on the nodes that it can use; it runs when other pods leave or a node is added.")
	reclaiming = because("Reclaiming", "The job gets more room once the pods that are leaving it have gone.")
	notPlaced  = because("Unschedulable", "More trainers seemed to fit but were not scheduled, as can happen with pod anti-affinity, resource claims or volumes; the job tries again later, or when a node is added.")
	rolledBack = because("StartRolledBack", "The job's minimum seemed to fit but was not all scheduled, as can happen with pod anti-affinity, resource claims or volumes; the job tries again later, or when a node is added.")
	notCreated = because("PodsNotCreated", "The job's pods have not been created, so no room is kept for it until they are; its events say why.")
)

func refused(err error) explanation {
	return because("PriorityClassMissing", "The job's pods cannot be created, because %v.", err)
}

// explain answers why a job of that size is not running, or not bigger.
func (p *pass) explain(j *job, s *planner.Snapshot, index, size int, d, wanted *planner.Decision) explanation {
	described := &s.Jobs[index]
	switch {
	case p.options.DryRun && size > 0 && wanted.Desired != size && wanted.Desired > 0:
		return because(reasonDryRun, "Without the operator's -autoscaler-dry-run the job would be resized from %d to %d trainers.", size, wanted.Desired)
	case d.Desired > d.Trainers:
		return reclaiming
	case size > 0:
		d = wanted
	}
	var why explanation
	switch limit := d.Limit; limit.Kind {
	case planner.AtMaximum:
		return atFullSize(j)
	case planner.AtCeiling:
		if j.attempt.until.IsZero() {
			return idle
		}
		return notPlaced
	case planner.NoNodes:
		return noNodes
	case planner.OverQuota:
		q, outcome := s.Quotas[limit.Of], "more trainers; the job grows"
		if size == 0 {
			outcome = "the job's minimum; it starts"
		}
		return because(reasonQuota, "ResourceQuota %s leaves too little %s for %s when the quota is raised or other pods leave.", q.Name, q.Resource, outcome)
	case planner.NoGain:
		why = noGain
	case planner.AtTarget:
		why = p.atTarget(s.Resources[limit.Of])
	case planner.Behind:
		head := &s.Jobs[limit.Of]
		ahead := "a job in another namespace"
		if head.Namespace == described.Namespace {
			ahead = "job " + head.Name
		}
		why = because("Queued", "The free room is kept for %s, which is ahead in the queue; this job starts after it.", ahead)
	case planner.NoRoom:
		if why = noRoom; d.Desired == 0 || size == described.Min && described.Current > 0 && !j.roster.whole(described.Min) {
			why = waiting
		}
	}
	why.byLimit = true
	return why
}

// atTarget is worded once a pass, since it is the reason of most jobs in a busy cluster.
func (p *pass) atTarget(r planner.Resource) explanation {
	why, worded := p.worded[r]
	if !worded {
		why = because("AtTarget", "More trainers would take the load of %s past its target of %v; the job grows when other pods leave or the target is raised.", r.Name, r.Target)
		p.worded[r] = why
	}
	return why
}

func atFullSize(j *job) explanation {
	trainer := &j.object.Spec.Trainer
	switch {
	case j.needs.sizes.Min < j.needs.sizes.Max:
		return atMaximum
	case trainer.MaxInstance > max(trainer.MinInstance, 1) && !j.object.Spec.FaultTolerant && !j.object.Spec.HasAgent():
		return intolerant
	}
	return fixedSize
}
