package gangs

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/ballast/ballast/internal/job/extension"
	v1 "github.com/ballast/ballast/pkg/apis/paddlepaddle/v1"
)

// OnChange implements extension.Extension.
func (g *groups) OnChange(wake func(types.NamespacedName)) { g.wake = wake }

// Advise holds a job's pods until its group is ready, and then puts them in it.
// Trainers above the minimum join too: a scheduler places them one by one once the
// gang is in place, and until then they take no room either.
func (g *groups) Advise(job *v1.TrainingJob, pods []*corev1.Pod) (advice extension.Advice) {
	gang := g.gangOf(job)
	if gang == nil || slices.ContainsFunc(pods, func(pod *corev1.Pod) bool { return g.outside(job, pod) }) {
		return advice
	}
	if gang.impossible != "" {
		return extension.Advice{FailReason: "MixedPriorities", FailMessage: gang.impossible}
	}
	name := groupName(job)
	advice.ShapePod = func(pod *corev1.Pod) {
		pod.Spec.SchedulerName = g.options.SchedulerName
		g.scheduler.join(pod, name)
	}
	if !g.ready(job, gang, pods) {
		advice.HoldStart = fmt.Sprintf("The job waits for its PodGroup %s.", name)
		if refusal, ok := g.refusals.Load(client.ObjectKeyFromObject(job)); ok {
			advice.HoldStart = fmt.Sprintf("The API server refuses the job's PodGroup: %v", refusal)
		}
	}
	return advice
}

// ready lets a job that has started replace its pods while an edit of its group is
// under way, or is refused.
func (g *groups) ready(job *v1.TrainingJob, gang *gang, pods []*corev1.Pod) bool {
	group, _ := g.groupOf(context.Background(), job)
	if group == nil || group.GetDeletionTimestamp() != nil {
		return false
	}
	stale, err := g.fit(group, gang)
	return err == nil && !stale || slices.ContainsFunc(pods, func(pod *corev1.Pod) bool { return live(pod) && pod.Spec.NodeName != "" })
}
