package trainingjob

import (
	"slices"

	"github.com/ballast/ballast/internal/job/podspec"
	v1 "github.com/ballast/ballast/pkg/apis/paddlepaddle/v1"
)

// checkSuccess applies successPolicy.
func (p *pass) checkSuccess() {
	if len(p.status.Succeeded) == 0 {
		return
	}
	members := p.members()
	var done bool
	switch leader := p.spec.SuccessPolicy == v1.SuccessLeader; {
	case leader && len(members) > 0:
		done = p.memberSucceeded(members[0])
	case leader && p.spec.Framework.Type == v1.TypePS && p.spec.Master != nil:
		done = p.hasSucceeded(podspec.Slot{Role: v1.RoleMaster})
	case leader && p.hasSucceeded(podspec.Slot{Role: v1.RoleTrainer}):
		done = true
	case len(members) > 0:
		// Trainers that had not joined yet have nothing left to do.
		done = !slices.ContainsFunc(members, func(m v1.Member) bool { return !p.memberSucceeded(m) })
	default:
		done = p.successes(v1.RoleTrainer) >= max(p.status.Trainers.Granted, p.sizes[0]) && len(p.active(v1.RoleTrainer)) == 0
	}
	if !done {
		return
	}
	if p.successHeld = p.hold(onSuccess); p.successHeld == "" {
		p.finish(v1.PhaseSucceeded, v1.ConditionSucceeded, "Completed", "The job has succeeded.")
	}
}

// The list of successes is sorted, since a job may have thousands.
func (p *pass) hasSucceeded(slot podspec.Slot) bool {
	if len(p.status.Succeeded) == 0 {
		return false
	}
	_, found := slices.BinarySearch(p.status.Succeeded, slot.String())
	return found
}

func (p *pass) markSucceeded(slot podspec.Slot) {
	at, _ := slices.BinarySearch(p.status.Succeeded, slot.String())
	p.status.Succeeded = slices.Insert(p.status.Succeeded, at, slot.String())
}

func (p *pass) successes(role v1.Role) (count int32) {
	for _, slot := range p.status.Succeeded {
		if podspec.ParseSlot(slot).Role == role {
			count++
		}
	}
	return count
}

// forgetSuccesses runs roles again, for the sake of peers that need them.
func (p *pass) forgetSuccesses(roles ...v1.Role) {
	p.status.Succeeded = slices.DeleteFunc(p.status.Succeeded, func(text string) bool {
		slot := podspec.ParseSlot(text)
		if !slices.Contains(roles, slot.Role) {
			return false
		}
		p.setAttempt(slot, p.attempt(slot)+1)
		return true
	})
}

// memberSucceeded goes by the pod's name, since the pod itself may be gone.
func (p *pass) memberSucceeded(member v1.Member) bool {
	slot, attempt, ok := podspec.ParsePodName(p.job.Name, member.Pod)
	return ok && attempt == p.attempt(slot) && p.hasSucceeded(slot)
}
