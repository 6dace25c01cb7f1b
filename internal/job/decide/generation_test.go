package decide

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/types"

	"github.com/ballast/ballast/internal/agent/protocol"
	v1 "github.com/ballast/ballast/pkg/apis/paddlepaddle/v1"
)

func TestANewcomerEntersOnlyOnceItsAgentAnswers(t *testing.T) {
	w := running(t, collectiveSpec, 2)
	w.grant.Trainers = 4
	w.step()
	w.wait(time.Hour)
	w.step()
	assert.Equal(t, []string{t0, t1}, w.members())

	w.startPods()
	delete(w.contacts, t2)
	w.step()
	assert.Equal(t, []string{t0, t1}, w.members(), "one pause should serve both newcomers")
	w.wait(newcomerWait)
	w.step()
	assert.Equal(t, []string{t0, t1, t3}, w.members())
}

func TestALeaverIsDeletedOnceItHasStoppedOrAtADeadline(t *testing.T) {
	w := running(t, collectiveSpec, 4)
	w.grant.Trainers, w.grant.Reclaimed = 2, []string{t0}
	d := w.step()
	assert.Equal(t, []string{t1, t2}, w.members())
	assert.Len(t, d.Generation.Leavers, 2)
	require.Empty(t, d.Delete)

	w.contacts[t0].Report.State = protocol.Stopped
	assert.Equal(t, t0, w.step().Delete[0].Pod.Name)
	w.wait(leaveLimit + time.Second)
	assert.Equal(t, t3, w.step().Delete[0].Pod.Name)
}

func TestTheFirstCrashIsBlamedOnceAllHaveReported(t *testing.T) {
	w := running(t, collectiveSpec, 3)
	w.wait(time.Minute)
	w.workersCrash(t0, 1, 0)
	w.workersCrash(t1, 1, 0)
	assert.Zero(t, w.step().Status.Failed)
	w.workersCrash(t2, 9, time.Second)
	w.step()
	status := w.step().Status
	assert.EqualValues(t, 1, status.Failed)
	assert.Equal(t, t2, status.Failures[0].Pod)
	assert.Empty(t, w.members())
}

func TestWorkersThatDieWithALostNodeSpendNoRetry(t *testing.T) {
	w := running(t, collectiveSpec, 3)
	w.wait(time.Minute)
	w.workersCrash(t0, 1, 0)
	w.workersCrash(t2, 1, 0)
	w.step()
	w.fallSilent(t1)
	w.step()
	w.wait(silenceLimit)
	assert.Zero(t, w.step().Status.Failed)
	assert.Equal(t, []string{t0, t2}, w.members())
}

func TestAnOperatorThatReachesNoAgentChangesNothing(t *testing.T) {
	w := running(t, collectiveSpec, 2)
	w.fallSilent(t0)
	w.fallSilent(t1)
	w.wait(time.Hour)
	d := w.step()
	assert.Empty(t, d.Delete)
	assert.Equal(t, []string{t0, t1}, w.members())
	assert.Contains(t, d.Status.Reason, "cannot reach the agent of pod "+t0)
}

func TestAFinishingJobIsNotResized(t *testing.T) {
	w := running(t, collectiveSpec, 3)
	w.exit(t2, 0)
	w.step()
	for _, trainers := range []int32{2, 4} {
		w.grant.Trainers = trainers
		d := w.step()
		assert.Empty(t, append(d.Create, d.Delete...))
	}
	w.exit(t0, 0)
	w.exit(t1, 0)
	assert.Equal(t, v1.PhaseSucceeded, w.step().Status.Phase)
}

func TestARankThatSucceededRunsAgainIfAnotherCrashes(t *testing.T) {
	w := running(t, collectiveSpec, 2)
	w.exit(t1, 0)
	w.step()
	w.workersCrash(t0, 1, 0)
	w.step()
	w.wait(time.Minute)
	for range 2 {
		w.startPods()
		w.step()
	}
	assert.Equal(t, []string{t0, "job-trainer-1-1"}, w.members())
}

func TestAFailedCheckpointIsToldOnceThroughAnyChangeOfLeader(t *testing.T) {
	w := running(t, collectiveSpec, 2)
	for _, pod := range []types.UID{t0, t1} {
		w.contacts[pod].Report.Unsaved = 1
	}
	d := w.step()
	require.Len(t, d.Events, 1)
	assert.Equal(t, "CheckpointFailed", d.Events[0].Reason)
	assert.EqualValues(t, 1, d.Status.UnsavedGeneration)
	assert.Empty(t, w.step().Events, "a decision has no memory but the status")

	w.contacts[t0].Report.Unsaved = 7
	assert.Empty(t, w.step().Events, "the job has had no such generation")
}

func TestEachGenerationSaysWhyItWasFormed(t *testing.T) {
	w := running(t, collectiveSpec, 2)
	w.grant.Trainers = 3
	w.step()
	w.startPods()
	assert.Equal(t, []FormedGeneration{{Number: 2, Pods: []string{t0, t1, t2}, Resize: true, Why: "all granted trainers are ready"}}, w.step().Formed)
	w.startPods()
	w.delete(t1)
	assert.Equal(t, []FormedGeneration{{Number: 3, Pods: []string{t0, t2}, Resize: true, Why: "a member has left"}}, w.step().Formed)
	w.job.Spec.Suspend = true
	assert.Equal(t, []FormedGeneration{{Number: 4, Why: "the job is suspended"}}, w.step().Formed)
}
