// Package scheduledtrainingjob makes the runs of ScheduledTrainingJobs. It holds the
// loop and its calls to the API server; internal/feature/schedules decides.
package scheduledtrainingjob

import (
	"context"
	"errors"
	"time"

	"github.com/go-logr/logr"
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

	"github.com/ballast/ballast/internal/feature/schedules"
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
	// retryDelay spaces out the tries of a run that the API server refuses. After any
	// other error, the wait doubles from firstRetryDelay up to it.
	retryDelay      = 5 * time.Second
	firstRetryDelay = 20 * time.Millisecond
	// staleCacheDelay gives the cache time to show a newer version of a schedule, or its deletion.
	staleCacheDelay = time.Second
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
	if mgr == nil {
		return errors.New("the controller of schedules needs a manager")
	}
	return builder.ControllerManagedBy(mgr).
		// A write of the status must not wake the controller: a refusal's text may
		// differ with each try, which would make it spin.
		For(&v1.ScheduledTrainingJob{}, builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		Owns(&v1.TrainingJob{}).
		WithOptions(controller.Options{
			MaxConcurrentReconciles: workers,
			RateLimiter:             workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](firstRetryDelay, retryDelay),
		}).
		Complete(&reconciler{client: mgr.GetClient(), live: mgr.GetAPIReader(), recorder: mgr.GetEventRecorder("ballast")})
}

// Reconcile makes the run that is due, stores the status, and deletes old runs.
func (r *reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	// 1. Decide.
	decision, err := readAndDecide(ctx, r.client, request)
	if decision != nil && !decision.Due.IsZero() {
		// The cache may lack the record of a run, or a run that forbids another.
		decision, err = readAndDecide(ctx, r.live, request)
	}
	if decision == nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}

	// 2. Create the run that is due, and then delete those that it replaces.
	err = r.createRun(ctx, decision)
	if apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) {
		return reconcile.Result{}, nil
	}
	if err != nil {
		return reconcile.Result{}, err
	}
	if err := r.deleteRuns(ctx, decision.Replace, "A newer run exists, and concurrencyPolicy is Replace."); err != nil {
		return reconcile.Result{}, err
	}

	// 3. Store the status.
	err = r.writeStatus(ctx, decision)
	if apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
		return reconcile.Result{RequeueAfter: staleCacheDelay}, nil
	}
	if err != nil {
		return reconcile.Result{}, err
	}

	// 4. Delete old runs, now that the status no longer depends on them.
	if err := r.deleteRuns(ctx, decision.Expire, "It has ended, and is past the history limit."); err != nil {
		return reconcile.Result{}, err
	}
	return reconcile.Result{RequeueAfter: timeToSleep(&decision.Status)}, nil
}

// timeToSleep returns when to reconcile a schedule again, or 0 to wait for an event.
func timeToSleep(status *v1.ScheduledTrainingJobStatus) time.Duration {
	if status.NextScheduleTime == nil {
		return 0
	}
	if meta.IsStatusConditionFalse(status.Conditions, v1.ConditionReady) {
		return retryDelay
	}
	// A time that has just come must not give 0.
	untilDue := max(time.Until(status.NextScheduleTime.Time), time.Millisecond)
	return min(untilDue, maxSleep)
}

// readAndDecide returns no decision for a schedule that is being deleted, or on an error.
func readAndDecide(ctx context.Context, reader client.Reader, request reconcile.Request) (*schedules.Decision, error) {
	schedule := &v1.ScheduledTrainingJob{}
	if err := reader.Get(ctx, request.NamespacedName, schedule); err != nil {
		return nil, err
	}
	if schedule.DeletionTimestamp != nil {
		return nil, nil
	}
	jobs := &v1.TrainingJobList{}
	err := reader.List(ctx, jobs,
		client.InNamespace(schedule.Namespace), client.MatchingLabels(cron.Labels(schedule)), client.UnsafeDisableDeepCopy)
	if err != nil {
		return nil, err
	}
	return schedules.Decide(schedule, cron.RunsOf(schedule, jobs.Items), time.Now()), nil
}

// createRun tells the decision what came of its run. A refusal by the API server is
// such an outcome, and not an error.
func (r *reconciler) createRun(ctx context.Context, decision *schedules.Decision) error {
	run := decision.Create
	if run == nil {
		return nil
	}
	log := logr.FromContextOrDiscard(ctx).V(1).WithValues("run", run.Name, "due", cron.Timestamp(decision.Due))

	err := r.client.Create(ctx, run)
	if apierrors.IsAlreadyExists(err) {
		existing := &v1.TrainingJob{}
		err = r.live.Get(ctx, client.ObjectKeyFromObject(run), existing)
		if err == nil && !metav1.IsControlledBy(existing, decision.Schedule) {
			decision.NameTaken()
			return nil
		}
	}
	_, serverAnswered := errors.AsType[*apierrors.StatusError](err)
	switch {
	case err == nil:
		decision.RunCreated()
		log.Info("Created a run", "why", "Its time has come.")
		r.recorder.Eventf(decision.Schedule, run, corev1.EventTypeNormal, "RunCreated", "Schedule", "Created the run %s.", run.Name)
		return nil
	case serverAnswered && !apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause):
		decision.RunRefused(err)
		log.Info("The API server refused a run", "why", err.Error())
		return nil
	default:
		return err
	}
}

func (r *reconciler) deleteRuns(ctx context.Context, runs []*v1.TrainingJob, why string) error {
	for _, run := range runs {
		err := r.client.Delete(ctx, run, client.Preconditions{UID: &run.UID}, client.PropagationPolicy(metav1.DeletePropagationBackground))
		if apierrors.IsNotFound(err) {
			continue
		}
		if err != nil {
			return err
		}
		logr.FromContextOrDiscard(ctx).V(1).Info("Deleted a run", "run", run.Name, "why", why)
	}
	return nil
}

// writeStatus stores a status that has changed, and then announces what is new in it.
func (r *reconciler) writeStatus(ctx context.Context, decision *schedules.Decision) error {
	stored := &decision.Schedule.Status
	if equality.Semantic.DeepEqual(*stored, decision.Status) {
		return nil
	}
	written := decision.Schedule.DeepCopy()
	written.Status = *decision.Status.DeepCopy()
	if err := r.client.Status().Update(ctx, written); err != nil {
		return err
	}

	for _, skip := range decision.NewSkips() {
		due := cron.Timestamp(skip.Time.Time)
		logr.FromContextOrDiscard(ctx).V(1).Info("Skipped a run", "due", due, "reason", skip.Reason, "why", skip.Message)
		r.recorder.Eventf(written, nil, corev1.EventTypeWarning, skip.Reason, "Skip", "Skipped the run of %s. %s", due, skip.Message)
	}
	ready := meta.FindStatusCondition(decision.Status.Conditions, v1.ConditionReady)
	isProblem := ready.Reason == v1.ReasonInvalidSpec || ready.Reason == schedules.ReasonRunRefused
	previous := meta.FindStatusCondition(stored.Conditions, v1.ConditionReady)
	alreadyTold := previous != nil && previous.Message == ready.Message
	if isProblem && !alreadyTold {
		r.recorder.Eventf(written, nil, corev1.EventTypeWarning, ready.Reason, "Schedule", "%s", ready.Message)
	}
	return nil
}
