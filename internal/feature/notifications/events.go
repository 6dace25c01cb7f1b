package notifications

import (
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/ballast/ballast/pkg/apis/paddlepaddle/v1"
)

const (
	maxKept = 10
	// progressLag is how far the progress in a status may be behind.
	progressLag = time.Minute
)

// events returns what there is to tell of a job whose status becomes next, and when
// to look again, if ever. Only changes count, so that a new target hears nothing
// of jobs that have long ended.
func (n *notifier) events(job *v1.TrainingJob, next *v1.TrainingJobStatus, now time.Time) (events []v1.Notification, again time.Time) {
	add := func(event v1.NotificationEvent, since time.Time, message string) {
		id := fmt.Sprintf("%s-%s-%d", job.UID, event, since.Unix())
		events = append(events, v1.Notification{ID: id, Event: event, Time: metav1.NewTime(now), Message: message})
	}
	if job.Status.StartTime == nil && next.StartTime != nil {
		add(v1.EventStarted, next.StartTime.Time, "The job is training.")
	}
	switch {
	case job.Status.Phase.Finished(), next.Phase == v1.PhaseSuspended:
	case next.Phase == v1.PhaseSucceeded:
		add(v1.EventSucceeded, now, next.Reason)
	case next.Phase.Finished():
		add(v1.EventFailed, now, next.Reason)
	default:
		since, due, message := n.standstill(next)
		if due.IsZero() || now.Before(due) {
			return events, due
		}
		add(v1.EventStuck, since, message)
	}
	return events, time.Time{}
}

// standstill returns since when a job has not moved, and when that makes it stuck.
// A job that trains without reporting progress is never stuck.
func (n *notifier) standstill(status *v1.TrainingJobStatus) (since, due time.Time, message string) {
	running := meta.FindStatusCondition(status.Conditions, v1.ConditionRunning)
	if running == nil {
		return since, due, ""
	}
	since = running.LastTransitionTime.Time
	if resumed := meta.FindStatusCondition(status.Conditions, v1.ConditionSuspended); resumed != nil {
		since = later(since, resumed.LastTransitionTime.Time)
	}
	wait := n.options.StuckAfter
	switch {
	case running.Status != metav1.ConditionTrue:
		// A stored time is cut to whole seconds.
		return since, since.Add(wait + time.Second), fmt.Sprintf("The job has not trained for %v. %s", wait, status.Reason)
	case status.Progress != nil:
		since = later(since, status.Progress.UpdateTime.Time)
		// No progress is recorded while no operator leads.
		return since, later(since, n.leadingSince()).Add(wait + progressLag), fmt.Sprintf("The job has made no progress for %v.", wait)
	}
	return since, due, ""
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

// post puts a notification into an outbox, once, for the targets that want it.
func post(outbox []v1.Notification, item v1.Notification, targets []*target) []v1.Notification {
	for _, t := range targets {
		if slices.Contains(t.Events, item.Event) {
			item.Deliveries = append(item.Deliveries, v1.Delivery{Target: t.Name, State: v1.DeliveryPending})
		}
	}
	if len(item.Deliveries) == 0 || slices.ContainsFunc(outbox, func(old v1.Notification) bool { return old.ID == item.ID }) {
		return outbox
	}
	outbox = append(outbox, item)
	old := max(0, len(outbox)-maxKept)
	return append(slices.DeleteFunc(outbox[:old], func(item v1.Notification) bool { return !pending(item) }), outbox[old:]...)
}

func pending(item v1.Notification) bool {
	return slices.ContainsFunc(item.Deliveries, func(d v1.Delivery) bool { return d.State == v1.DeliveryPending })
}
