package federation

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/ballast/ballast/internal/feature/federation/wire"
	v1 "github.com/ballast/ballast/pkg/apis/paddlepaddle/v1"
)

// maxTrainers bounds the addresses in a message and in a status.
const maxTrainers = 512

// pairName is the name under which two halves meet.
func pairName(job *v1.TrainingJob) string { return cmp.Or(job.Spec.Federation.Name, job.Name) }

func trainerCount(job *v1.TrainingJob) int32 { return job.Spec.WithDefaults().Replicas(v1.RoleTrainer) }

func admitted(job *v1.TrainingJob) bool {
	return meta.IsStatusConditionTrue(job.Status.Conditions, v1.ConditionAdmitted)
}

// choose returns, of the jobs that wait under one name, the one that belongs with a
// caller, or nil. That is the job which the caller has chosen, or else the oldest. A
// job that has chosen another partner is out of the caller's sight.
func choose(jobs []v1.TrainingJob, query *wire.Query) *v1.TrainingJob {
	var oldest *v1.TrainingJob
	for i := range jobs {
		job := &jobs[i]
		status := job.Status.Federation
		if status == nil || job.DeletionTimestamp != nil {
			continue
		}
		free := status.PartnerUID == "" && !job.Status.Phase.Finished()
		if !free && string(status.PartnerUID) != query.Uid {
			continue
		}
		if string(job.UID) == query.PartnerUid {
			return job
		}
		if oldest == nil || isOlder(job, oldest) {
			oldest = job
		}
	}
	return oldest
}

func isOlder(a, b *v1.TrainingJob) bool {
	return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.UID, b.UID)) < 0
}

// describe returns what a peer may know of a job. The job's messages stay here,
// since they quote its output.
func (p *peer) describe(job *v1.TrainingJob) *wire.Half {
	status := job.Status.Federation
	half := &wire.Half{
		Uid:        string(job.UID),
		PartnerUid: string(status.PartnerUID),
		Role:       string(job.Spec.Federation.Role),
		KnowsDone:  status.PartnerState == v1.HalfDone || status.PartnerState == v1.HalfSucceeded,
	}
	for index := range trainerCount(job) {
		half.Addresses = append(half.Addresses, p.trainerAddress(job, index))
	}
	state := v1.HalfWaiting
	failed := meta.FindStatusCondition(job.Status.Conditions, v1.ConditionFailed)
	switch {
	case job.Status.Phase == v1.PhaseSucceeded:
		state = v1.HalfSucceeded
	case job.Status.Phase.Finished() && failed != nil:
		state = v1.HalfFailed
		half.Reason = failed.Reason
	case status.Done:
		state = v1.HalfDone
	case admitted(job):
		state = v1.HalfReady
	}
	half.State = string(state)
	return half
}

// What an answer may hold.
var (
	uidPattern     = regexp.MustCompile(`^[-0-9a-zA-Z]{1,64}$`)
	reasonPattern  = regexp.MustCompile(`^[A-Za-z]{0,64}$`)
	roles          = []v1.FederationRole{v1.FederationLeader, v1.FederationFollower}
	reportedStates = []v1.HalfState{v1.HalfWaiting, v1.HalfReady, v1.HalfDone, v1.HalfSucceeded, v1.HalfFailed}
)

// checkHalf refuses an answer that is not fit for a status or a pod.
func checkHalf(half *wire.Half) error {
	switch {
	case !uidPattern.MatchString(half.Uid) || !reasonPattern.MatchString(half.Reason):
		return errors.New("its answer has a malformed UID or reason")
	case !slices.Contains(roles, v1.FederationRole(half.Role)) || !slices.Contains(reportedStates, v1.HalfState(half.State)):
		return errors.New("its answer has an unknown role or state")
	case len(half.Addresses) > maxTrainers:
		return fmt.Errorf("its answer has more than %d trainers", maxTrainers)
	case slices.ContainsFunc(half.Addresses, func(address string) bool { return !isAddress(address) }):
		return errors.New("its answer has a trainer's address that is not HOST:PORT")
	}
	return nil
}
