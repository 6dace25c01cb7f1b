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

// retryDelay is the longest wait before a group that could not be made is tried again.
const retryDelay = 10 * time.Second

// Reconcile makes a job's group when the job is admitted, keeps it to the job's
// minimum, and deletes it when the job ends.
func (g *groups) Reconcile(ctx context.Context, request reconcile.Request) (result reconcile.Result, err error) {
	name, job := request.NamespacedName, &v1.TrainingJob{}
	if err := g.cache.Get(ctx, name, job, client.UnsafeDisableDeepCopy); err != nil || job.DeletionTimestamp != nil {
		// The garbage collector takes the group.
		g.refusals.Delete(name)
		return result, client.IgnoreNotFound(err)
	}
	defer g.wake(name)
	result.RequeueAfter, err = g.keep(ctx, job)
	switch {
	case err == nil:
		g.refusals.Delete(name)
	case apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause):
		return result, nil
	case apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err):
		// The cache is behind.
		return reconcile.Result{RequeueAfter: time.Second}, nil
	default:
		g.refusals.Store(name, err)
	}
	return result, err
}

// keep makes at most one write, and returns when to look again.
func (g *groups) keep(ctx context.Context, job *v1.TrainingJob) (again time.Duration, err error) {
	group, err := g.groupOf(ctx, job)
	if err != nil || group != nil && group.GetDeletionTimestamp() != nil {
		return 0, err
	}
	gang, admitted := g.gangOf(job), meta.IsStatusConditionTrue(job.Status.Conditions, v1.ConditionAdmitted)
	switch {
	case group == nil && (gang == nil || !admitted || gang.impossible != ""):
		return 0, nil
	case group == nil:
		return g.create(ctx, job, gang)
	case gang == nil || !admitted && g.scheduler.reserves:
		return 0, client.IgnoreNotFound(g.writer.Delete(ctx, group))
	}
	if changed, err := g.fit(group, gang); err != nil || !changed {
		return 0, err
	}
	return 0, g.writer.Update(ctx, group)
}

func (g *groups) create(ctx context.Context, job *v1.TrainingJob, gang *gang) (again time.Duration, err error) {
	list := &corev1.PodList{}
	if err := g.cache.List(ctx, list, client.InNamespace(job.Namespace), client.MatchingLabels{v1.LabelJobUID: string(job.UID)}, client.UnsafeDisableDeepCopy); err != nil {
		return 0, err
	}
	for i := range list.Items {
		if g.outside(job, &list.Items[i]) {
			return retryDelay, nil
		}
	}
	group := g.newGroup()
	group.SetNamespace(job.Namespace)
	group.SetName(groupName(job))
	group.SetLabels(map[string]string{v1.LabelJobName: podspec.LabelValue(job.Name), v1.LabelJobUID: string(job.UID)})
	group.SetOwnerReferences([]metav1.OwnerReference{*metav1.NewControllerRef(job, v1.GroupVersion.WithKind(v1.TrainingJobKind))})
	if _, err := g.fit(group, gang); err != nil {
		return 0, err
	}
	return 0, g.writer.Create(ctx, group)
}

// groupOf returns a copy of the job's group from the cache, or nil.
func (g *groups) groupOf(ctx context.Context, job *v1.TrainingJob) (*unstructured.Unstructured, error) {
	group := g.newGroup()
	if err := g.cache.Get(ctx, client.ObjectKey{Namespace: job.Namespace, Name: groupName(job)}, group); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return group, nil
}

// fit sets Ballast's fields of a group, and keeps those that others have set.
func (g *groups) fit(group *unstructured.Unstructured, gang *gang) (changed bool, err error) {
	own, err := runtime.DefaultUnstructuredConverter.ToUnstructured(g.scheduler.spec(gang))
	if err != nil {
		return false, err
	}
	before, _ := group.Object["spec"].(map[string]any)
	spec := map[string]any{}
	maps.Copy(spec, before)
	for name, value := range own {
		// A scheduler that writes the group back drops what is empty.
		if inner, isMap := value.(map[string]any); !isMap || len(inner) > 0 {
			spec[name] = value
		}
	}
	group.Object["spec"] = spec
	return !equality.Semantic.DeepEqual(before, spec), nil
}
