package cron

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/ballast/ballast/internal/job/podspec"
	v1 "github.com/ballast/ballast/pkg/apis/paddlepaddle/v1"
)

// Check returns a schedule's calendar, or the first reason why it can make no run.
func Check(schedule *v1.ScheduledTrainingJob) (*Calendar, error) {
	if schedule.Spec.Undecoded != nil {
		return nil, errors.New(schedule.Spec.Undecoded.Error)
	}
	template := &schedule.Spec.JobTemplate
	if err := template.Spec.Validate(); err != nil {
		return nil, fmt.Errorf("spec.jobTemplate.%w", err)
	}
	path := field.NewPath("spec", "jobTemplate", "metadata")
	faults := slices.Concat(
		metavalidation.ValidateLabels(template.Labels, path.Child("labels")),
		apivalidation.ValidateAnnotations(template.Annotations, path.Child("annotations")),
	)
	if len(faults) > 0 {
		// They come in the order of a map, and a status must not change by itself.
		return nil, slices.MinFunc(faults, func(a, b *field.Error) int { return cmp.Compare(a.Error(), b.Error()) })
	}
	return Parse(schedule.Spec.Schedule, schedule.Spec.TimeZone, schedule.CreationTimestamp.Time)
}

// Labels returns what selects the runs of a schedule, and of earlier ones of its name.
func Labels(schedule *v1.ScheduledTrainingJob) map[string]string {
	return map[string]string{v1.LabelSchedule: podspec.LabelValue(schedule.Name)}
}

// Timestamp writes a time as in a run's annotation, and in messages.
func Timestamp(at time.Time) string { return at.UTC().Format(time.RFC3339) }

// RunAt returns the run that is due at a time. Its name follows from the time, so
// that it cannot be created twice.
func RunAt(schedule *v1.ScheduledTrainingJob, due time.Time) *v1.TrainingJob {
	run := newRun(schedule)
	run.Name = fmt.Sprintf("%s-%d", podspec.LabelValue(schedule.Name), due.Unix())
	metav1.SetMetaDataAnnotation(&run.ObjectMeta, v1.AnnotationScheduledTime, Timestamp(due))
	return run
}

// ManualRun returns a run outside the calendar, which the API server names.
func ManualRun(schedule *v1.ScheduledTrainingJob) *v1.TrainingJob {
	run := newRun(schedule)
	run.GenerateName = podspec.BaseName(schedule.Name) + "-manual-"
	return run
}

func newRun(schedule *v1.ScheduledTrainingJob) *v1.TrainingJob {
	template := schedule.Spec.JobTemplate.DeepCopy()
	labels := map[string]string{}
	maps.Copy(labels, template.Labels)
	maps.Copy(labels, Labels(schedule))
	// To block the owner's deletion would take a right that users of the plugin may lack.
	owner := metav1.NewControllerRef(schedule, v1.GroupVersion.WithKind(v1.ScheduledTrainingJobKind))
	owner.BlockOwnerDeletion = nil
	return &v1.TrainingJob{
		ObjectMeta: metav1.ObjectMeta{
			Namespace:       schedule.Namespace,
			Labels:          labels,
			Annotations:     template.Annotations,
			OwnerReferences: []metav1.OwnerReference{*owner},
		},
		Spec: template.Spec,
	}
}

// Runs holds the runs of one schedule by outcome, each list oldest first. Those
// that are being deleted are left out.
type Runs struct{ Active, Succeeded, Failed []*v1.TrainingJob }

// RunsOf picks a schedule's runs from some jobs.
func RunsOf(schedule *v1.ScheduledTrainingJob, jobs []v1.TrainingJob) (runs Runs) {
	for i := range jobs {
		job := &jobs[i]
		if !metav1.IsControlledBy(job, schedule) || job.DeletionTimestamp != nil {
			continue
		}
		switch {
		case !job.Status.Phase.Finished():
			runs.Active = append(runs.Active, job)
		case job.Status.Phase == v1.PhaseSucceeded:
			runs.Succeeded = append(runs.Succeeded, job)
		default:
			runs.Failed = append(runs.Failed, job)
		}
	}
	for _, list := range [][]*v1.TrainingJob{runs.Active, runs.Succeeded, runs.Failed} {
		slices.SortFunc(list, func(a, b *v1.TrainingJob) int {
			return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
		})
	}
	return runs
}
