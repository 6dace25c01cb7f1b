package notifications

import (
	"testing"
	"time"

	"github.com/go-logr/logr"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	v1 "github.com/ballast/ballast/pkg/apis/paddlepaddle/v1"
)

func TestADeliveryIsQueuedOnceAndItsEndIsStored(t *testing.T) {
	for name, c := range map[string]struct {
		failed *failure
		tries  int
		want   v1.Delivery
	}{
		"accepted":         {nil, 1, v1.Delivery{State: v1.DeliveryDelivered, Tries: 1}},
		"refused for good": {&failure{problem: "404", final: true}, 1, v1.Delivery{State: v1.DeliveryAbandoned, Tries: 1, Problem: "404"}},
		"down for a while": {&failure{problem: "503"}, 2, v1.Delivery{State: v1.DeliveryPending, Tries: 2, Problem: "503"}},
		"down for ever":    {&failure{problem: "503"}, maxTries, v1.Delivery{State: v1.DeliveryAbandoned, Tries: maxTries, Problem: "503"}},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSender(Options{Targets: Targets{"chat": {}}, RetryDelay: time.Hour}, logr.Discard())
			queue := s.queues["chat"]
			defer queue.ShutDown()
			outbox := []v1.Notification{{ID: "id", Deliveries: []v1.Delivery{
				{Target: "chat", State: v1.DeliveryPending},
				{Target: "removed", State: v1.DeliveryPending},
			}}}
			job := &v1.TrainingJob{Status: v1.TrainingJobStatus{Notifications: &v1.NotificationStatus{Items: outbox}}}

			s.enqueuePending(job)
			s.enqueuePending(job)
			require.Equal(t, 1, queue.Len())
			queued, _ := queue.Get()
			for range c.tries {
				s.recordTry(queued, c.failed)
			}
			s.updateOutbox(job, outbox)
			c.want.Target = "chat"
			assert.Equal(t, c.want, outbox[0].Deliveries[0])
			assert.Equal(t, v1.DeliveryAbandoned, outbox[0].Deliveries[1].State)

			s.enqueuePending(job)
			assert.Equal(t, c.want.State == v1.DeliveryPending, len(s.deliveries) > 0, "only what is pending is remembered")
		})
	}
}
