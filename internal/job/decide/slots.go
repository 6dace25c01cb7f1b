package decide

import (
	"slices"

	"github.com/ballast/ballast/internal/job/podspec"
	v1 "github.com/ballast/ballast/pkg/apis/paddlepaddle/v1"
)

// A job has slots, such as trainer-3, and each pod is one attempt in a slot. The
// status holds the attempt that each slot is at, and the slots that have succeeded.
// That puts a pod in one of three states:
//
//   - retired: its slot has moved on to a later attempt, so nothing it does counts;
//   - succeeded: it is its slot's attempt, and the slot has succeeded;
//   - active: otherwise.
//
// A pod leaves the active state in the same status write that counts its outcome,
// which is why an outcome counts exactly once.

func isRetired(status *v1.TrainingJobStatus, p *pod) bool {
	return p.attempt < currentAttempt(status, p.slot)
}

func isActive(status *v1.TrainingJobStatus, p *pod) bool {
	return !isRetired(status, p) && !hasSucceeded(status, p.slot)
}

func currentAttempt(status *v1.TrainingJobStatus, slot podspec.Slot) int32 {
	return status.Attempts[slot.String()]
}

// advanceSlot moves a slot on to an attempt, unless it is that far already.
func advanceSlot(status *v1.TrainingJobStatus, slot podspec.Slot, attempt int32) {
	if attempt <= currentAttempt(status, slot) {
		return
	}
	if status.Attempts == nil {
		status.Attempts = map[string]int32{}
	}
	status.Attempts[slot.String()] = attempt
}

// hasSucceeded relies on the list of successes being sorted, as a job may have thousands.
func hasSucceeded(status *v1.TrainingJobStatus, slot podspec.Slot) bool {
	if len(status.Succeeded) == 0 {
		return false
	}
	_, found := slices.BinarySearch(status.Succeeded, slot.String())
	return found
}

// successesOf returns how many slots of a role have succeeded.
func successesOf(status *v1.TrainingJobStatus, role v1.Role) int32 {
	var count int32
	for _, slot := range status.Succeeded {
		if podspec.ParseSlot(slot).Role == role {
			count++
		}
	}
	return count
}
