package extension

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// AddEnv gives variables to every container of a pod. They come first, so that a
// container's own variables can refer to them, and override them.
func AddEnv(pod *corev1.Pod, variables ...corev1.EnvVar) {
	for _, containers := range [][]corev1.Container{pod.Spec.InitContainers, pod.Spec.Containers} {
		for i := range containers {
			own := containers[i].Env
			added := slices.DeleteFunc(slices.Clone(variables), func(v corev1.EnvVar) bool {
				return slices.ContainsFunc(own, func(o corev1.EnvVar) bool { return o.Name == v.Name })
			})
			containers[i].Env = append(added, own...)
		}
	}
}
