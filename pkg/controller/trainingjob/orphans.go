package trainingjob

import (
	"context"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/ballast/ballast/internal/job/decide"
	v1 "github.com/ballast/ballast/pkg/apis/paddlepaddle/v1"
)

// ownerOf returns the TrainingJob that controls an object, or nil.
func ownerOf(object metav1.Object) *metav1.OwnerReference {
	if owner := metav1.GetControllerOfNoCopy(object); owner != nil && owner.Kind == v1.TrainingJobKind {
		return owner
	}
	return nil
}

func ownedBy(pod *corev1.Pod, job types.UID) bool {
	owner := ownerOf(pod)
	return owner != nil && owner.UID == job
}

// cleanUpAfter reconciles a name that no job has any more.
func (r *reconciler) cleanUpAfter(ctx context.Context, name types.NamespacedName) error {
	r.links.Follow(r.leadership, name, nil, nil)
	memory := r.memories.of(name, "")
	_, orphans, err := r.listPods(ctx, name, memory)
	if err != nil {
		return err
	}
	if len(orphans) == 0 {
		r.memories.forget(name)
	}
	return r.dismissOrphans(ctx, name, orphans, memory)
}

// dismissOrphans removes the finalizer from the pods of a job that is gone. It deletes
// them too, since the garbage collector can be slow to learn of a new kind of owner.
func (r *reconciler) dismissOrphans(ctx context.Context, name types.NamespacedName, orphans []*corev1.Pod, memory *memory) error {
	hasFinalizer := func(pod *corev1.Pod) bool {
		return slices.Contains(pod.Finalizers, v1.FinalizerOutcome) && !memory.finalized.Has(pod.UID)
	}
	needsDeleting := func(pod *corev1.Pod) bool {
		// A pod without an owner was orphaned on purpose.
		return ownerOf(pod) != nil && pod.DeletionTimestamp == nil && !memory.deleted.Has(pod.UID)
	}
	if !slices.ContainsFunc(orphans, hasFinalizer) && !slices.ContainsFunc(orphans, needsDeleting) {
		return nil
	}

	// The cache of jobs may be behind that of pods, so that a new job's pods look like orphans.
	job := &v1.TrainingJob{}
	if err := r.live.Get(ctx, name, job); client.IgnoreNotFound(err) != nil {
		return err
	}
	var toLetGo []*corev1.Pod
	var toDelete []decide.PodAction
	for _, pod := range orphans {
		owned := job.UID != "" && metav1.IsControlledBy(pod, job)
		if hasFinalizer(pod) && (!owned || job.DeletionTimestamp != nil) {
			toLetGo = append(toLetGo, pod)
		}
		if needsDeleting(pod) && !owned {
			toDelete = append(toDelete, decide.PodAction{Pod: pod, Why: "its job is gone"})
		}
	}

	// The version spares a pod that was meanwhile orphaned on purpose. A conflict is an
	// error, so that the pod is looked at again.
	err := deleteOnce(ctx, toDelete, memory, func(pod *corev1.Pod) error {
		return r.client.Delete(ctx, reference(pod), client.Preconditions{UID: &pod.UID, ResourceVersion: &pod.ResourceVersion})
	})
	return errors.Join(err, r.removeFinalizers(ctx, toLetGo, memory))
}
