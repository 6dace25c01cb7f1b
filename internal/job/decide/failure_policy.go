package decide

import (
	"fmt"
	"slices"
	"time"

	v1 "github.com/ballast/ballast/pkg/apis/paddlepaddle/v1"
)

// newcomerDelays is how many retry delays pass before growth is tried again after a
// newcomer crashed. It makes a minute by default: the cause is often a broken node.
const newcomerDelays = 6

// countCrash applies exitCodeRules and backoffLimit to a crash. A pod that fails its
// job stays active, so that it is kept for its logs.
func countCrash(j *job, c crash, retryDelay time.Duration, now time.Time) []change {
	if !isActive(&j.status, c.pod) {
		// The pod was retired with a peer, whose loss explains the crash.
		return nil
	}
	reach := j.kind.reachOfFailure(j, c.pod, now)
	if reach == alreadyCounted {
		return []change{retire{pod: c.pod, why: "it crashed while the job waited for a retry"}}
	}

	failure := c.failure(actionFor(c, j.spec.ExitCodeRules), now)
	limit := *j.spec.BackoffLimit
	switch {
	case failure.Action == v1.ActionFailJob:
		return []change{spendRetry{}, recordFailure{failure}, failJob("ExitCodeRule",
			"%s, which exitCodeRules makes final%s", describeFailure(failure), lastLine(failure.Output))}

	case reach == growthOnly:
		if failure.Action == v1.ActionRetry {
			retryDelay *= newcomerDelays
		}
		failure.Action = v1.ActionIgnore
		return []change{
			recordFailure{failure},
			delayGrowth(&j.status, 1, v1.RetryAfterCrash, now.Add(retryDelay)),
			retire{pod: c.pod, why: "it crashed before it joined"},
		}

	case failure.Action == v1.ActionIgnore:
		return slices.Concat(
			[]change{recordFailure{failure}},
			delayRetry(&j.status, v1.RetryAfterCrash, now.Add(retryDelay)),
			j.kind.restartAfter(j, c))

	case j.status.Failed >= limit:
		failure.Action = v1.ActionFailJob
		return []change{spendRetry{}, recordFailure{failure}, failJob("BackoffLimitExceeded",
			"%s, and backoffLimit allows %d retries%s", describeFailure(failure), limit, lastLine(failure.Output))}
	}
	return slices.Concat(
		[]change{spendRetry{}, recordFailure{failure}},
		delayRetry(&j.status, v1.RetryAfterCrash, now.Add(backoff(retryDelay, j.status.Failed))),
		j.kind.restartAfter(j, c))
}

func actionFor(c crash, rules []v1.ExitCodeRule) v1.ExitAction {
	if c.portTaken {
		// The script is not to blame, whatever its exit code, and the retry has other ports.
		return v1.ActionIgnore
	}
	for _, rule := range rules {
		if slices.Contains(rule.ExitCodes, c.exitCode) {
			return rule.Action
		}
	}
	return v1.ActionRetry
}

// checkRefusal ends a job whose objects no retry can make valid. If a job has run and
// its pods are malformed now, the fault lies elsewhere, as with a webhook that changes them.
func checkRefusal(status *v1.TrainingJobStatus, refusal Refusal) []change {
	hasRun := status.StartTime != nil || len(status.Attempts) > 0
	if !refusal.Malformed || (refusal.OfPod && hasRun) {
		return nil
	}
	return []change{failAsInvalid(refusal.Message)}
}

// checkAdvice ends a job that an optional feature has given up.
func checkAdvice(advice Advice) []change {
	if advice.FailReason == "" {
		return nil
	}
	return []change{failJob(advice.FailReason, "%s", advice.FailMessage)}
}

func failAsInvalid(cause string) change {
	return failJob(v1.ReasonInvalidSpec, "The job is invalid, so delete it and submit a corrected one: %s", sentence(cause))
}

func failJob(reason, format string, args ...any) change {
	return endJob{phase: v1.PhaseFailed, reason: reason, message: fmt.Sprintf(format, args...)}
}
