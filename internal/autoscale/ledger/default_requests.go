package ledger

import corev1 "k8s.io/api/core/v1"

// DefaultRequestsToLimits lets each container's limits stand in for the requests
// that it lacks, as the API server will when the pod is created.
func DefaultRequestsToLimits(pod *corev1.Pod) {
	for _, containers := range [][]corev1.Container{pod.Spec.InitContainers, pod.Spec.Containers} {
		for i := range containers {
			resources := &containers[i].Resources
			fill(&resources.Requests, resources.Limits)
		}
	}
}
