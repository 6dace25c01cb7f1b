package notifications

import (
	"context"
	"sync"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"

	v1 "github.com/ballast/ballast/pkg/apis/paddlepaddle/v1"
)

const maxTries = 8

// courier carries stored notifications to targets. Each target has a queue of its
// own, so a slow one delays no other.
type courier struct {
	options Options
	log     logr.Logger
	wake    func(types.NamespacedName)
	queues  map[string]workqueue.TypedDelayingInterface[*parcel]

	mu sync.Mutex
	// parcels holds each delivery of a job until its end is in the job's status.
	parcels map[types.UID]map[parcelKey]*parcel
}

type parcelKey struct{ id, target string }

type parcel struct {
	message message
	// delivery is guarded by the courier's lock.
	delivery v1.Delivery
}

func newCourier(options Options, log logr.Logger) *courier {
	c := &courier{options: options, log: log, queues: map[string]workqueue.TypedDelayingInterface[*parcel]{}, parcels: map[types.UID]map[parcelKey]*parcel{}}
	for name := range options.Targets {
		c.queues[name] = workqueue.NewTypedDelayingQueue[*parcel]()
	}
	return c
}

// collect queues what is pending in a stored job. It must see a job's versions in order.
func (c *courier) collect(job *v1.TrainingJob) {
	if job.Status.Notifications == nil || job.Spec.ManagedElsewhere() {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	known, open := c.parcels[job.UID], map[parcelKey]*parcel{}
	for _, item := range job.Status.Notifications.Items {
		for _, delivery := range item.Deliveries {
			key := parcelKey{item.ID, delivery.Target}
			if delivery.State != v1.DeliveryPending || c.options.Targets.usable(key.target, job.Namespace) == nil {
				continue
			}
			if open[key] = known[key]; open[key] == nil {
				open[key] = &parcel{newMessage(job, item), delivery}
				c.queues[key.target].Add(open[key])
			}
		}
	}
	if c.parcels[job.UID] = open; len(open) == 0 {
		delete(c.parcels, job.UID)
	}
}

// orphan forgets a deleted job. What is queued for it is still sent.
func (c *courier) orphan(job types.UID) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.parcels, job)
}

// report writes into a job's outbox how far its deliveries have got.
func (c *courier) report(job *v1.TrainingJob, outbox []v1.Notification) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, item := range outbox {
		for i, stored := range item.Deliveries {
			switch p := c.parcels[job.UID][parcelKey{item.ID, stored.Target}]; {
			case stored.State != v1.DeliveryPending:
			case p != nil:
				item.Deliveries[i] = p.delivery
			case c.options.Targets.usable(stored.Target, job.Namespace) == nil:
				item.Deliveries[i].State, item.Deliveries[i].Problem = v1.DeliveryAbandoned, "The admin has removed the target."
			}
		}
	}
}

// serve sends one target's parcels until ctx ends.
func (c *courier) serve(ctx context.Context, t *target) {
	queue := c.queues[t.Name]
	drain(ctx, queue, func(p *parcel) {
		failed := t.send(ctx, p.message)
		if failed != nil && ctx.Err() != nil {
			return
		}
		job := types.NamespacedName{Namespace: p.message.Job.Namespace, Name: p.message.Job.Name}
		defer c.wake(job)
		c.mu.Lock()
		defer c.mu.Unlock()
		d := &p.delivery
		if d.Tries++; failed == nil {
			d.State, d.Problem = v1.DeliveryDelivered, ""
			return
		}
		if d.Problem = failed.problem; failed.final || d.Tries >= maxTries {
			d.State = v1.DeliveryAbandoned
		} else {
			queue.AddAfter(p, max(c.options.RetryDelay<<max(d.Tries-1, 0), failed.retryAfter))
		}
		c.log.Info("A notification was not delivered", "job", job, "target", t.Name, "tries", d.Tries, "state", d.State, "problem", d.Problem, "cause", failed.cause)
	})
}
