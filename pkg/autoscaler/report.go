package autoscaler

import (
	"k8s.io/apimachinery/pkg/types"

	"github.com/ballast/ballast/internal/job/report"
)

// Report is what the controller tells the autoscaler about a job: which of its
// trainers train, how fast it goes, and what a resize costs it.
type Report = report.Report

// ReportReceiver is a Grants that takes whole reports. Without them the autoscaler
// learns of a job only what its status keeps.
type ReportReceiver interface {
	// Report is called on each reconcile of a job, once the job's status is stored.
	// It does not block.
	Report(job types.UID, report Report)
}
