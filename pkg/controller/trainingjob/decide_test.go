package trainingjob

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"

	"github.com/ballast/ballast/internal/dev/proptest"
	"github.com/ballast/ballast/internal/job/podspec"
	v1 "github.com/ballast/ballast/pkg/apis/paddlepaddle/v1"
)

func TestMain(m *testing.M) { proptest.Run(m, 100) }

func TestWhatAPodsEndCosts(t *testing.T) {
	const name = "job-trainer-0-0"
	target := func(w *world, after time.Duration) {
		w.pod(name).Status.Conditions = []corev1.PodCondition{{Type: corev1.DisruptionTarget, Status: corev1.ConditionTrue, LastTransitionTime: metav1.NewTime(w.now.Add(after))}}
	}
	failed := func(reason, message string) func(*world) {
		return func(w *world) {
			w.pod(name).Status = corev1.PodStatus{Phase: corev1.PodFailed, Reason: reason, Message: message}
		}
	}
	for description, c := range map[string]struct {
		happen func(*world)
		want   outcome
	}{
		"exit 0":                     {func(w *world) { w.exit(name, 0) }, succeeded},
		"exit 0, then deleted":       {func(w *world) { w.exit(name, 0); w.delete(name) }, succeeded},
		"exit 0, then drained":       {func(w *world) { w.exit(name, 0); target(w, time.Minute) }, succeeded},
		"drained, then exit 0":       {func(w *world) { w.exit(name, 0); target(w, -time.Second) }, disrupted},
		"told to stop, then exit 0":  {func(w *world) { w.exit(name, 0); w.toldToStop.Insert(name) }, disrupted},
		"told to stop, then exit 15": {func(w *world) { w.exit(name, 15); w.toldToStop.Insert(name) }, disrupted},
		"exit 1":                     {func(w *world) { w.exit(name, 1) }, crashed},
		"exit 1, then deleted":       {func(w *world) { w.exit(name, 1); w.delete(name) }, crashed},
		"exit 137":                   {func(w *world) { w.exit(name, 137) }, crashed},
		"deleted, then exit 137":     {func(w *world) { w.exit(name, 137); w.delete(name) }, disrupted},
		"node pressure":              {failed("Evicted", "Container was using 2Gi, which exceeds its request"), disrupted},
		"own storage limit":          {failed("Evicted", "Container exceeded its local ephemeral storage limit"), crashed},
		"refused by the kubelet":     {failed("OutOfcpu", ""), rejected},
		"own deadline":               {failed("DeadlineExceeded", ""), crashed},
	} {
		w := running(t, tolerant, 2)
		c.happen(w)
		for range 2 {
			status := w.step().status
			assert.Equal(t, c.want == crashed, status.Failed == 1, description)
			assert.Equal(t, c.want == succeeded, len(status.Succeeded) == 1, description)
			assert.Equal(t, c.want == crashed || c.want == rejected, status.RetryTime != nil, description)
		}
	}
}

func TestRetriesWaitLongerUpToALimit(t *testing.T) {
	w := running(t, `{image: x, backoffLimit: 100, trainer: {}}`, 1)
	for attempt := range int32(30) {
		w.exit(podspec.PodName("job", podspec.Slot{Role: v1.RoleTrainer}, attempt), 1)
		delay := w.step().wake.Sub(w.now)
		assert.Equal(t, min(10*time.Second<<min(attempt, 10), 6*time.Minute), delay)
		w.wait(delay - time.Millisecond)
		require.Empty(t, w.step().create)
		w.wait(time.Millisecond)
		require.Len(t, w.step().create, 1)
	}
	assert.Len(t, w.job.Status.Failures, maxFailures)
}

func TestAPodOnADeadNodeBlocksItsSlotOnlyForItsGrace(t *testing.T) {
	w := running(t, tolerant, 4)
	w.delete("job-trainer-1-0")
	d := w.step()
	require.Empty(t, d.create)
	assert.Equal(t, 32*time.Second, d.wake.Sub(w.now))
	w.now = d.wake
	assert.Equal(t, "job-trainer-1-1", w.step().create[0].Name)
}

