package trainingjob

import (
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ballast/ballast/internal/job/extension"
	v1 "github.com/ballast/ballast/pkg/apis/paddlepaddle/v1"
)

const (
	// progressInterval is the least time between writes that only progress causes.
	progressInterval = time.Minute
	// maxMessage bounds, in characters, text that quotes others.
	maxMessage = 1000
)

func (p *pass) setCondition(kind string, holds bool, reason, message string) {
	status := metav1.ConditionFalse
	if holds {
		status = metav1.ConditionTrue
	}
	meta.SetStatusCondition(&p.status.Conditions, metav1.Condition{
		Type: kind, Status: status, Reason: reason, Message: bounded(message),
		LastTransitionTime: metav1.NewTime(p.now),
	})
}

func bounded(message string) string { return fmt.Sprintf("%.*s", maxMessage, message) }

func (p *pass) fail(reason, format string, args ...any) {
	p.finish(v1.PhaseFailed, v1.ConditionFailed, reason, fmt.Sprintf(format, args...))
}

func (p *pass) finish(phase v1.Phase, condition, reason, message string) {
	p.status.Phase, p.status.Reason = phase, bounded(message)
	p.status.CompletionTime, p.status.RetryTime = &metav1.Time{Time: p.now}, nil
	p.status.Trainers.Granted, p.status.Trainers.Running = 0, 0
	p.setCondition(condition, true, reason, message)
	p.setCondition(v1.ConditionRunning, false, reason, "The job has ended.")
	p.setCondition(v1.ConditionAdmitted, false, reason, "The job has ended.")
}

// summarize fills in the parts of the status that only mirror other facts.
func (p *pass) summarize() {
	// A job gets its first status together with its first grant. Its first pods may be
	// there by then, and nothing may be done about them unrecorded.
	if p.status.Phase == "" {
		p.decision = decision{status: *p.job.Status.DeepCopy(), wake: p.wake}
		return
	}
	// One that ended under paddle-on-k8s-operator keeps the status that it has.
	if p.finished() && p.status.CompletionTime == nil {
		p.status = *p.job.Status.DeepCopy()
		return
	}
	p.status.ObservedGeneration = p.job.Generation
	for i := range p.status.Conditions {
		p.status.Conditions[i].ObservedGeneration = p.job.Generation
	}
	p.status.Released = p.finished() && !slices.ContainsFunc(p.all, func(pod *pod) bool { return !pod.terminal() })
	if p.spec != nil {
		p.status.Trainers.Min, p.status.Trainers.Max = p.sizes[0], p.sizes[len(p.sizes)-1]
		// The counts of a job that has ended stay as they were at its end.
		if !p.job.Status.Phase.Finished() {
			p.status.ReplicaStatuses = p.replicaStatuses()
		}
	}
	for _, advice := range p.advice {
		if advice.ShapeStatus != nil {
			advice.ShapeStatus(&p.status, extension.Decided{SuccessHeld: p.successHeld != ""})
		}
	}
	if !p.job.Status.Phase.Finished() {
		p.copyProgress()
	}
}

// copyProgress lets progress ride on any write, and cause one once a minute.
func (p *pass) copyProgress() {
	stored := p.status.Progress
	if p.progress != nil && (stored == nil || stored.Done != p.progress.Done) {
		if stored == nil || !equality.Semantic.DeepEqual(p.status, p.job.Status) || p.elapsed(stored.UpdateTime.Time, progressInterval) {
			p.status.Progress = p.progress.DeepCopy()
			p.status.Progress.UpdateTime = metav1.NewTime(p.now)
		}
	}
	if progress := p.status.Progress; progress != nil && p.finished() {
		progress.RemainingSeconds = 0
		if p.status.Phase == v1.PhaseSucceeded {
			// A script reports before each step, so never the last one.
			progress.Done = max(progress.Done, progress.Total)
		}
	}
}

// The states of a pod, and of a role, in replica_statuses.
const (
	stateStarting  = "starting"
	stateRunning   = "running"
	stateFailed    = "failed"
	stateSucceeded = "succeeded"
)

func (p *pass) replicaStatuses() (statuses []v1.ReplicaStatus) {
	for _, role := range v1.Roles() {
		counts := map[string]int32{}
		if done := p.successes(role); done > 0 {
			counts[stateSucceeded] = done
		}
		for _, pod := range p.active(role) {
			switch {
			case pod.ended() || p.status.Phase == v1.PhaseFailed && p.lastFailed(pod):
				counts[stateFailed]++
			case pod.running():
				counts[stateRunning]++
			default:
				counts[stateStarting]++
			}
		}
		// Pods about to be created are counted, which saves a write when they appear.
		for _, pod := range p.create {
			if pod.Labels[v1.LabelRole] == string(role) && !p.refusal.pod {
				counts[stateStarting]++
			}
		}
		for _, state := range []string{stateFailed, stateRunning, stateStarting, stateSucceeded} {
			if counts[state] > 0 {
				statuses = append(statuses, v1.ReplicaStatus{TrainingResourceType: string(role), State: state, ResourceStates: counts})
				break
			}
		}
	}
	return statuses
}

func (p *pass) lastFailed(pod *pod) bool {
	return len(p.status.Failures) > 0 && p.status.Failures[len(p.status.Failures)-1].Pod == pod.Name
}
