// Package podstatus holds the kubelet's rules for statuses, which both kinds of
// node follow.
package podstatus

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
)

// Report is what a node knows about a pod.
type Report struct {
	HostIP, PodIP string
	Containers    []*Container
	// Finished means that nothing runs and nothing will start again.
	Finished bool
}

// Terminal tells whether a pod has succeeded or failed.
func Terminal(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

// Ready tells whether a pod's Ready condition is true.
func Ready(pod *corev1.Pod) bool { return holds(&pod.Status, corev1.PodReady) }

// Apply returns pod with the report in its status, or nil if that changes
// nothing. Conditions that others own are kept.
func (r Report) Apply(pod *corev1.Pod) *corev1.Pod {
	updated := *pod
	updated.Status = *pod.Status.DeepCopy()
	s := &updated.Status
	s.HostIP, s.HostIPs = r.HostIP, []corev1.HostIP{{IP: r.HostIP}}
	s.PodIP, s.PodIPs = r.PodIP, []corev1.PodIP{{IP: r.PodIP}}
	if s.StartTime == nil {
		s.StartTime = new(now())
	}
	s.InitContainerStatuses, s.ContainerStatuses = nil, nil
	initialized, started, ready, succeeded := true, true, true, true
	for _, c := range r.Containers {
		ready = ready && c.Status.Ready
		if c.Role != Main {
			s.InitContainerStatuses = append(s.InitContainerStatuses, *c.Status.DeepCopy())
			initialized = initialized && c.Passed()
			continue
		}
		s.ContainerStatuses = append(s.ContainerStatuses, *c.Status.DeepCopy())
		started = started && (c.Status.State.Waiting == nil || c.Status.LastTerminationState.Terminated != nil)
		succeeded = succeeded && c.succeeded()
	}
	unready := "ContainersNotReady"
	switch {
	case r.Finished && succeeded:
		s.Phase, unready = corev1.PodSucceeded, "PodCompleted"
	case r.Finished:
		s.Phase, unready = corev1.PodFailed, "PodFailed"
	case started:
		s.Phase = corev1.PodRunning
	default:
		s.Phase = corev1.PodPending
	}
	initialized = initialized || s.Phase == corev1.PodRunning || s.Phase == corev1.PodSucceeded || holds(s, corev1.PodInitialized)
	set(s, corev1.PodReadyToStartContainers, !r.Finished, "")
	set(s, corev1.PodInitialized, initialized, "ContainersNotInitialized")
	set(s, corev1.ContainersReady, ready, unready)
	for _, gate := range pod.Spec.ReadinessGates {
		if ready && !holds(s, gate.ConditionType) {
			ready, unready = false, "ReadinessGatesNotReady"
		}
	}
	set(s, corev1.PodReady, ready, unready)
	set(s, corev1.PodScheduled, true, "")
	if equality.Semantic.DeepEqual(s, &pod.Status) {
		return nil
	}
	return &updated
}

func holds(s *corev1.PodStatus, kind corev1.PodConditionType) bool {
	return slices.ContainsFunc(s.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == kind && c.Status == corev1.ConditionTrue
	})
}

func set(s *corev1.PodStatus, kind corev1.PodConditionType, value bool, whyNot string) {
	next := corev1.PodCondition{Type: kind, Status: corev1.ConditionTrue, LastTransitionTime: now()}
	if !value {
		next.Status, next.Reason = corev1.ConditionFalse, whyNot
	}
	i := slices.IndexFunc(s.Conditions, func(c corev1.PodCondition) bool { return c.Type == kind })
	switch {
	case i < 0:
		s.Conditions = append(s.Conditions, next)
	case s.Conditions[i].Status != next.Status:
		s.Conditions[i] = next
	default:
		s.Conditions[i].Reason = next.Reason
	}
}

// ConfirmDeletion tells the API server that a terminating pod has stopped. The
// pod then stays only for its finalizers.
func ConfirmDeletion(ctx context.Context, client kubernetes.Interface, pod *corev1.Pod) error {
	if grace := pod.DeletionGracePeriodSeconds; grace == nil || *grace == 0 {
		return nil
	}
	err := client.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, metav1.DeleteOptions{
		GracePeriodSeconds: new(int64(0)),
		Preconditions:      metav1.NewUIDPreconditions(string(pod.UID)),
	})
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
