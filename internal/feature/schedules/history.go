package schedules

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/ballast/ballast/internal/job/cron"
	v1 "github.com/ballast/ballast/pkg/apis/paddlepaddle/v1"
)

// The default history limits are those of a CronJob.
const (
	defaultSuccessfulLimit = 3
	defaultFailedLimit     = 1
)

// activeNames returns as many names of active runs as a status lists.
func activeNames(active []*v1.TrainingJob) []string {
	var names []string
	for _, run := range active[:min(len(active), maxActive)] {
		names = append(names, run.Name)
	}
	return names
}

// lastSuccess returns when a run last succeeded. The stored time counts too, since its run may be deleted.
func lastSuccess(stored *metav1.Time, succeeded []*v1.TrainingJob) *metav1.Time {
	latest := stored
	for _, run := range succeeded {
		end := run.Status.CompletionTime
		if end != nil && (latest == nil || latest.Before(end)) {
			latest = end.DeepCopy()
		}
	}
	return latest
}

// pastHistoryLimits returns the finished runs that are no longer to be kept.
func pastHistoryLimits(spec *v1.ScheduledTrainingJobSpec, runs cron.Runs) []*v1.TrainingJob {
	if spec.Undecoded != nil {
		// Limits that cannot be read may be higher than the defaults.
		return nil
	}
	return slices.Concat(
		allButNewest(runs.Succeeded, ptr.Deref(spec.SuccessfulJobsHistoryLimit, defaultSuccessfulLimit)),
		allButNewest(runs.Failed, ptr.Deref(spec.FailedJobsHistoryLimit, defaultFailedLimit)),
	)
}

func allButNewest(oldestFirst []*v1.TrainingJob, limit int32) []*v1.TrainingJob {
	keep := max(0, int(limit))
	return oldestFirst[:max(0, len(oldestFirst)-keep)]
}
