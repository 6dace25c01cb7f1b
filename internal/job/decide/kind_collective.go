package decide

import (
	"slices"
	"time"

	v1 "github.com/ballast/ballast/pkg/apis/paddlepaddle/v1"
)

// collective is the kind of a job whose trainers train in lockstep, as the members of
// a generation. Their agents outlive the workers, and start new ones for each generation.
// Its two larger policies are in kind_collective_agents.go and kind_collective_regroup.go.
type collective struct{}

func (collective) traits() traits { return traits{hasAgent: true, hasGenerations: true} }

func (collective) trains(j *job, trainer *pod) bool { return isMember(&j.status, trainer) }

func (collective) attendance(j *job) attendance {
	trainers := splitTrainers(j)
	lagging := slices.ContainsFunc(trainers.members, func(member *pod) bool {
		if report := member.contact.Report; report != nil {
			return report.Generation != generationNumber(&j.status)
		}
		// A new leader has yet to hear from the agent, and believes the stored phase.
		return j.stored.Status.Phase != v1.PhaseRunning
	})
	return attendance{
		training: int32(len(trainers.members)),
		present:  int32(len(membersOf(&j.status))),
		inStep:   !trainers.memberLost && !lagging,
	}
}

// isDone goes by the members, since trainers that had not joined have nothing left to do.
func (collective) isDone(j *job) bool {
	members := membersOf(&j.status)
	if len(members) == 0 {
		return trainersAreDone(j)
	}
	if j.spec.SuccessPolicy == v1.SuccessLeader {
		members = members[:1]
	}
	return !slices.ContainsFunc(members, func(member v1.Member) bool { return !memberSucceeded(j, member) })
}

// sizeWhileFinishing allows no resize, since ranks can only finish together.
func (collective) sizeWhileFinishing(j *job, _ int32) (int32, bool) {
	return j.status.Trainers.Granted, true
}

func (collective) reachOfFailure(j *job, failed *pod, now time.Time) reach {
	switch {
	case isMember(&j.status, failed):
		return wholeJob
	case waitsToRetry(&j.status, now):
		return alreadyCounted
	case len(membersOf(&j.status)) > 0:
		return growthOnly
	}
	return wholeJob
}

func (collective) takesPeersAlong(*job, *pod) bool { return false }

// restartAfter keeps each pod whose agent lives, since that restarts its workers in place.
func (collective) restartAfter(j *job, c crash) []change {
	var changes []change
	if isMember(&j.status, c.pod) {
		changes = formGeneration(j, nil, "training waits for a retry after the failure of "+c.pod.Name)
	}
	if c.pod.ended() {
		changes = append(changes, retire{pod: c.pod, why: "it crashed"})
	}
	return changes
}