// TestCountsAreExact plays random faults, with decisions that are stored but whose
// actions are lost, as when the operator dies in between.
func TestCountsAreExact(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := running(t, tolerant, 3)
		w.job.Spec.BackoffLimit = new(int32(1000))
		var crashes int32
		live := func() []*corev1.Pod {
			return slices.DeleteFunc(slices.Clone(w.pods), func(pod *corev1.Pod) bool {
				slot, attempt, _ := podspec.Identify(pod)
				return slot.Role != v1.RoleTrainer || pod.Status.Phase != corev1.PodRunning || pod.DeletionTimestamp != nil || attempt < w.job.Status.Attempts[slot.String()]
			})
		}
		pick := func(t *rapid.T) string {
			if len(live()) == 0 {
				t.Skip()
			}
			return rapid.SampledFrom(live()).Draw(t, "pod").Name
		}
		t.Repeat(map[string]func(*rapid.T){
			"crash":  func(t *rapid.T) { w.exit(pick(t), 1); crashes++ },
			"evict":  func(t *rapid.T) { w.delete(pick(t)) },
			"grant":  func(t *rapid.T) { w.grant.Trainers = rapid.Int32Range(0, 9).Draw(t, "trainers") },
			"start":  func(*rapid.T) { w.startPods() },
			"wait":   func(*rapid.T) { w.wait(3 * time.Minute) },
			"decide": func(*rapid.T) { w.step() },
			"die":    func(*rapid.T) { w.job.Status = decide(w.facts).status },
			"": func(t *rapid.T) {
				assert.LessOrEqual(t, len(live()), 4)
				assert.LessOrEqual(t, len(w.job.Status.ScaleRecords.ScaleRecords), maxScaleRecords)
			},
		})
		settled := w.step().status
		assert.Equal(t, crashes, settled.Failed)
		w.step()
		again := w.step()
		assert.Empty(t, slices.Concat(again.create, again.yield, again.remove, again.release), "deciding again changes nothing")
	})
}

func TestAYieldedTrainerCostsNothingIfItsStatusIsLost(t *testing.T) {
	w := running(t, tolerant, 4)
	w.grant.Trainers, w.grant.Release = 3, []string{t1}
	lost := decide(w.facts)
	require.Equal(t, []*corev1.Pod{w.pod(t1)}, lost.yield)
	assert.Empty(t, lost.remove)

	w.delete(t1)
	w.exit(t1, exitTerminated)
	w.grant.Release = nil
	d := w.step()
	assert.Zero(t, d.status.Failed)
	assert.Equal(t, lost.status.Attempts, d.status.Attempts)
	assert.Empty(t, slices.Concat(d.create, d.yield, d.remove))
}

func TestAPodThatCrashesBeforeTheFirstStatusWaitsToBeCounted(t *testing.T) {
	w := newWorld(t, tolerant, 2)
	grant := w.grant
	w.step()
	w.startPods()
	w.exit(t0, 1)
	w.job.Status, w.grant = v1.TrainingJobStatus{}, nil
	assert.Zero(t, w.step().status)
	assert.NotEmpty(t, w.pod(t0).Finalizers)
	assert.Nil(t, w.pod(t0).DeletionTimestamp)

	w.grant = grant
	assert.EqualValues(t, 1, w.step().status.Failed)
}

func TestProgressAloneIsWrittenOnceAMinute(t *testing.T) {
	w := running(t, collective, 2)
	var writes int
	for done := range int64(60) {
		w.progress = &v1.Progress{Done: done}
		before := w.job.Status.Progress
		if after := w.step().status.Progress; before == nil || before.Done != after.Done {
			writes++
		}
		w.wait(5 * time.Second)
	}
	assert.Equal(t, 5, writes)
}
