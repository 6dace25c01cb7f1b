package notifications

import (
	"slices"

	v1 "github.com/ballast/ballast/pkg/apis/paddlepaddle/v1"
)

// maxKept is how many notifications an outbox keeps, beside older ones that are still pending.
const maxKept = 10

// addToOutbox adds a notification, once, for the targets that want it. A job's outbox
// is its status.notifications.items, oldest first.
func addToOutbox(outbox []v1.Notification, item v1.Notification, targets []*target) []v1.Notification {
	for _, t := range targets {
		if slices.Contains(t.Events, item.Event) {
			item.Deliveries = append(item.Deliveries, v1.Delivery{Target: t.Name, State: v1.DeliveryPending})
		}
	}
	known := slices.ContainsFunc(outbox, func(other v1.Notification) bool { return other.ID == item.ID })
	if known || len(item.Deliveries) == 0 {
		return outbox
	}
	outbox = append(outbox, item)

	var kept []v1.Notification
	for i, notification := range outbox {
		if i >= len(outbox)-maxKept || isPending(notification) {
			kept = append(kept, notification)
		}
	}
	return kept
}

func isPending(item v1.Notification) bool {
	return slices.ContainsFunc(item.Deliveries, func(d v1.Delivery) bool { return d.State == v1.DeliveryPending })
}
