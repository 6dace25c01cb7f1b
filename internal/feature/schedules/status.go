package schedules

import (
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/ballast/ballast/pkg/apis/paddlepaddle/v1"
)

// Reasons of the Ready condition, beside v1.ReasonInvalidSpec.
const (
	reasonScheduled = "Scheduled"
	reasonSuspended = "Suspended"
	// ReasonRunRefused says that the API server would not create the run that is due.
	ReasonRunRefused = "RunRefused"
)

// Reasons of a skipped run.
const (
	skipEdited       = "Edited"
	skipMissed       = "Missed"
	skipNameTaken    = "NameTaken"
	skipStillRunning = "StillRunning"
	skipTooLate      = "TooLate"
)

// These bound the size of a status.
const (
	maxActive  = 100
	maxSkipped = 10
	// maxMessageLength is below the 1,024 of an event's note, in which the message is repeated.
	maxMessageLength = 900
)

// NewSkips returns the skips in Status that the schedule has not stored yet.
func (d *Decision) NewSkips() []v1.SkippedRun {
	return slices.DeleteFunc(slices.Clone(d.Status.Skipped), func(skip v1.SkippedRun) bool {
		return slices.ContainsFunc(d.Schedule.Status.Skipped, func(stored v1.SkippedRun) bool {
			return stored.Time.Equal(&skip.Time)
		})
	})
}

func (d *Decision) recordRun(due time.Time) {
	d.Status.LastScheduleTime = &metav1.Time{Time: due}
}

func (d *Decision) recordSkip(due time.Time, reason, message string) {
	all := append(d.Status.Skipped, v1.SkippedRun{Time: metav1.NewTime(due), Reason: reason, Message: message})
	d.Status.Skipped = all[max(0, len(all)-maxSkipped):]
}

// setNextTime takes the zero time to mean that none will come.
func (d *Decision) setNextTime(next time.Time) {
	d.Status.NextScheduleTime = nil
	if !next.IsZero() {
		d.Status.NextScheduleTime = &metav1.Time{Time: next}
	}
}

// setReady starts from the stored conditions, so that only the last call counts.
func (d *Decision) setReady(reason, message string) {
	ready := metav1.Condition{
		Type:               v1.ConditionReady,
		Status:             metav1.ConditionFalse,
		Reason:             reason,
		Message:            fmt.Sprintf("%.*s", maxMessageLength, message),
		ObservedGeneration: d.Schedule.Generation,
		LastTransitionTime: metav1.NewTime(d.now),
	}
	if reason == reasonScheduled {
		ready.Status = metav1.ConditionTrue
	}
	d.Status.Conditions = slices.Clone(d.Schedule.Status.Conditions)
	meta.SetStatusCondition(&d.Status.Conditions, ready)
}
