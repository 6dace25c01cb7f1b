package trainingjob

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/ballast/ballast/internal/job/podspec"
	v1 "github.com/ballast/ballast/pkg/apis/paddlepaddle/v1"
)

// pod is one attempt in a slot. The status puts it in one of three states:
//
//   - retired: its slot has moved on to a later attempt, so nothing it does counts;
//   - succeeded: it is its slot's attempt, and the slot has succeeded;
//   - active: otherwise.
//
// A pod leaves the active state in the same status write that counts its outcome,
// which is why an outcome counts exactly once.
type pod struct {
	*corev1.Pod
	slot    podspec.Slot
	attempt int32
}

// identify reads a pod's labels. Ok is false if they have been tampered with.
func identify(object *corev1.Pod) (_ *pod, ok bool) {
	slot, attempt, ok := podspec.Identify(object)
	return &pod{object, slot, attempt}, ok
}

func (p *pass) indexPods() {
	for _, object := range p.pods {
		pod, ok := identify(object)
		if !ok {
			p.release = append(p.release, object)
			continue
		}
		p.all = append(p.all, pod)
		// Only a status that was lost, or restored from a backup, is behind its pods.
		if pod.attempt > p.attempt(pod.slot) {
			p.setAttempt(pod.slot, pod.attempt)
		}
	}
	slices.SortFunc(p.all, func(a, b *pod) int {
		return cmp.Or(cmp.Compare(a.slot.Role, b.slot.Role), cmp.Compare(a.slot.Index, b.slot.Index), cmp.Compare(a.attempt, b.attempt))
	})
}

func (p *pass) attempt(slot podspec.Slot) int32 { return p.status.Attempts[slot.String()] }

func (p *pass) setAttempt(slot podspec.Slot, attempt int32) {
	if p.status.Attempts == nil {
		p.status.Attempts = map[string]int32{}
	}
	p.status.Attempts[slot.String()] = attempt
}

func (p *pass) isRetired(pod *pod) bool { return pod.attempt < p.attempt(pod.slot) }

func (p *pass) isActive(pod *pod) bool { return !p.isRetired(pod) && !p.hasSucceeded(pod.slot) }

// active returns the active pods of some roles, or of all.
func (p *pass) active(roles ...v1.Role) []*pod {
	return slices.DeleteFunc(slices.Clone(p.all), func(pod *pod) bool {
		return !p.isActive(pod) || len(roles) > 0 && !slices.Contains(roles, pod.slot.Role)
	})
}

func (p *pass) retire(pods ...*pod) {
	for _, pod := range pods {
		p.setAttempt(pod.slot, max(p.attempt(pod.slot), pod.attempt+1))
	}
}

// main returns the status of the container that decides the pod's outcome.
func (p *pod) main() corev1.ContainerStatus {
	for _, status := range p.Status.ContainerStatuses {
		if status.Name == string(p.slot.Role) {
			return status
		}
	}
	return corev1.ContainerStatus{}
}

// trains reports whether the pod's role is one whose progress is the job's.
func (p *pod) trains() bool { return p.slot.Role == v1.RoleTrainer || p.slot.Role == v1.RoleMaster }

// terminal reports whether the pod holds no room any more.
func (p *pod) terminal() bool {
	return p.Status.Phase == corev1.PodSucceeded || p.Status.Phase == corev1.PodFailed
}

// running reports whether the main container runs.
func (p *pod) running() bool {
	if main := p.main(); main.Name != "" {
		return main.State.Running != nil && !p.terminal()
	}
	return p.Status.Phase == corev1.PodRunning
}

// ended reports whether the main container has ended and will not be restarted.
func (p *pod) ended() bool {
	exit := p.main().State.Terminated
	return p.terminal() || exit != nil && (exit.ExitCode == 0 || p.Spec.RestartPolicy == corev1.RestartPolicyNever)
}

// condition returns one of the pod's conditions if it has the given status.
func (p *pod) condition(kind corev1.PodConditionType, status corev1.ConditionStatus) *corev1.PodCondition {
	for i, condition := range p.Status.Conditions {
		if condition.Type == kind && condition.Status == status {
			return &p.Status.Conditions[i]
		}
	}
	return nil
}

func (p *pod) containerStatuses() []corev1.ContainerStatus {
	return slices.Concat(p.Status.InitContainerStatuses, p.Status.ContainerStatuses)
}
