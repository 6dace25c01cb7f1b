// Package gangs gives each job a PodGroup, so that a scheduler places the job's
// whole minimum or none of it.
package gangs

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	resourcehelper "k8s.io/component-helpers/resource"
	volcanov1beta1 "volcano.sh/apis/pkg/apis/scheduling/v1beta1"

	"github.com/ballast/ballast/internal/job/podspec"
	v1 "github.com/ballast/ballast/pkg/apis/paddlepaddle/v1"
)

// gang is what must be placed at once.
type gang struct {
	size     int32
	byRole   map[string]int32
	requests corev1.ResourceList

	priorityClass, queue string
	// impossible, if set, is why the scheduler would never place the gang.
	impossible string
}

// groupName holds the job's UID, so that it is neither a user's nor that of an
// earlier job of the same name.
func groupName(job *v1.TrainingJob) string {
	return fmt.Sprintf("%s-%.8s", podspec.BaseName(job.Name), job.UID)
}

// gangOf returns nil for a job that gets no group: one that has ended, is invalid,
// or has chosen a group or a scheduler for itself.
func (g *groups) gangOf(job *v1.TrainingJob) *gang {
	if job.Status.Phase.Finished() || job.Spec.ManagedElsewhere() || job.Spec.PodGroupName != "" {
		return nil
	}
	// The operator's options change commands and images, which take no room.
	pods, err := podspec.New(job, podspec.Options{})
	if err != nil {
		return nil
	}
	all := &gang{
		byRole: map[string]int32{}, requests: corev1.ResourceList{},
		queue: cmp.Or(job.Annotations[volcanov1beta1.QueueNameAnnotationKey], g.options.Queue),
	}
	var classes []string
	for _, role := range v1.Roles() {
		count := pods.Spec.Replicas(role)
		if count == 0 {
			continue
		}
		pod := pods.Pod(podspec.Slot{Role: role}, 0)
		if name := pod.Spec.SchedulerName; name != "" && name != g.options.SchedulerName || g.scheduler.groupOf(pod) != "" {
			return nil
		}
		// A pod that has succeeded never comes back, so a replacement must not wait for it.
		for _, slot := range job.Status.Succeeded {
			if podspec.ParseSlot(slot).Role == role {
				count--
			}
		}
		all.add(role, max(count, 0), pod)
		// Trainers come last, so theirs is the class of the gang.
		all.priorityClass, classes = pod.Spec.PriorityClassName, append(classes, fmt.Sprintf("%q", pod.Spec.PriorityClassName))
	}
	all.size = max(all.size, 1)
	if classes = slices.Compact(classes); g.scheduler.onePriority && len(classes) > 1 {
		all.impossible = fmt.Sprintf("The pods of a gang must share one PriorityClass, and the job's roles have %s; set spec.priorityClassName.", strings.Join(classes, " and "))
	}
	return all
}

// add counts pods of a role. It changes the pod.
func (g *gang) add(role v1.Role, count int32, pod *corev1.Pod) {
	g.size += count
	g.byRole[string(role)] = count
	// As the API server will, let limits stand in for missing requests.
	for _, containers := range [][]corev1.Container{pod.Spec.InitContainers, pod.Spec.Containers} {
		for i := range containers {
			own, requests := &containers[i].Resources, corev1.ResourceList{}
			maps.Copy(requests, own.Limits)
			maps.Copy(requests, own.Requests)
			own.Requests = requests
		}
	}
	for name, each := range resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{}) {
		sum := each.DeepCopy()
		sum.Mul(int64(count))
		sum.Add(g.requests[name])
		g.requests[name] = sum
	}
}

// outside reports whether a live pod is not in its job's group, as when it started
// before gangs were turned on. The job's new pods must then stay out too, or they
// would wait for a gang that is never complete.
func (g *groups) outside(job *v1.TrainingJob, pod *corev1.Pod) bool {
	return live(pod) && g.scheduler.groupOf(pod) != groupName(job)
}

func live(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp == nil && pod.Status.Phase != corev1.PodSucceeded && pod.Status.Phase != corev1.PodFailed
}
