package gangs

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/ballast/ballast/internal/job/extension"
	v1 "github.com/ballast/ballast/pkg/apis/paddlepaddle/v1"
)

// OnChange implements extension.Extension.
func (r *reconciler) OnChange(wake func(types.NamespacedName)) { r.wake = wake }

// Advise holds a job's pods until its group is ready, and then puts them in it.
// Surplus trainers join too: a scheduler places them one by one once the gang is in
// place, and until then they take no room either.
func (r *reconciler) Advise(job *v1.TrainingJob, pods []*corev1.Pod) extension.Advice {
	gang := r.gangOf(job)
	if gang == nil || slices.ContainsFunc(pods, func(pod *corev1.Pod) bool { return r.outsideGroup(job, pod) }) {
		return extension.Advice{}
	}
	if gang.conflictingClasses != nil {
		return extension.Advice{FailReason: "MixedPriorities", FailMessage: explainConflict(gang.conflictingClasses)}
	}
	name := groupName(job)
	advice := extension.Advice{ShapePod: func(pod *corev1.Pod) {
		pod.Spec.SchedulerName = r.options.SchedulerName
		r.scheduler.join(pod, name)
	}}
	if !r.mayCreatePods(job, gang, pods) {
		advice.HoldStart = fmt.Sprintf("The job waits for its PodGroup %s.", name)
		if refusal, ok := r.refusals.Load(client.ObjectKeyFromObject(job)); ok {
			advice.HoldStart = fmt.Sprintf("The API server refuses the job's PodGroup: %v", refusal)
		}
	}
	return advice
}

func explainConflict(classes []string) string {
	var quoted []string
	for _, class := range classes {
		quoted = append(quoted, strconv.Quote(class))
	}
	return fmt.Sprintf("The pods of a gang must share one PriorityClass, and the job's roles have %s; set spec.priorityClassName.",
		strings.Join(quoted, " and "))
}

// mayCreatePods reports whether the job's group exists and matches its gang. A job
// that has started may also replace its pods while an edit of its group is under
// way, or is refused.
func (r *reconciler) mayCreatePods(job *v1.TrainingJob, gang *gang, pods []*corev1.Pod) bool {
	group, _ := r.cachedGroup(context.Background(), job) // The cache is in memory, and never blocks.
	if group == nil || group.GetDeletionTimestamp() != nil {
		return false
	}
	if slices.ContainsFunc(pods, func(pod *corev1.Pod) bool { return live(pod) && pod.Spec.NodeName != "" }) {
		return true
	}
	stale, err := r.setSpec(group, gang) // The group is a copy.
	return err == nil && !stale
}
