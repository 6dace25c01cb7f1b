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

type notifier struct {
	options Options
	cache   cache.Cache
	courier *courier
	// alarms wakes the jobs that may have become stuck.
	alarms  workqueue.TypedDelayingInterface[types.NamespacedName]
	leading atomic.Pointer[time.Time]
}

// Setup adds the sending of notifications to a manager. Without targets it adds
// nothing, and the extension only tells jobs so.
func Setup(mgr manager.Manager, options Options) (extension.Extension, error) {
	n := &notifier{options: options, cache: mgr.GetCache(), courier: newCourier(options, mgr.GetLogger().WithName("notify"))}
	if len(options.Targets) == 0 {
		return n, nil
	}
	n.alarms = workqueue.NewTypedDelayingQueue[types.NamespacedName]()
	return n, mgr.Add(n)
}

func (n *notifier) OnChange(wake func(types.NamespacedName)) { n.courier.wake = wake }

func (n *notifier) Advise(job *v1.TrainingJob, _ []*corev1.Pod) extension.Advice {
	targets, problem := n.options.Targets.of(job)
	stored := job.Status.Notifications
	if len(targets) == 0 && problem == "" && stored == nil {
		return extension.Advice{}
	}
	return extension.Advice{
		HoldDeletion: !job.Status.Phase.Finished() || stored != nil && slices.ContainsFunc(stored.Items, pending),
		ShapeStatus: func(status *v1.TrainingJobStatus, _ extension.Decided) {
			var outbox []v1.Notification
			if status.Notifications != nil {
				outbox = status.Notifications.Items
			}
			n.courier.report(job, outbox)
			if len(targets) > 0 {
				events, again := n.events(job, status, time.Now())
				for _, event := range events {
					outbox = post(outbox, event, targets)
				}
				if !again.IsZero() {
					n.alarms.AddAfter(client.ObjectKeyFromObject(job), time.Until(again))
				}
			}
			if status.Notifications = nil; problem != "" || len(outbox) > 0 {
				status.Notifications = &v1.NotificationStatus{Problem: problem, Items: outbox}
			}
		},
	}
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
		AddFunc: func(job any) { n.courier.collect(job.(*v1.TrainingJob)) },
		UpdateFunc: func(before, after any) {
			if old := before.(*v1.TrainingJob); old.UID != after.(*v1.TrainingJob).UID {
				n.courier.orphan(old.UID)
			}
			n.courier.collect(after.(*v1.TrainingJob))
		},
		DeleteFunc: func(job any) {
			if missed, ok := job.(toolscache.DeletedFinalStateUnknown); ok {
				job = missed.Obj
			}
			n.courier.orphan(job.(*v1.TrainingJob).UID)
		},
	})
	if err != nil {
		return err
	}
	var workers sync.WaitGroup
	for _, t := range n.options.Targets {
		workers.Go(func() { n.courier.serve(ctx, t) })
	}
	drain(ctx, n.alarms, n.courier.wake)
	workers.Wait()
	return nil
}

// drain handles the items of a queue until ctx ends.
func drain[T comparable](ctx context.Context, queue workqueue.TypedDelayingInterface[T], handle func(T)) {
	context.AfterFunc(ctx, queue.ShutDown)
	for item, closed := queue.Get(); !closed && ctx.Err() == nil; item, closed = queue.Get() {
		handle(item)
		queue.Done(item)
	}
}
