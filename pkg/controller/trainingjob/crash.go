package trainingjob

import (
	"cmp"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/ballast/ballast/internal/agent/protocol"
	"github.com/ballast/ballast/internal/job/podspec"
	v1 "github.com/ballast/ballast/pkg/apis/paddlepaddle/v1"
)

// settleTime is how long a kubelet may take to say that it evicted a pod, which it
// does only after the pod's containers have stopped.
const settleTime = 3 * time.Second

// crash is a failure that has not been counted yet.
type crash struct {
	pod      *pod
	at       time.Time
	exitCode int32
	reason   string
	output   string
}

func crashOf(pod *pod) crash {
	exit := pod.main().State.Terminated
	for _, status := range pod.Status.InitContainerStatuses {
		if init := status.State.Terminated; exit == nil && init != nil && init.ExitCode != 0 {
			exit = init
		}
	}
	exit = cmp.Or(exit, pod.storeExit(), &corev1.ContainerStateTerminated{})
	return crash{
		pod:      pod,
		at:       exit.FinishedAt.Time,
		exitCode: exit.ExitCode,
		reason:   cmp.Or(pod.Status.Reason, exit.Reason, "Error"),
		output:   protocol.Tail(cmp.Or(pod.Status.Message, exit.Message)),
	}
}

// settled reports whether a crash can be counted, or may yet turn out to follow
// from an eviction: of its own pod, or of a peer that it cannot do without.
func (p *pass) settled(c crash) bool {
	signalled := !c.pod.terminal() && c.reason != "OOMKilled" && (c.exitCode == exitKilled || c.exitCode == exitTerminated)
	if !signalled && c.pod.storeExit() == nil && (p.spec.FaultTolerant || len(p.active()) == 1) {
		return true
	}
	// A node whose clock is ahead must not delay the count.
	return c.at.After(p.now.Add(settleTime)) || p.due(c.at.Add(settleTime))
}

// storeExit returns the exit of the etcd beside a master, which is no mere sidecar.
func (p *pod) storeExit() *corev1.ContainerStateTerminated {
	for _, status := range p.Status.ContainerStatuses {
		if p.slot.Role == v1.RoleMaster && status.Name == podspec.EtcdContainer {
			return status.State.Terminated
		}
	}
	return nil
}

// onLostNode tells the node controller's mark from a kubelet's, which gives a reason
// in the pod's containers or readiness gates.
func (p *pod) onLostNode() bool {
	return p.running() && len(p.Spec.ReadinessGates) == 0 &&
		p.condition(corev1.PodReady, corev1.ConditionFalse) != nil && p.condition(corev1.ContainersReady, corev1.ConditionTrue) != nil
}
