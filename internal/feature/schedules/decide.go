// Package schedules decides which runs of a ScheduledTrainingJob to create, skip and
// delete. It reads no clock and makes no call: pkg/controller/scheduledtrainingjob
// carries its decisions out.
//
// A schedule's status.nextScheduleTime is the first time that has not been dealt
// with. It moves on only once that time's run exists or its skip is recorded, and a
// clock that is set back does not move it. So no time is lost or gets two runs.
package schedules

import (
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/ballast/ballast/internal/job/cron"
	v1 "github.com/ballast/ballast/pkg/apis/paddlepaddle/v1"
)

// Decision is what to do about a schedule. If Create is set, the caller tries to
// create it, and reports the result with RunCreated, RunRefused or NameTaken before
// it uses the other fields.
type Decision struct {
	// Schedule is the object as it was read.
	Schedule *v1.ScheduledTrainingJob
	// Status is the status to store.
	Status v1.ScheduledTrainingJobStatus
	// Due is the latest time that has come and was not dealt with before, or zero.
	Due time.Time
	// Create is the run to make for Due, or nil.
	Create *v1.TrainingJob
	// Replace holds the runs that concurrencyPolicy Replace deletes once Due's run exists.
	Replace []*v1.TrainingJob
	// Expire holds the runs past the history limits, to delete once Status is stored.
	Expire []*v1.TrainingJob

	now      time.Time
	runs     cron.Runs
	calendar *cron.Calendar
}

// Decide changes none of its arguments.
func Decide(schedule *v1.ScheduledTrainingJob, runs cron.Runs, now time.Time) *Decision {
	d := &Decision{Schedule: schedule, Status: *schedule.Status.DeepCopy(), now: now, runs: runs}
	d.Status.Active = activeNames(runs.Active)
	d.Status.LastSuccessfulTime = lastSuccess(d.Status.LastSuccessfulTime, runs.Succeeded)
	d.Expire = pastHistoryLimits(&schedule.Spec, runs)

	calendar, err := cron.Check(schedule)
	switch {
	case err != nil:
		d.abandonNextTime()
		d.setReady(v1.ReasonInvalidSpec, fmt.Sprintf("No run is made: %v.", err))
	case schedule.Spec.Suspend:
		d.abandonNextTime()
		d.setReady(reasonSuspended, "No run is made until spec.suspend is false.")
	default:
		d.calendar = calendar
		d.setReady(reasonScheduled, "Runs are made on schedule.")
		d.restartCalendarIfEdited()
		if next := d.Status.NextScheduleTime; next != nil && !next.After(now) {
			d.skipToLatestDue(next.Time)
			d.decideDueRun()
		}
	}
	return d
}

// restartCalendarIfEdited finds the next time of a schedule that is new, edited or
// resumed. The times before an edit or a resumption were never due.
func (d *Decision) restartCalendarIfEdited() {
	if d.Status.ObservedSchedule == d.calendar.String() && d.Status.NextScheduleTime != nil {
		return
	}
	from := d.now
	neverSeen := d.Schedule.Status.ObservedSchedule == "" && len(d.Schedule.Status.Conditions) == 0
	if neverSeen {
		// It may have been created while no operator ran.
		from = d.Schedule.CreationTimestamp.Time
	}
	d.abandonNextTime()
	if last := d.Status.LastScheduleTime; last != nil && last.After(from) {
		from = last.Time
	}
	d.Status.ObservedSchedule = d.calendar.String()
	d.setNextTime(d.calendar.Next(from))
}

// abandonNextTime clears the next time. If it had come, its run or its skip is recorded.
func (d *Decision) abandonNextTime() {
	next := d.Status.NextScheduleTime
	d.Status.NextScheduleTime = nil
	switch {
	case next == nil || next.After(d.now):
	case d.hasRun(next.Time):
		d.recordRun(next.Time)
	default:
		d.recordSkip(next.Time, skipEdited, "The schedule was edited or suspended before the run could be made.")
	}
}

