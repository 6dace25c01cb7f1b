package decide

import (
	"k8s.io/apimachinery/pkg/api/meta"

	v1 "github.com/ballast/ballast/pkg/apis/paddlepaddle/v1"
)

// applySuspension applies spec.suspend.
func applySuspension(j *job) []change {
	switch {
	case j.spec.Suspend:
		const message = "The job is suspended; set spec.suspend to false to resume it."
		changes := []change{
			setCondition{kind: v1.ConditionSuspended, holds: true, reason: "Suspended", message: message},
			setStartTime{},
		}
		return append(changes, giveUpRoom(j, "Suspended", message, "the job is suspended")...)
	case meta.IsStatusConditionTrue(j.status.Conditions, v1.ConditionSuspended):
		return []change{
			setCondition{kind: v1.ConditionSuspended, reason: "Resumed", message: "The job was resumed."},
			setCondition{kind: v1.ConditionAdmitted, reason: "Resumed", message: "The job was resumed, and waits for room."},
		}
	}
	return nil
}

// giveUpRoom ends the job's admission and retires all its pods, at no cost in retries.
// The reason and the message are for the status, and why is for the log.
func giveUpRoom(j *job, reason, message, why string) []change {
	changes := []change{
		setCondition{kind: v1.ConditionAdmitted, reason: reason, message: message},
		setGranted{trainers: 0},
		setGrowthRetry{},
	}
	changes = append(changes, retireEveryPod(j, why)...)
	if len(membersOf(&j.status)) > 0 {
		changes = append(changes, formGeneration(j, nil, why)...)
	}
	return changes
}
