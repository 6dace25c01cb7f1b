package decide

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/ballast/ballast/pkg/apis/paddlepaddle/v1"
)

// newcomerFailures are the ways in which a pod fails before it joins, and how long growth waits.
var newcomerFailures = map[string]struct {
	happen func(w *world, pod string)
	wait   time.Duration
	reason string
}{
	"crash":          {func(w *world, pod string) { w.exit(pod, 1) }, time.Minute, "exited with code 1; the job tries to grow again at"},
	"node's refusal": {(*world).refuse, 10 * time.Second, "A node refused one of the job's pods; the job tries to grow again at"},
}

func TestAFailedNewcomerDelaysOnlyGrowth(t *testing.T) {
	for name, failure := range newcomerFailures {
		for size, newcomer := range map[int32]string{2: t2, 3: t3} {
			w := running(t, collectiveSpec, size)
			w.grant.Trainers = size + 1
			w.step()
			failure.happen(w, newcomer)
			failedAt := w.now
			d := w.step()
			assert.Empty(t, d.Create, name)
			assert.Contains(t, d.Status.Reason, failure.reason)
			assert.Equal(t, failedAt.Add(failure.wait), d.Report.RetryTime, name)

			// The evicted member is replaced at once, and its replacement joins.
			w.delete(t0)
			require.Len(t, w.step().Create, 1, name)
			for range 2 {
				w.startPods()
				w.wait(newcomerWait / 2)
				w.step()
			}
			w.wait(newcomerWait / 2)
			assert.Empty(t, w.step().Create, name)
			assert.Len(t, w.members(), int(size), name)

			w.exit(t0, exitTerminated)
			w.now = failedAt.Add(failure.wait)
			d = w.step()
			assert.Len(t, d.Create, 1, name)
			assert.Nil(t, d.Status.GrowthRetry, name)
			assert.Zero(t, d.Status.Failed, name)
		}
	}
}

func TestNewcomersThatKeepFailingAreNotRecreatedAtOnce(t *testing.T) {
	for name, failure := range newcomerFailures {
		w := running(t, collectiveSpec, 2)
		w.grant.Trainers = 4
		w.step()
		for _, pod := range []string{t2, t3} {
			failure.happen(w, pod)
			assert.Empty(t, w.step().Create, name)
		}
		w.wait(failure.wait)
		for _, pod := range names(w.step().Create) {
			failure.happen(w, pod)
		}
		d := w.step()
		assert.Len(t, d.Retired, 2, name)
		assert.Empty(t, d.Create, name)
	}
}

func TestARaisedMinimumDoesNotWaitForGrowth(t *testing.T) {
	w := running(t, collectiveSpec, 2)
	w.grant.Trainers = 3
	w.step()
	w.exit(t2, 1)
	w.step()
	w.job.Spec.Trainer.MinInstance = 3
	assert.Len(t, w.step().Create, 1)
}

func TestTheStatusNamesWhatAWaitFollows(t *testing.T) {
	w := running(t, tolerantSpec, 2)
	w.settings.RetryDelay = 10 * time.Minute
	w.exit(t0, 1)
	assert.Equal(t, "Pod "+t0+" on node node exited with code 1; the job tries again at 2001-09-09T01:56:40Z, and has used 1 of its 6 retries.",
		w.step().Status.Reason, "a long delay is still a crash's")

	w = running(t, tolerantSpec, 2)
	w.exit(t0, 1)
	w.step()
	w.wait(time.Minute)
	w.refuse(names(w.step().Create)[0])
	assert.Equal(t, "A node refused one of the job's pods; the job tries again at 2001-09-09T01:47:50Z.",
		w.step().Status.Reason, "a recent crash is not to blame")

	w.wait(time.Minute)
	assert.Empty(t, w.step().Status.RetryCause)
}

func TestAWaitThatWasStoredWithoutItsCauseIsKept(t *testing.T) {
	w := running(t, tolerantSpec, 2)
	w.job.Status.RetryTime = &metav1.Time{Time: w.now.Add(time.Minute)}
	w.delete(t0)
	d := w.step()
	assert.Empty(t, d.Create)
	assert.Contains(t, d.Status.Reason, "One of the job's pods failed; the job tries again at 2001-09-09T01:47:40Z")
}

func TestATakenPortCostsNoRetry(t *testing.T) {
	w := running(t, with(collectiveSpec, `backoffLimit: 0, exitCodeRules: [{exitCodes: [1], action: FailJob}]`), 2)
	// The peer, which has called whatever holds the port, dies first.
	w.workersCrash(t1, 1, time.Second)
	w.workersCrash(t0, 1, 0)
	w.contacts[t0].Report.Crash.PortTaken = true
	status := w.step().Status
	assert.Zero(t, status.Failed)
	require.Len(t, status.Failures, 1)
	assert.Equal(t, v1.Failure{
		Time: metav1.NewTime(w.now), Pod: t0, Node: "node", ExitCode: 1, Reason: "PortTaken", Action: v1.ActionIgnore,
	}, status.Failures[0])

	w.wait(w.settings.RetryDelay)
	w.startPods()
	w.step()
	assert.Equal(t, []string{t0, t1}, w.members())
}
