package trainingjob

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/ballast/ballast/internal/job/decide"
	v1 "github.com/ballast/ballast/pkg/apis/paddlepaddle/v1"
)

// When the workers are behind, a job that must give room back goes first.
const (
	usualPriority   = 0
	reclaimPriority = 1
)

// batchDelay gathers the routine steps of a job's pods into one status write.
const batchDelay = 250 * time.Millisecond

type (
	queue         = workqueue.TypedRateLimitingInterface[reconcile.Request]
	priorityQueue = priorityqueue.PriorityQueue[reconcile.Request]
)

// newRateLimiter spaces out the reconciles that follow an error. The default one backs
// off to 16 minutes, which is far too long to hold room for.
func newRateLimiter() workqueue.TypedRateLimiter[reconcile.Request] {
	const shortest, longest = 20 * time.Millisecond, 10 * time.Second
	return workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](shortest, longest)
}

// requeueAt asks for another reconcile at a time, unless that is zero.
func requeueAt(wake time.Time) reconcile.Result {
	if wake.IsZero() {
		return reconcile.Result{}
	}
	// A wait of zero would mean no requeue. Without a priority, the job would keep that of this reconcile.
	return reconcile.Result{RequeueAfter: max(time.Until(wake), time.Millisecond), Priority: new(usualPriority)}
}

// waker lets other parts of the operator ask for a reconcile.
type waker struct {
	// started is closed once queue is set.
	started chan struct{}
	queue   priorityQueue
}

func newWaker() *waker { return &waker{started: make(chan struct{})} }

func (w *waker) start(queue priorityQueue) {
	w.queue = queue
	close(w.started)
}

func (w *waker) wake(job types.NamespacedName) { w.wakeWith(job, usualPriority) }

func (w *waker) wakeWith(job types.NamespacedName, priority int) {
	select {
	case <-w.started:
		w.queue.AddWithOpts(priorityqueue.AddOpts{Priority: &priority}, reconcile.Request{NamespacedName: job})
	default:
		// Every job is reconciled at the start.
	}
}

// grantPriority returns the priority of a job whose grant has changed.
func (r *reconciler) grantPriority(ctx context.Context, name types.NamespacedName) int {
	job, err := r.getJob(ctx, name)
	if err != nil || job == nil {
		return usualPriority
	}
	if grant, _ := r.options.Grants.Grant(job.UID); len(grant.Release) > 0 {
		return reclaimPriority
	}
	return usualPriority
}

// podHandler reconciles a job at once when it loses a pod, and after batchDelay for any other news of one.
func podHandler() handler.Funcs {
	changed := func(object client.Object, q queue) {
		if pod := object.(*corev1.Pod); pod.DeletionTimestamp != nil || decide.HasEnded(pod) {
			q.Add(requestFor(pod))
		} else {
			q.AddAfter(requestFor(pod), batchDelay)
		}
	}
	return handler.Funcs{
		CreateFunc: func(_ context.Context, e event.CreateEvent, q queue) { changed(e.Object, q) },
		UpdateFunc: func(_ context.Context, e event.UpdateEvent, q queue) { changed(e.ObjectNew, q) },
		DeleteFunc: func(_ context.Context, e event.DeleteEvent, q queue) { q.Add(requestFor(e.Object)) },
	}
}

// requestFor names the job of a pod, also of one that has been orphaned.
func requestFor(pod client.Object) reconcile.Request {
	name := pod.GetLabels()[v1.LabelJobName]
	if owner := ownerOf(pod); owner != nil {
		name = owner.Name
	}
	return reconcile.Request{NamespacedName: types.NamespacedName{Namespace: pod.GetNamespace(), Name: name}}
}
