package gangs

import (
	"context"
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/ballast/ballast/internal/job/podspec"
	v1 "github.com/ballast/ballast/pkg/apis/paddlepaddle/v1"
)

const (
	// After a write of a group has failed, the wait doubles from firstRetryDelay up to retryDelay.
	firstRetryDelay = 100 * time.Millisecond
	retryDelay      = 10 * time.Second
	// staleCacheDelay gives the cache time to show a write.
	staleCacheDelay = time.Second
)

// Reconcile makes a job's group when the job is admitted, keeps it to the job's
// minimum, and deletes it when the job ends.
func (r *reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	name := request.NamespacedName
	job := &v1.TrainingJob{}
	err := r.cache.Get(ctx, name, job, client.UnsafeDisableDeepCopy)
	if err != nil || job.DeletionTimestamp != nil {
		// The garbage collector takes the group.
		r.refusals.Delete(name)
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	defer r.wake(name)

	requeueAfter, err := r.syncGroup(ctx, job)
	switch {
	case err == nil:
		r.refusals.Delete(name)
		return reconcile.Result{RequeueAfter: requeueAfter}, nil
	case apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause):
		return reconcile.Result{}, nil
	case apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err):
		return reconcile.Result{RequeueAfter: staleCacheDelay}, nil
	default:
		r.refusals.Store(name, err)
		return reconcile.Result{}, err
	}
}

// syncGroup makes at most one write, and returns when to look again.
func (r *reconciler) syncGroup(ctx context.Context, job *v1.TrainingJob) (requeueAfter time.Duration, err error) {
	group, err := r.cachedGroup(ctx, job)
	if err != nil {
		return 0, err
	}
	gang := r.gangOf(job)
	admitted := meta.IsStatusConditionTrue(job.Status.Conditions, v1.ConditionAdmitted)
	if group == nil {
		if gang == nil || !admitted || gang.conflictingClasses != nil {
			return 0, nil
		}
		return r.createGroup(ctx, job, gang)
	}
	if group.GetDeletionTimestamp() != nil {
		return 0, nil
	}
	holdsRoomInVain := !admitted && r.scheduler.reserves
	if gang == nil || holdsRoomInVain {
		return 0, client.IgnoreNotFound(r.writer.Delete(ctx, group))
	}
	changed, err := r.setSpec(group, gang)
	if err != nil || !changed {
		return 0, err
	}
	return 0, r.writer.Update(ctx, group)
}

// createGroup waits for as long as the job has pods from before it had a group.
func (r *reconciler) createGroup(ctx context.Context, job *v1.TrainingJob, gang *gang) (requeueAfter time.Duration, err error) {
	list := &corev1.PodList{}
	ofJob := client.MatchingLabels{v1.LabelJobUID: string(job.UID)}
	if err := r.cache.List(ctx, list, client.InNamespace(job.Namespace), ofJob, client.UnsafeDisableDeepCopy); err != nil {
		return 0, err
	}
	for i := range list.Items {
		if r.outsideGroup(job, &list.Items[i]) {
			return retryDelay, nil
		}
	}
	group := r.newGroup()
	group.SetNamespace(job.Namespace)
	group.SetName(groupName(job))
	group.SetLabels(map[string]string{v1.LabelJobName: podspec.LabelValue(job.Name), v1.LabelJobUID: string(job.UID)})
	group.SetOwnerReferences([]metav1.OwnerReference{*metav1.NewControllerRef(job, v1.GroupVersion.WithKind(v1.TrainingJobKind))})
	if _, err := r.setSpec(group, gang); err != nil {
		return 0, err
	}
	return 0, r.writer.Create(ctx, group)
}

// cachedGroup returns a copy of the job's group from the cache, or nil.
func (r *reconciler) cachedGroup(ctx context.Context, job *v1.TrainingJob) (*unstructured.Unstructured, error) {
	group := r.newGroup()
	if err := r.cache.Get(ctx, client.ObjectKey{Namespace: job.Namespace, Name: groupName(job)}, group); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return group, nil
}

// setSpec sets Ballast's fields of a group, and keeps those that others have set.
func (r *reconciler) setSpec(group *unstructured.Unstructured, gang *gang) (changed bool, err error) {
	own, err := runtime.DefaultUnstructuredConverter.ToUnstructured(r.scheduler.spec(gang))
	if err != nil {
		return false, err
	}
	before, _ := group.Object["spec"].(map[string]any)
	spec := map[string]any{}
	maps.Copy(spec, before)
	for name, value := range own {
		// A scheduler that writes the group back drops empty maps, which would then always differ.
		if inner, isMap := value.(map[string]any); isMap && len(inner) == 0 {
			continue
		}
		spec[name] = value
	}
	group.Object["spec"] = spec
	return !equality.Semantic.DeepEqual(before, spec), nil
}
