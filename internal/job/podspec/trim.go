package podspec

import corev1 "k8s.io/api/core/v1"

// Trim is the transform of the cache of jobs' pods. It drops the bulky parts that
// nothing reads back, and of the containers keeps only the agent's configuration.
func Trim(object any) (any, error) {
	pod, ok := object.(*corev1.Pod)
	if !ok {
		return object, nil
	}
	var containers []corev1.Container
	if config := agentVariable(pod); config != nil {
		containers = []corev1.Container{{Name: MainContainer(pod).Name, Env: []corev1.EnvVar{*config}}}
	}
	pod.ManagedFields = nil
	pod.Spec.Containers = containers
	pod.Spec.InitContainers = nil
	pod.Spec.Volumes = nil
	pod.Spec.Affinity = nil
	pod.Spec.NodeSelector = nil
	pod.Spec.Tolerations = nil
	pod.Spec.SecurityContext = nil
	trimStatuses(pod.Status.InitContainerStatuses)
	trimStatuses(pod.Status.ContainerStatuses)
	return pod, nil
}

func trimStatuses(statuses []corev1.ContainerStatus) {
	for i := range statuses {
		status := &statuses[i]
		status.Resources = nil
		status.AllocatedResources = nil
		status.VolumeMounts = nil
		status.User = nil
		status.ImageID = ""
		status.ContainerID = ""
	}
}
