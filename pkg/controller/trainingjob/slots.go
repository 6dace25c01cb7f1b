package trainingjob

import (
	"slices"
	"time"

	"github.com/ballast/ballast/internal/job/podspec"
	v1 "github.com/ballast/ballast/pkg/apis/paddlepaddle/v1"
)

// killMargin is how long after the end of its grace period a pod is taken to be
// dead, even though its node has not said so.
const killMargin = 2 * time.Second

// fillSlots creates the pods that the job lacks.
func (p *pass) fillSlots() {
	if !p.admitted() {
		return
	}
	// Names resolve only for pods with an address, so pods go first.
	if slices.ContainsFunc(p.all, func(pod *pod) bool { return pod.Spec.NodeName != "" }) {
		p.service = p.builder.Service()
	}
	if p.waitsToRetry() || p.hold(onStart) != "" || p.successHeld != "" || p.refusal.pod && !p.due(p.refusal.retry) {
		return
	}

	// A slot is not filled while a retired pod may still run in it: two pods would
	// share a host name, and the job could pass its maximum.
	occupied, leaving := map[podspec.Slot]bool{}, map[v1.Role]int32{}
	for _, pod := range p.all {
		if p.isActive(pod) {
			occupied[pod.slot] = true
		} else if p.isRetired(pod) && p.mayRun(pod) {
			occupied[pod.slot] = true
			leaving[pod.slot.Role]++
		}
	}
	for _, role := range v1.Roles() {
		want, limit := p.spec.Replicas(role), p.spec.Replicas(role)
		if role == v1.RoleTrainer {
			want, limit = p.status.Trainers.Granted, p.sizes[len(p.sizes)-1]
		}
		// Pods that find their peers by themselves must not find the old ones.
		if !p.spec.FaultTolerant && len(leaving) > 0 {
			return
		}
		missing := min(want, limit-leaving[role]) - int32(len(p.active(role))) - p.successes(role)
		for index := int32(0); index < limit && missing > 0; index++ {
			if slot := (podspec.Slot{Role: role, Index: index}); !occupied[slot] && !p.hasSucceeded(slot) {
				p.fill(slot)
				missing--
			}
		}
	}
}

func (p *pass) fill(slot podspec.Slot) {
	for p.taken.Has(podspec.PodName(p.job.Name, slot, p.attempt(slot))) {
		p.setAttempt(slot, p.attempt(slot)+1)
	}
	pod := p.builder.Pod(slot, p.attempt(slot))
	if slot.Role == v1.RoleTrainer && p.grant != nil {
		podspec.RequireNodes(pod, p.grant.Placement)
	}
	for _, advice := range p.advice {
		if advice.ShapePod != nil {
			advice.ShapePod(pod)
		}
	}
	p.create = append(p.create, pod)
}

// mayRun reports whether a pod's main container may be running, or about to.
func (p *pass) mayRun(pod *pod) bool {
	switch {
	case pod.ended():
		return false
	case pod.DeletionTimestamp == nil:
		return true
	}
	return pod.Spec.NodeName != "" && !p.due(pod.DeletionTimestamp.Add(killMargin))
}
