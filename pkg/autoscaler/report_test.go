package autoscaler

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/ballast/ballast/internal/autoscale/batch"
	v1 "github.com/ballast/ballast/pkg/apis/paddlepaddle/v1"
)

// status lays YAML over a job's status.
func (w *world) status(text string) func(*v1.TrainingJob) {
	return func(job *v1.TrainingJob) { job.Status = *parse[v1.TrainingJobStatus](w.t, text) }
}

func TestAReportThatComesBeforeItsJobIsKept(t *testing.T) {
	w := newWorld(t, 1)
	w.node("a", 4)
	w.setReport("younger", Report{Size: 3}, w.now)
	w.wait(time.Second)
	w.job("older", 3, 3)
	w.job("younger", 3, 3)
	w.expect("younger", 3, "FixedSize")
	assert.Empty(t, w.unclaimedReports)
}

func TestAReportThatComesAfterItsJobsDeletionIsDropped(t *testing.T) {
	w, job := fullWorld(t)
	w.deleteJob(job.UID)
	assert.Equal(t, batch.None, w.setReport(job.UID, Report{Size: 8}, w.now))
	w.wait(time.Hour)
	w.wait(0)
	assert.Empty(t, w.jobs)
	assert.Empty(t, w.unclaimedReports)
}

func TestTheStatusStandsInOnlyUntilTheFirstReport(t *testing.T) {
	w, _ := fullWorld(t)
	assert.Equal(t, batch.None, w.setJob(w.newJob("j", 1, 20, w.status(`reason: reworded`))))
	w.job("j", 1, 20, w.status(`succeeded: [trainer-0]`))
	w.expect("j", 8, "Finishing")

	w.setReport("j", Report{Size: 8}, w.now)
	w.job("j", 1, 20, w.status(`{succeeded: [trainer-0], phase: Failed}`))
	w.expect("j", 8, "AtTarget")
}

func TestAnOlderStatusDoesNotUndoWhatWasObserved(t *testing.T) {
	w, _ := fullWorld(t)
	const speeds = `total: 100000, pauseSeconds: 20, speeds: [{trainers: 8, speed: 1, seconds: 60}]`
	w.observe("j", parse[v1.Progress](t, `{done: 99995, `+speeds+`}`))
	w.job("j", 1, 20, w.status(`progress: {done: 1, `+speeds+`}`))
	w.node("c", 4)
	w.expect("j", 8, "NoGain")
}

func TestANewLeaderFinishesAShrinkThatWasStored(t *testing.T) {
	w := newWorld(t, 1)
	w.node("a", 4)
	job := w.job("j", 1, 4, w.status(`{conditions: [{type: Admitted, status: "True"}], trainers: {granted: 2}}`))
	w.trainers(job, on("a", 4)...)
	w.pod("web", 2, "")
	assert.Empty(t, w.expect("j", 2, "AtTarget").Release, "the room is not reclaimed a second time")
}

func TestAJobWithPodsAndNoStatusKeepsItsTrainers(t *testing.T) {
	w := newWorld(t, 1)
	w.node("a", 3)
	w.job("older", 3, 3)
	w.trainers(w.job("j", 3, 3), on("a", 3)...)
	w.expect("j", 3, "FixedSize")
	w.expect("older", 0, "WaitingForRoom")
}

func TestAJobThatIsNoLongerHeldGetsItsRoomBackAtOnce(t *testing.T) {
	w := newWorld(t, 1)
	w.node("a", 4)
	w.job("j", 3, 3)
	w.setReport("j", Report{Held: true}, w.now)
	w.wait(4 * basePatience)
	w.expect("j", 3, "PodsNotCreated")
	w.setReport("j", Report{Size: 3}, w.now)
	w.expect("j", 3, "FixedSize")
	w.wait(4*basePatience - time.Second)
	w.expect("j", 3, "FixedSize")
}

// A gang is held for a moment at each start, until its PodGroup exists.
func TestAHoldDoesNotExcuseStartsThatWereRolledBack(t *testing.T) {
	w := newWorld(t, 1)
	w.node("a", 4)
	job := w.job("j", 2, 2)
	for _, backoff := range []time.Duration{2 * basePatience, 8 * basePatience} {
		w.expect("j", 2, "FixedSize")
		for _, held := range []bool{true, false} {
			w.setReport("j", Report{Size: 2, Held: held}, w.now)
			w.expect("j", 2, "FixedSize")
		}
		w.trainers(job, "", "")
		w.wait(basePatience)
		w.remove("j-trainer-0-0", "j-trainer-1-0")
		w.wait(backoff - time.Second)
		w.expect("j", 0, "StartRolledBack")
		w.wait(time.Second)
	}
}

func TestPodsThatWaitForARetryHaveNotStalled(t *testing.T) {
	w, _ := fullWorld(t)
	w.remove("j-trainer-7-0")
	w.setReport("j", Report{Size: 8, RetryTime: w.now.Add(time.Hour)}, w.now)
	w.wait(time.Hour + 4*basePatience - time.Second)
	w.expect("j", 8, "AtTarget")
	w.wait(time.Second)
	w.expect("j", 7, "Unschedulable")
}
