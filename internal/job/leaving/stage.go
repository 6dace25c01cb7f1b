package leaving

import (
	corev1 "k8s.io/api/core/v1"

	v1 "github.com/ballast/ballast/pkg/apis/paddlepaddle/v1"
)

// Runs reports whether a job's pod has reached the stage Running: its main container
// runs, on a node that is not known to be lost.
func Runs(pod *corev1.Pod) bool { return MainContainerRuns(pod) && !OnLostNode(pod) }

// MainContainerRuns goes by the pod's status, which stays as it was when a node is lost.
func MainContainerRuns(pod *corev1.Pod) bool {
	if pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed {
		return false
	}
	for _, status := range pod.Status.ContainerStatuses {
		if status.Name == pod.Labels[v1.LabelRole] {
			return status.State.Running != nil
		}
	}
	return pod.Status.Phase == corev1.PodRunning
}

// OnLostNode reports whether the node controller has marked a running pod as not ready,
// because its node fell silent. A kubelet marks a pod so only along with a reason in
// the pod's containers or readiness gates, and the node controller gives none.
func OnLostNode(pod *corev1.Pod) bool {
	var unready, containersReady bool
	for _, condition := range pod.Status.Conditions {
		switch condition.Type {
		case corev1.PodReady:
			unready = condition.Status == corev1.ConditionFalse
		case corev1.ContainersReady:
			containersReady = condition.Status == corev1.ConditionTrue
		}
	}
	return unready && containersReady && len(pod.Spec.ReadinessGates) == 0 && MainContainerRuns(pod)
}