// skipToLatestDue sets Due to the latest of the times that have come since first,
// and records the earlier ones as one skip.
func (d *Decision) skipToLatestDue(first time.Time) {
	d.Due = d.calendar.Latest(first, d.now)
	if first.Before(d.Due) && d.hasRun(first) {
		d.recordRun(first)
		first = d.calendar.Next(first)
	}
	if first.Before(d.Due) {
		d.recordSkip(first, skipMissed,
			fmt.Sprintf("%s, so of the runs due since then only that of %s counts.", d.whyLate(), cron.Timestamp(d.Due)))
	}
	d.setNextTime(d.Due)
}

// decideDueRun creates or skips the run of Due.
func (d *Decision) decideDueRun() {
	spec := &d.Schedule.Spec
	run := cron.RunAt(d.Schedule, d.Due)
	others := slices.DeleteFunc(slices.Clone(d.runs.Active), func(job *v1.TrainingJob) bool { return job.Name == run.Name })
	if spec.ConcurrencyPolicy == v1.ConcurrencyReplace {
		d.Replace = others
	}

	deadline := spec.StartingDeadlineSeconds
	switch {
	case d.hasRun(d.Due):
		d.recordRun(d.Due)
		d.setNextTime(d.calendar.Next(d.Due))
	case deadline != nil && d.now.Sub(d.Due) > time.Duration(*deadline)*time.Second:
		d.skipDue(skipTooLate, fmt.Sprintf("%s, and startingDeadlineSeconds (%d) has passed.", d.whyLate(), *deadline))
	case spec.ConcurrencyPolicy == v1.ConcurrencyForbid && len(others) > 0:
		d.skipDue(skipStillRunning, fmt.Sprintf("The run %s had not ended, and concurrencyPolicy is Forbid.", others[0].Name))
	default:
		d.Create = run
	}
}

// RunCreated records that Create now exists.
func (d *Decision) RunCreated() {
	d.recordRun(d.Due)
	d.setNextTime(d.calendar.Next(d.Due))
	active := slices.DeleteFunc(append(d.Status.Active, d.Create.Name), func(name string) bool {
		return slices.ContainsFunc(d.Replace, func(run *v1.TrainingJob) bool { return run.Name == name })
	})
	d.Status.Active = active[:min(len(active), maxActive)]
}

// RunRefused records the API server's refusal of Create. The run stays due, and replaces nothing.
func (d *Decision) RunRefused(refusal error) {
	d.Replace = nil
	d.setReady(ReasonRunRefused, fmt.Sprintf("The API server refuses the run: %v.", refusal))
}

// NameTaken skips the run, because a job that is not the schedule's has the name of Create.
func (d *Decision) NameTaken() {
	d.skipDue(skipNameTaken, fmt.Sprintf("Another job is named %s.", d.Create.Name))
}

// skipDue gives Due no run, so it replaces none either.
func (d *Decision) skipDue(reason, message string) {
	d.Replace = nil
	d.recordSkip(d.Due, reason, message)
	d.setNextTime(d.calendar.Next(d.Due))
}

// hasRun reports whether a time's run exists, as it may if the operator stopped
// before it had stored the status.
func (d *Decision) hasRun(due time.Time) bool {
	all := slices.Concat(d.runs.Active, d.runs.Succeeded, d.runs.Failed)
	return slices.ContainsFunc(all, func(job *v1.TrainingJob) bool {
		return job.Annotations[v1.AnnotationScheduledTime] == cron.Timestamp(due)
	})
}

// whyLate returns the start of a sentence on why a run was not made on time.
func (d *Decision) whyLate() string {
	if meta.IsStatusConditionFalse(d.Schedule.Status.Conditions, v1.ConditionReady) {
		return "The API server refused the run"
	}
	return "The operator was away or its clock jumped"
}
