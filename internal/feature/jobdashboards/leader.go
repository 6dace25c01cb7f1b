package jobdashboards

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/ballast/ballast/internal/job/podspec"
	v1 "github.com/ballast/ballast/pkg/apis/paddlepaddle/v1"
)

// leader names the pod that serves a job's dashboard, or none: rank 0 of a
// collective job, else the chief, else the lowest trainer that runs.
func leader(spec *v1.TrainingJobSpec, status *v1.TrainingJobStatus, pods []*corev1.Pod) string {
	if generation := status.Generation; generation != nil && len(generation.Members) > 0 && !status.Phase.Finished() {
		return generation.Members[0].Pod
	}
	role := v1.RoleTrainer
	if spec.HasAgent() && spec.Master != nil && spec.Framework.Name == v1.TensorFlow && spec.Framework.Type == v1.TypePS {
		role = v1.RoleMaster
	}
	var name string
	var lowest int32
	for _, pod := range pods {
		slot, attempt, ok := podspec.Identify(pod)
		if !ok || slot.Role != role || attempt < status.Attempts[slot.String()] || pod.Status.Phase != corev1.PodRunning || pod.DeletionTimestamp != nil {
			continue
		}
		// Between generations, and after the end, no other pod has more to show.
		if (status.Generation != nil || status.Phase.Finished()) && status.Dashboard != nil && pod.Name == status.Dashboard.Pod {
			return pod.Name
		}
		if !status.Phase.Finished() && (name == "" || slot.Index < lowest) {
			name, lowest = pod.Name, slot.Index
		}
	}
	return name
}
