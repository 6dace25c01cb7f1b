package scheduledtrainingjob

import (
	"slices"

	"k8s.io/utils/ptr"

	"github.com/ballast/ballast/internal/job/cron"
	v1 "github.com/ballast/ballast/pkg/apis/paddlepaddle/v1"
)

const (
	defaultSuccessful, defaultFailed = 3, 1
	maxActive                        = 100
)

// keepHistory notes how the runs stand, and expires those past the history limits.
func (d *decision) keepHistory(runs cron.Runs) {
	var names []string
	for _, run := range runs.Active {
		names = append(names, run.Name)
	}
	d.listActive(names, nil)
	for _, run := range runs.Succeeded {
		if end := run.Status.CompletionTime; end != nil && (d.status.LastSuccessfulTime == nil || d.status.LastSuccessfulTime.Before(end)) {
			d.status.LastSuccessfulTime = end.DeepCopy()
		}
	}
	// Limits that cannot be read may be higher than the defaults.
	if spec := &d.object.Spec; spec.Undecoded == nil {
		d.expire = slices.Concat(
			allButNewest(runs.Succeeded, ptr.Deref(spec.SuccessfulJobsHistoryLimit, defaultSuccessful)),
			allButNewest(runs.Failed, ptr.Deref(spec.FailedJobsHistoryLimit, defaultFailed)),
		)
	}
}

func (d *decision) listActive(names []string, but []*v1.TrainingJob) {
	names = slices.DeleteFunc(names, func(name string) bool {
		return slices.ContainsFunc(but, func(run *v1.TrainingJob) bool { return run.Name == name })
	})
	d.status.Active = names[:min(len(names), maxActive)]
}

func allButNewest(runs []*v1.TrainingJob, keep int32) []*v1.TrainingJob {
	return runs[:max(0, len(runs)-max(0, int(keep)))]
}
