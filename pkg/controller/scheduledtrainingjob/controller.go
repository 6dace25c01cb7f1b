// Package scheduledtrainingjob makes the runs of ScheduledTrainingJobs.
package scheduledtrainingjob

import (
	"context"
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/events"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/ballast/ballast/internal/job/cron"
	v1 "github.com/ballast/ballast/pkg/apis/paddlepaddle/v1"
)

// +kubebuilder:rbac:groups=paddlepaddle.org,resources=scheduledtrainingjobs,verbs=get;list;watch
// +kubebuilder:rbac:groups=paddlepaddle.org,resources=scheduledtrainingjobs/status,verbs=update
// +kubebuilder:rbac:groups=paddlepaddle.org,resources=trainingjobs,verbs=get;list;watch;create;delete
// +kubebuilder:rbac:groups=events.k8s.io,resources=events,verbs=create;patch

const (
	// maxSleep bounds how late a jump of the clock is noticed, which timers do not feel.
	maxSleep = 30 * time.Second
	// retryDelay spaces out the tries of a run that the API server refuses.
	retryDelay = 5 * time.Second
	// workers lets many schedules share one popular minute.
	workers = 8
)

type reconciler struct {
	client client.Client
	// live reads past the cache.
	live     client.Reader
	recorder events.EventRecorder
}

// Setup adds the controller to a manager.
func Setup(mgr manager.Manager) error {
	return builder.ControllerManagedBy(mgr).
		// A refusal's text may differ with each try, so its own status must not wake it.
		For(&v1.ScheduledTrainingJob{}, builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		Owns(&v1.TrainingJob{}).
		WithOptions(controller.Options{
			MaxConcurrentReconciles: workers,
			RateLimiter:             workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](20*time.Millisecond, retryDelay),
		}).
		Complete(&reconciler{client: mgr.GetClient(), live: mgr.GetAPIReader(), recorder: mgr.GetEventRecorder("ballast")})
}

// Reconcile makes the run that is due, stores the status, and deletes old runs.
func (r *reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	d, err := plan(ctx, r.client, request)
	if d != nil && !d.due.IsZero() {
		// The cache may lack the record of a run, or a run that forbids another.
		d, err = plan(ctx, r.live, request)
	}
	if d == nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	if err := r.createRun(ctx, d); apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) {
		return reconcile.Result{}, nil
	} else if err != nil {
		return reconcile.Result{}, err
	}
	if err := r.deleteRuns(ctx, d.replace); err != nil {
		return reconcile.Result{}, err
	}
	if err := r.writeStatus(ctx, d); apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
		// The watch is about to bring the new version, or the deletion.
		return reconcile.Result{RequeueAfter: time.Second}, nil
	} else if err != nil {
		return reconcile.Result{}, err
	}
	if err := r.deleteRuns(ctx, d.expire); err != nil || d.status.NextScheduleTime == nil {
		return reconcile.Result{}, err
	}
	if meta.IsStatusConditionFalse(d.status.Conditions, v1.ConditionReady) {
		return reconcile.Result{RequeueAfter: retryDelay}, nil
	}
	return reconcile.Result{RequeueAfter: min(max(time.Until(d.status.NextScheduleTime.Time), time.Millisecond), maxSleep)}, nil
}

// plan returns nil if there is nothing to decide on.
func plan(ctx context.Context, reader client.Reader, request reconcile.Request) (*decision, error) {
	object, jobs := &v1.ScheduledTrainingJob{}, &v1.TrainingJobList{}
	if err := reader.Get(ctx, request.NamespacedName, object); err != nil || object.DeletionTimestamp != nil {
		return nil, err
	}
	if err := reader.List(ctx, jobs, client.InNamespace(object.Namespace), client.MatchingLabels(cron.Labels(object)), client.UnsafeDisableDeepCopy); err != nil {
		return nil, err
	}
	return decide(object, cron.RunsOf(object, jobs.Items), time.Now()), nil
}

func (r *reconciler) createRun(ctx context.Context, d *decision) error {
	if d.create == nil {
		return nil
	}
	err := r.client.Create(ctx, d.create)
	if apierrors.IsAlreadyExists(err) {
		existing := &v1.TrainingJob{}
		if err = r.live.Get(ctx, client.ObjectKeyFromObject(d.create), existing); err == nil && !metav1.IsControlledBy(existing, d.object) {
			d.skipDue("NameTaken", "Another job is named %s.", existing.Name)
			return nil
		}
	}
	_, answered := errors.AsType[*apierrors.StatusError](err)
	switch {
	case err == nil:
		d.created()
		r.recorder.Eventf(d.object, d.create, corev1.EventTypeNormal, "RunCreated", "Schedule", "Created the run %s.", d.create.Name)
	case answered && !apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause):
		d.refused(err)
	default:
		return err
	}
	return nil
}

func (r *reconciler) deleteRuns(ctx context.Context, runs []*v1.TrainingJob) error {
	for _, run := range runs {
		err := r.client.Delete(ctx, run, client.Preconditions{UID: &run.UID}, client.PropagationPolicy(metav1.DeletePropagationBackground))
		if client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	return nil
}

// writeStatus stores a status that has changed, and then announces what is new in it.
func (r *reconciler) writeStatus(ctx context.Context, d *decision) error {
	before := d.object.Status
	if equality.Semantic.DeepEqual(before, d.status) {
		return nil
	}
	written := d.object.DeepCopy()
	written.Status = *d.status.DeepCopy()
	if err := r.client.Status().Update(ctx, written); err != nil {
		return err
	}
	for _, skip := range d.status.Skipped {
		if !slices.ContainsFunc(before.Skipped, func(known v1.SkippedRun) bool { return known.Time.Equal(&skip.Time) }) {
			r.recorder.Eventf(written, nil, corev1.EventTypeWarning, skip.Reason, "Skip", "Skipped the run of %s. %s", stamp(skip.Time.Time), skip.Message)
		}
	}
	was, is := meta.FindStatusCondition(before.Conditions, v1.ConditionReady), meta.FindStatusCondition(d.status.Conditions, v1.ConditionReady)
	if (is.Reason == v1.ReasonInvalidSpec || is.Reason == reasonRefused) && (was == nil || was.Message != is.Message) {
		r.recorder.Eventf(written, nil, corev1.EventTypeWarning, is.Reason, "Schedule", "%s", is.Message)
	}
	return nil
}
