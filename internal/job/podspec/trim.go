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
	spec := &pod.Spec
	spec.Containers, spec.InitContainers, spec.Volumes = containers, nil, nil
	spec.Affinity, spec.NodeSelector, spec.Tolerations, spec.SecurityContext = nil, nil, nil, nil
	pod.ManagedFields = nil
	for _, statuses := range [][]corev1.ContainerStatus{pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses} {
		for i := range statuses {
			s := &statuses[i]
			s.Resources, s.AllocatedResources, s.VolumeMounts, s.User, s.ImageID, s.ContainerID = nil, nil, nil, nil, "", ""
		}
	}
	return pod, nil
}
