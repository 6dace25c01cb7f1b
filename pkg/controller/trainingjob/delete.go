package trainingjob

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/ballast/ballast/internal/job/decide"
	v1 "github.com/ballast/ballast/pkg/apis/paddlepaddle/v1"
)

// Every call here names its object's UID, so none can hit a later one of the same name.

func (r *reconciler) deletePods(ctx context.Context, deletions []decide.PodAction, memory *memory) error {
	return deleteOnce(ctx, deletions, memory, func(pod *corev1.Pod) error {
		return r.client.Delete(ctx, reference(pod), client.Preconditions{UID: &pod.UID})
	})
}

// deleteOnce makes a call that deletes for each pod for which none has succeeded yet.
func deleteOnce(ctx context.Context, deletions []decide.PodAction, memory *memory, call func(*corev1.Pod) error) error {
	deletions = slices.DeleteFunc(slices.Clone(deletions), func(d decide.PodAction) bool { return memory.deleted.Has(d.Pod.UID) })
	errs := callForEach(deletions, func(d decide.PodAction) error { return client.IgnoreNotFound(call(d.Pod)) })
	for i, deletion := range deletions {
		if errs[i] == nil {
			pod := deletion.Pod
			memory.deleted.Insert(pod.UID)
			debugLog(ctx).Info("Deleted a pod", "pod", pod.Name, "why", cmp.Or(memory.whyRetired[pod.UID], deletion.Why))
		}
	}
	return cmp.Or(errs...)
}

// removeFinalizers lets pods go whose outcome is counted. The same patch removes the
// label by which they have a DNS name.
func (r *reconciler) removeFinalizers(ctx context.Context, pods []*corev1.Pod, memory *memory) error {
	pods = slices.DeleteFunc(slices.Clone(pods), func(pod *corev1.Pod) bool { return memory.finalized.Has(pod.UID) })
	errs := callForEach(pods, func(pod *corev1.Pod) error {
		patch := fmt.Appendf(nil, `{"metadata":{"uid":%q,"labels":{%q:null},"$deleteFromPrimitiveList/finalizers":[%q]}}`,
			pod.UID, v1.LabelActive, v1.FinalizerOutcome)
		return client.IgnoreNotFound(r.client.Patch(ctx, reference(pod), client.RawPatch(types.StrategicMergePatchType, patch)))
	})
	for i, pod := range pods {
		if errs[i] == nil {
			memory.finalized.Insert(pod.UID)
		}
	}
	return cmp.Or(errs...)
}

// reference keeps a call from decoding its answer into a pod that the cache shares.
func reference(pod *corev1.Pod) *corev1.Pod {
	return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name}}
}

// deleteExpired deletes a job, unless it was edited since it was found expired. The
// conflict is then an error, so that the job is looked at again.
func (r *reconciler) deleteExpired(ctx context.Context, job *v1.TrainingJob) error {
	err := r.client.Delete(ctx, job.DeepCopy(),
		client.Preconditions{UID: &job.UID, ResourceVersion: &job.ResourceVersion},
		client.PropagationPolicy(metav1.DeletePropagationBackground))
	return client.IgnoreNotFound(err)
}
