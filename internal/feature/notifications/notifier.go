// Package notifications tells the admin's webhooks when jobs start, end or are stuck. A
// notification is stored in its job's status together with the change that it
// reports, and is sent from there. So no crash loses it, and no reconcile waits
// for it.
package notifications

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/ballast/ballast/internal/job/extension"
	v1 "github.com/ballast/ballast/pkg/apis/paddlepaddle/v1"
)

// Options configures notifications.
type Options struct {
	// Targets is empty when notifications are off.
	Targets Targets
	// StuckAfter is how long a job may stand still.
	StuckAfter time.Duration
	// RetryDelay is the wait after a first failed try. It doubles with each further one.
	RetryDelay time.Duration
}

// notifier is the controller's extension, and runs the sender.
type notifier struct {
	options Options
	cache   cache.Cache
	sender  *sender
	// alarms wakes the jobs that may have become stuck.
	alarms workqueue.TypedDelayingInterface[types.NamespacedName]
	// leading is when this replica began to lead, or nil.
	leading atomic.Pointer[time.Time]
}

// Setup adds the sending of notifications to a manager. Without targets it adds
// nothing, and the extension only tells jobs so.
func Setup(mgr manager.Manager, options Options) (extension.Extension, error) {
	n := &notifier{options: options, cache: mgr.GetCache(), sender: newSender(options, mgr.GetLogger().WithName("notify"))}
	if len(options.Targets) == 0 {
		return n, nil
	}
	n.alarms = workqueue.NewTypedDelayingQueue[types.NamespacedName]()
	return n, mgr.Add(n)
}

// OnChange implements extension.Extension.
func (n *notifier) OnChange(wake func(types.NamespacedName)) { n.sender.wake = wake }

// Advise keeps a job's outbox, and holds its deletion until its end has been told.
func (n *notifier) Advise(job *v1.TrainingJob, _ []*corev1.Pod) extension.Advice {
	targets, problem := n.options.Targets.of(job)
	stored := job.Status.Notifications
	if len(targets) == 0 && problem == "" && stored == nil {
		return extension.Advice{}
	}
	hasPending := stored != nil && slices.ContainsFunc(stored.Items, isPending)
	return extension.Advice{
		HoldDeletion: !job.Status.Phase.Finished() || hasPending,
		ShapeStatus: func(status *v1.TrainingJobStatus, _ extension.Decided) {
			outbox := n.nextOutbox(job, status, targets)
			status.Notifications = nil
			if problem != "" || len(outbox) > 0 {
				status.Notifications = &v1.NotificationStatus{Problem: problem, Items: outbox}
			}
		},
	}
}

// nextOutbox returns the outbox of a job whose status becomes next. It is not pure: it
// reads the clock and the sender, and sets an alarm for when the job would be stuck.
func (n *notifier) nextOutbox(job *v1.TrainingJob, next *v1.TrainingJobStatus, targets []*target) []v1.Notification {
	var outbox []v1.Notification
	if next.Notifications != nil {
		outbox = next.Notifications.Items
	}
	n.sender.updateOutbox(job, outbox)
	if len(targets) == 0 {
		return outbox
	}
	events, lookAgain := n.events(job, next, time.Now())
	for _, event := range events {
		outbox = addToOutbox(outbox, event, targets)
	}
	if !lookAgain.IsZero() {
		n.alarms.AddAfter(client.ObjectKeyFromObject(job), time.Until(lookAgain))
	}
	return outbox
}

func (n *notifier) leadingSince() time.Time {
	if since := n.leading.Load(); since != nil {
		return *since
	}
	return time.Now()
}

// Start sends notifications for as long as this replica leads.
func (n *notifier) Start(ctx context.Context) error {
	n.leading.Store(new(time.Now()))
	informer, err := n.cache.GetInformer(ctx, &v1.TrainingJob{})
	if err != nil {
		return err
	}
	_, err = informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{
		AddFunc: func(job any) { n.sender.enqueuePending(job.(*v1.TrainingJob)) },
		UpdateFunc: func(before, after any) {
			old, job := before.(*v1.TrainingJob), after.(*v1.TrainingJob)
			if old.UID != job.UID {
				// The watch missed a deletion, and a new job has the name.
				n.sender.forget(old.UID)
			}
			n.sender.enqueuePending(job)
		},
		DeleteFunc: func(job any) {
			if missed, ok := job.(toolscache.DeletedFinalStateUnknown); ok {
				job = missed.Obj
			}
			n.sender.forget(job.(*v1.TrainingJob).UID)
		},
	})
	if err != nil {
		return err
	}
	var workers sync.WaitGroup
	for _, t := range n.options.Targets {
		workers.Go(func() { n.sender.serve(ctx, t) })
	}
	processQueue(ctx, n.alarms, n.sender.wake)
	workers.Wait()
	return nil
}

// processQueue handles the items of a queue, one at a time, until ctx ends.
func processQueue[T comparable](ctx context.Context, queue workqueue.TypedDelayingInterface[T], handle func(T)) {
	context.AfterFunc(ctx, queue.ShutDown)
	for {
		item, shutDown := queue.Get()
		if shutDown || ctx.Err() != nil {
			return
		}
		handle(item)
		queue.Done(item)
	}
}
