package agent

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ballast/ballast/internal/agent/protocol"
)

func TestAGatedJobThatGrowsTrainsOnUntilTheNewWorkersAreReady(t *testing.T) {
	job := newJob(t)
	first, newcomer := job.addPod(), job.addPod()
	old := job.train(first)[0]
	old.expect("join", "go")
	beginStep(0, old)
	assert.True(t, first.report().Gated)

	job.announce(protocol.Generation{Members: members(first, newcomer), Gated: true}, first, newcomer)
	next := []*puppet{job.worker(2, 0), job.worker(2, 1)}
	next[0].tell("join")
	first.await(func(report *protocol.Report) bool { return report.Prepared == 2 })
	next[0].staysPut("a new worker passed join while the old one trained")
	beginStep(1, old)

	next[1].tell("join")
	first.awaitState(1, protocol.Stopping)
	stopAt(2, old)
	next[1].staysPut("a newcomer passed join before the checkpoint was saved")
	save(old)
	for _, worker := range next {
		assert.Equal(t, "go", worker.answer())
	}
}

func TestAGatedJobThatShrinksStopsWithoutWaitingForTheNewWorkers(t *testing.T) {
	job := newJob(t)
	stays, leaver := job.addPod(), job.addPod()
	old := job.train(stays, leaver)
	beginStep(0, old...)
	job.announce(protocol.Generation{Members: members(stays), Leavers: members(leaver), Gated: true}, stays)
	stays.awaitState(1, protocol.Stopping)
	stopAt(1, old...)
	save(old...)
	job.worker(2, 0).expect("join", "go")
}

func TestANewcomerWaitsForALeaversCheckpoint(t *testing.T) {
	job := newJob(t)
	leaver, newcomer := job.addPod(), job.addPod()
	old := job.train(leaver)[0]
	beginStep(0, old)

	job.announce(protocol.Generation{Members: members(newcomer), Leavers: members(leaver), Gated: true}, newcomer)
	next := job.worker(2, 0)
	next.tell("join")
	leaver.awaitState(1, protocol.Stopping)
	stopAt(1, old)
	next.staysPut("a newcomer passed join before the checkpoint was saved")
	save(old)
	assert.Equal(t, "go", next.answer())
}

func TestAMemberWaitsForAPeerThatWasDeletedByForce(t *testing.T) {
	job := newJob(t)
	stays, deleted := job.addPod(), job.addPod()
	old := job.train(deleted, stays)
	old[0].expect("ignore-sigterm", "done")
	deleted.evict()
	stays.awaitState(1, protocol.Stopped)

	// The operator knows nothing more of the pod, so it names no leaver.
	job.announce(protocol.Generation{Members: members(stays), Gated: true}, stays)
	next := job.worker(2, 0)
	next.tell("join")
	next.staysPut("the new rank 0 passed join while the old one could still save")
	old[0].tell("exit 0")
	assert.Equal(t, "go", next.answer())
}

func TestAMemberThatCannotBeReachedIsNamedAndAwaited(t *testing.T) {
	job := newJob(t)
	pod, late := job.addPod(), job.newPod()
	job.announce(protocol.Generation{Members: members(pod, late)}, pod)
	report := pod.await(func(report *protocol.Report) bool { return report.Awaited == late.uid })
	assert.Equal(t, protocol.Idle, report.State)

	// Only its peer tells it of the generation.
	late.start()
	assert.Equal(t, 2, job.worker(1, 1).worldSize)
	assert.Empty(t, pod.awaitState(1, protocol.Running).Awaited)
}

func TestWorkersOfAGenerationThatIsOvertakenNeverTrain(t *testing.T) {
	job := newJob(t)
	pod := job.addPod()
	job.announce(protocol.Generation{Members: members(pod, job.newPod()), Gated: true}, pod)
	overtaken := job.worker(1, 0)
	overtaken.tell("join")

	job.train(pod)[0].expect("join", "go")
	overtaken.awaitDeath()
}

func TestAgentsExitWithTheResultOfTheirWorkers(t *testing.T) {
	job := newJob(t)
	finishes, crashes, idle := job.addPod(), job.addPod(), job.addPod()
	workers := job.train(finishes, crashes)
	workers[0].tell("exit 0")
	assert.Zero(t, finishes.exitCode())
	workers[1].tell("exit 42")
	require.NotNil(t, crashes.awaitState(1, protocol.Stopped).Crash)

	job.announce(protocol.Generation{Final: true})
	for pod, want := range map[*testPod]int{crashes: 42, idle: exitStopped} {
		// The agent may exit before it has answered.
		_, _ = pod.call()
		assert.Equal(t, want, pod.exitCode())
	}
}
