package decide

import v1 "github.com/ballast/ballast/pkg/apis/paddlepaddle/v1"

// countSuccesses records the pods that have succeeded.
func countSuccesses(j *job) []change {
	var changes []change
	for _, p := range activeWith(j, succeeded) {
		changes = append(changes, markSucceeded{p.slot})
	}
	return changes
}

// checkSuccess ends a job that has met its successPolicy, unless a feature holds it.
func checkSuccess(j *job, advice Advice) []change {
	switch {
	case len(j.status.Succeeded) == 0 || !j.kind.isDone(j):
		return nil
	case advice.HoldSuccess != "":
		return []change{holdSuccess{advice.HoldSuccess}}
	}
	return []change{endJob{phase: v1.PhaseSucceeded, reason: "Completed", message: "The job has succeeded."}}
}
