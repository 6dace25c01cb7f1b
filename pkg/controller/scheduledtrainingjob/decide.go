package scheduledtrainingjob

import (
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ballast/ballast/internal/job/cron"
	v1 "github.com/ballast/ballast/pkg/apis/paddlepaddle/v1"
)

// Reasons of the Ready condition.
const (
	reasonScheduled = "Scheduled"
	reasonSuspended = "Suspended"
	reasonRefused   = "RunRefused"
)

const maxSkipped, maxMessage = 10, 900

// decision is what to do about a schedule. Its status.nextScheduleTime is the
// first time that has not been dealt with. It moves on only once that time's run
// exists or its skip is recorded, and a clock that is set back does not move it.
type decision struct {
	object   *v1.ScheduledTrainingJob
	now      time.Time
	calendar *cron.Calendar
	status   v1.ScheduledTrainingJobStatus

	// create is the run to make for the time due, or nil.
	create *v1.TrainingJob
	due    time.Time
	// replace holds the runs to delete once that one exists.
	replace []*v1.TrainingJob
	// expire holds the runs to delete once the status is stored.
	expire []*v1.TrainingJob
}

// decide is pure: it reads no clock and makes no call.
func decide(object *v1.ScheduledTrainingJob, runs cron.Runs, now time.Time) *decision {
	d := &decision{object: object, now: now, status: *object.Status.DeepCopy()}
	d.keepHistory(runs)

	var err error
	switch d.calendar, err = cron.Check(object); {
	case err != nil:
		d.dropNext(runs)
		d.setReady(v1.ReasonInvalidSpec, fmt.Sprintf("No run is made: %v.", err))
	case object.Spec.Suspend:
		d.dropNext(runs)
		d.setReady(reasonSuspended, "No run is made until spec.suspend is false.")
	default:
		d.setReady(reasonScheduled, "Runs are made on schedule.")
		d.followEdits(runs)
		d.takeDue(runs)
	}
	return d
}

// followEdits starts the calendar afresh after an edit or a pause. Its times
// before then were never due.
func (d *decision) followEdits(runs cron.Runs) {
	if d.status.ObservedSchedule == d.calendar.String() && d.status.NextScheduleTime != nil {
		return
	}
	from := d.now
	if d.object.Status.ObservedSchedule == "" && len(d.object.Status.Conditions) == 0 {
		from = d.object.CreationTimestamp.Time
	}
	d.dropNext(runs)
	if last := d.status.LastScheduleTime; last != nil && last.After(from) {
		from = last.Time
	}
	d.status.ObservedSchedule = d.calendar.String()
	d.moveTo(d.calendar.Next(from))
}

// dropNext gives up the next time, and accounts for it if it had come.
func (d *decision) dropNext(runs cron.Runs) {
	if next := d.status.NextScheduleTime; next != nil && !next.After(d.now) && !d.noteMade(runs, next.Time) {
		d.skip(next.Time, "Edited", "The schedule was edited or suspended before the run could be made.")
	}
	d.status.NextScheduleTime = nil
}

// takeDue deals with the times that have come. Only the latest may get a run.
func (d *decision) takeDue(runs cron.Runs) {
	next := d.status.NextScheduleTime
	if next == nil || next.After(d.now) {
		return
	}
	spec, first := &d.object.Spec, next.Time
	d.due = d.calendar.Latest(first, d.now)
	if first.Before(d.due) && d.noteMade(runs, first) {
		first = d.calendar.Next(first)
	}
	if first.Before(d.due) {
		d.skip(first, "Missed", "%s, so of the runs due since then only that of %s counts.", d.whyLate(), stamp(d.due))
	}
	d.moveTo(d.due)

	run := cron.RunAt(d.object, d.due)
	others := slices.DeleteFunc(slices.Clone(runs.Active), func(job *v1.TrainingJob) bool { return job.Name == run.Name })
	switch deadline := spec.StartingDeadlineSeconds; {
	case d.noteMade(runs, d.due):
	case deadline != nil && d.now.Sub(d.due) > time.Duration(*deadline)*time.Second:
		d.skipDue("TooLate", "%s, and startingDeadlineSeconds (%d) has passed.", d.whyLate(), *deadline)
		return
	case spec.ConcurrencyPolicy == v1.ConcurrencyForbid && len(others) > 0:
		d.skipDue("StillRunning", "The run %s had not ended, and concurrencyPolicy is Forbid.", others[0].Name)
		return
	default:
		d.create = run
	}
	if spec.ConcurrencyPolicy == v1.ConcurrencyReplace {
		d.replace = others
	}
	if d.create == nil {
		d.moveTo(d.calendar.Next(d.due))
	}
}

// noteMade reports whether a time's run exists, as it may if the operator stopped
// before it had stored the status.
func (d *decision) noteMade(runs cron.Runs, due time.Time) bool {
	made := slices.ContainsFunc(slices.Concat(runs.Active, runs.Succeeded, runs.Failed), func(job *v1.TrainingJob) bool {
		return job.Annotations[v1.AnnotationScheduledTime] == stamp(due)
	})
	if made {
		d.status.LastScheduleTime = &metav1.Time{Time: due}
	}
	return made
}

// created records that the run now exists.
func (d *decision) created() {
	d.status.LastScheduleTime = &metav1.Time{Time: d.due}
	d.moveTo(d.calendar.Next(d.due))
	d.listActive(append(d.status.Active, d.create.Name), d.replace)
}

// refused leaves the run due, to be tried again.
func (d *decision) refused(err error) {
	d.replace = nil
	d.setReady(reasonRefused, fmt.Sprintf("The API server refuses the run: %v.", err))
}

func (d *decision) whyLate() string {
	if meta.IsStatusConditionFalse(d.object.Status.Conditions, v1.ConditionReady) {
		return "The API server refused the run"
	}
	return "The operator was away or its clock jumped"
}

func (d *decision) skipDue(reason, format string, args ...any) {
	d.replace = nil
	d.skip(d.due, reason, format, args...)
	d.moveTo(d.calendar.Next(d.due))
}

func (d *decision) skip(due time.Time, reason, format string, args ...any) {
	all := append(d.status.Skipped, v1.SkippedRun{Time: metav1.NewTime(due), Reason: reason, Message: fmt.Sprintf(format, args...)})
	d.status.Skipped = all[max(0, len(all)-maxSkipped):]
}

func (d *decision) moveTo(next time.Time) {
	if d.status.NextScheduleTime = nil; !next.IsZero() {
		d.status.NextScheduleTime = &metav1.Time{Time: next}
	}
}

// setReady starts from the stored condition, so that only the last call counts.
func (d *decision) setReady(reason, message string) {
	ready := metav1.Condition{
		Type: v1.ConditionReady, Status: metav1.ConditionFalse, Reason: reason, Message: fmt.Sprintf("%.*s", maxMessage, message),
		ObservedGeneration: d.object.Generation, LastTransitionTime: metav1.NewTime(d.now),
	}
	if reason == reasonScheduled {
		ready.Status = metav1.ConditionTrue
	}
	d.status.Conditions = slices.Clone(d.object.Status.Conditions)
	meta.SetStatusCondition(&d.status.Conditions, ready)
}

func stamp(at time.Time) string { return at.UTC().Format(time.RFC3339) }
