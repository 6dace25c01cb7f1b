package notifications

import (
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/ballast/ballast/pkg/apis/paddlepaddle/v1"
)

// progressLag is how far the progress in a status may be behind.
const progressLag = time.Minute

// events returns what there is to tell of a job whose status becomes next, and when
// to look again, if ever. Only changes count, so that a new target hears nothing
// of jobs that have long ended.
func (n *notifier) events(job *v1.TrainingJob, next *v1.TrainingJobStatus, now time.Time) (events []v1.Notification, lookAgain time.Time) {
	// The ID follows from when the event began, so that finding it again adds nothing to the outbox.
	add := func(event v1.NotificationEvent, began time.Time, message string) {
		id := fmt.Sprintf("%s-%s-%d", job.UID, event, began.Unix())
		events = append(events, v1.Notification{ID: id, Event: event, Time: metav1.NewTime(now), Message: message})
	}
	if job.Status.StartTime == nil && next.StartTime != nil {
		add(v1.EventStarted, next.StartTime.Time, "The job is training.")
	}
	switch {
	case job.Status.Phase.Finished():
		// Its end has been told.
	case next.Phase == v1.PhaseSuspended:
		// It stands still on purpose.
	case next.Phase == v1.PhaseSucceeded:
		add(v1.EventSucceeded, now, next.Reason)
	case next.Phase.Finished():
		add(v1.EventFailed, now, next.Reason)
	default:
		still := n.standstillOf(next)
		if still == nil {
			break
		}
		if now.Before(still.stuckAt) {
			return events, still.stuckAt
		}
		add(v1.EventStuck, still.since, still.message)
	}
	return events, time.Time{}
}

// standstill is the time since a job last moved.
type standstill struct {
	since time.Time
	// stuckAt is when the job counts as stuck if it has not moved by then, and message says so.
	stuckAt time.Time
	message string
}

// standstillOf returns nil for a job that cannot be stuck: one that the controller has
// not looked at yet, or that trains without reporting progress.
func (n *notifier) standstillOf(status *v1.TrainingJobStatus) *standstill {
	running := meta.FindStatusCondition(status.Conditions, v1.ConditionRunning)
	if running == nil {
		return nil
	}
	since := running.LastTransitionTime.Time
	if resumed := meta.FindStatusCondition(status.Conditions, v1.ConditionSuspended); resumed != nil {
		since = later(since, resumed.LastTransitionTime.Time)
	}
	limit := n.options.StuckAfter

	if running.Status != metav1.ConditionTrue {
		return &standstill{
			since: since,
			// A stored time is cut to whole seconds, so one more keeps the alarm from coming early.
			stuckAt: since.Add(limit + time.Second),
			message: fmt.Sprintf("The job has not trained for %v. %s", limit, status.Reason),
		}
	}
	if status.Progress == nil {
		return nil
	}
	since = later(since, status.Progress.UpdateTime.Time)
	return &standstill{
		since: since,
		// No progress is recorded while no operator leads, so that time does not count.
		stuckAt: later(since, n.leadingSince()).Add(limit + progressLag),
		message: fmt.Sprintf("The job has made no progress for %v.", limit),
	}
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
