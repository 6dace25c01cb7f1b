package notifications

import (
	"context"
	"sync"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"

	v1 "github.com/ballast/ballast/pkg/apis/paddlepaddle/v1"
)

// maxTries is how often a delivery is tried before it is abandoned.
const maxTries = 8

// sender sends stored notifications to their targets. Each target has a queue of its
// own, so a slow one delays no other.
type sender struct {
	options Options
	log     logr.Logger
	wake    func(types.NamespacedName)
	// queues has one queue for each target, by name.
	queues map[string]workqueue.TypedDelayingInterface[*delivery]

	mu sync.Mutex
	// deliveries holds each delivery of a job until its end is in the job's status.
	// If they are lost, the next leader sends again all that the statuses show as pending.
	deliveries map[types.UID]map[deliveryKey]*delivery
}

// deliveryKey is a notification's ID and a target's name.
type deliveryKey struct{ id, target string }

// delivery is one notification on its way to one target.
type delivery struct {
	message message
	// status is guarded by the sender's lock.
	status v1.Delivery
}

func newSender(options Options, log logr.Logger) *sender {
	s := &sender{
		options:    options,
		log:        log,
		queues:     map[string]workqueue.TypedDelayingInterface[*delivery]{},
		deliveries: map[types.UID]map[deliveryKey]*delivery{},
	}
	for name := range options.Targets {
		s.queues[name] = workqueue.NewTypedDelayingQueue[*delivery]()
	}
	return s
}

// enqueuePending queues the pending deliveries of a stored job, each once, and forgets
// those that are no longer pending. It must see a job's versions in order.
func (s *sender) enqueuePending(job *v1.TrainingJob) {
	if job.Status.Notifications == nil || job.Spec.ManagedElsewhere() {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	pending := map[deliveryKey]*delivery{}
	for _, item := range job.Status.Notifications.Items {
		for _, stored := range item.Deliveries {
			if stored.State != v1.DeliveryPending || !s.options.Targets.usable(stored.Target, job.Namespace) {
				continue
			}
			key := deliveryKey{item.ID, stored.Target}
			d, queued := s.deliveries[job.UID][key]
			if !queued {
				d = &delivery{message: newMessage(job, item), status: stored}
				s.queues[stored.Target].Add(d)
			}
			pending[key] = d
		}
	}
	if len(pending) == 0 {
		delete(s.deliveries, job.UID)
	} else {
		s.deliveries[job.UID] = pending
	}
}

// forget drops a deleted job. What is queued for it is still sent.
func (s *sender) forget(job types.UID) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.deliveries, job)
}

// updateOutbox writes into a job's outbox how far its pending deliveries have got.
func (s *sender) updateOutbox(job *v1.TrainingJob, outbox []v1.Notification) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, item := range outbox {
		for i := range item.Deliveries {
			stored := &item.Deliveries[i]
			if stored.State != v1.DeliveryPending {
				continue
			}
			if d, ok := s.deliveries[job.UID][deliveryKey{item.ID, stored.Target}]; ok {
				*stored = d.status
			} else if !s.options.Targets.usable(stored.Target, job.Namespace) {
				stored.State = v1.DeliveryAbandoned
				stored.Problem = "The admin has removed the target."
			}
		}
	}
}

// serve sends one target's deliveries until ctx ends.
func (s *sender) serve(ctx context.Context, to *target) {
	processQueue(ctx, s.queues[to.Name], func(d *delivery) {
		failed := to.send(ctx, d.message)
		if failed != nil && ctx.Err() != nil {
			return // The shutdown broke the try off, so it does not count.
		}
		job := types.NamespacedName{Namespace: d.message.Job.Namespace, Name: d.message.Job.Name}
		status := s.recordTry(d, failed)
		if failed != nil {
			s.log.Info("A notification was not delivered", "job", job, "target", to.Name,
				"tries", status.Tries, "state", status.State, "problem", status.Problem, "cause", failed.cause)
		}
		s.wake(job)
	})
}

// recordTry counts a try, queues the next if there is to be one, and returns the delivery's new status.
func (s *sender) recordTry(d *delivery, failed *failure) v1.Delivery {
	s.mu.Lock()
	defer s.mu.Unlock()
	d.status.Tries++
	switch {
	case failed == nil:
		d.status.State = v1.DeliveryDelivered
		d.status.Problem = ""
	case failed.final || d.status.Tries >= maxTries:
		d.status.State = v1.DeliveryAbandoned
		d.status.Problem = failed.problem
	default:
		d.status.Problem = failed.problem
		backoff := s.options.RetryDelay << max(d.status.Tries-1, 0)
		s.queues[d.status.Target].AddAfter(d, max(backoff, failed.retryAfter))
	}
	return d.status
}
