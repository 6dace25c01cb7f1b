package trainingjob

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/ballast/ballast/internal/job/podspec"
	v1 "github.com/ballast/ballast/pkg/apis/paddlepaddle/v1"
)

type outcome int

const (
	undecided outcome = iota
	succeeded
	// disrupted: the cluster took the pod away.
	disrupted
	// rejected: the pod's node refused to run it.
	rejected
	crashed
)

// The exit codes of a process that SIGKILL or SIGTERM ended.
const exitKilled, exitTerminated = 137, 143

// lostTrack holds the reasons that the kubelet and containerd give for a container
// whose end they did not see, as after a reboot. Its exit code is made up.
var lostTrack = []string{"ContainerStatusUnknown", "Unknown"}

// outcomeOf tells a pod's own result from what the cluster did to it.
func (p *pass) outcomeOf(pod *pod) outcome {
	deleted := pod.DeletionTimestamp != nil
	if !pod.ended() {
		if deleted {
			return disrupted
		}
		if pod.storeExit() != nil && pod.condition(corev1.DisruptionTarget, corev1.ConditionTrue) == nil {
			return crashed
		}
		return undecided
	}

	exit := pod.main().State.Terminated
	stopped := p.toldToStop.Has(pod.UID)
	if target := pod.condition(corev1.DisruptionTarget, corev1.ConditionTrue); target != nil {
		// A drain also evicts pods that had already ended.
		stopped = stopped || exit == nil || exit.FinishedAt.IsZero() || !exit.FinishedAt.Before(&target.LastTransitionTime) || target.Reason == corev1.PodReasonTerminationByKubelet
	}
	success := exit != nil && exit.ExitCode == 0 || exit == nil && pod.Status.Phase == corev1.PodSucceeded
	switch reason := pod.Status.Reason; {
	case success && (p.spec.HasAgent() || !stopped && reason == ""):
		// A script may answer SIGTERM with exit code 0. The agent never does.
		return succeeded
	case stopped:
		return disrupted
	case reason == "DeadlineExceeded":
		return crashed
	case reason == "Evicted":
		// The kubelet also evicts a pod that passes its own storage limit.
		if strings.Contains(pod.Status.Message, "exceed") && strings.Contains(pod.Status.Message, "limit") {
			return crashed
		}
		return disrupted
	case reason != "" && exit == nil && pod.Status.PodIP == "":
		return rejected
	case reason != "":
		return disrupted
	case slices.Contains(lostTrack, crashOf(pod).reason):
		return disrupted
	case deleted && (exit == nil || exit.Reason != "OOMKilled" && (exit.ExitCode == exitKilled || exit.ExitCode == exitTerminated)):
		return disrupted
	}
	return crashed
}

// countOutcomes moves each active pod that has an outcome out of the active state.
func (p *pass) countOutcomes() {
	var crashes []crash
	var lost []*pod
	for _, pod := range p.active() {
		switch p.outcomeOf(pod) {
		case succeeded:
			p.markSucceeded(pod.slot)
		case rejected:
			// The scheduler may well choose the same node again.
			p.delayRetry(p.options.RetryDelay)
			lost = append(lost, pod)
		case disrupted:
			lost = append(lost, pod)
		case crashed:
			if crash := crashOf(pod); p.settled(crash) {
				crashes = append(crashes, crash)
			} else {
				p.unsettled = true
			}
		case undecided:
			// Such a pod would refuse every generation.
			if p.collective() && !p.isMember(pod) && podspec.AgentKey(pod.Pod) != p.options.Pods.PublicKey {
				lost = append(lost, pod)
			}
		}
	}
	// A success makes what became of the other pods no matter.
	if p.checkSuccess(); p.finished() {
		return
	}
	if len(crashes) > 0 && !p.spec.FaultTolerant {
		lost = append(lost, slices.DeleteFunc(p.active(), func(pod *pod) bool { return !pod.onLostNode() })...)
	}
	for _, pod := range lost {
		p.lose(pod)
	}
	slices.SortStableFunc(crashes, func(a, b crash) int { return a.at.Compare(b.at) })
	for _, crash := range crashes {
		// A crash that follows from the loss of a peer was retired with it.
		if p.isActive(crash.pod) && !p.finished() {
			p.countCrash(crash)
		}
	}
}

// lose retires a pod, and with it those that cannot go on without it.
func (p *pass) lose(lost *pod) {
	p.retire(lost)
	role := lost.slot.Role
	// Old images read the master's address once, and TensorFlow's chief its cluster.
	// But a success stands, and its work is in the pservers that run now.
	alone := role == v1.RoleTrainer && p.successes(v1.RoleTrainer) > 0
	if alone || role == v1.RoleEvaluator || p.spec.FaultTolerant && role != v1.RoleMaster || !lost.started() {
		return
	}
	p.retire(p.active()...)
	p.forgetSuccesses(v1.RoleMaster, v1.RolePserver)
}

// started reports whether peers can have seen the pod.
func (p *pod) started() bool {
	return p.Status.PodIP != "" || p.Status.Phase == corev1.PodRunning || p.main().State.Terminated != nil
}
