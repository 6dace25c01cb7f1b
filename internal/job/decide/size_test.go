package decide

import (
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
)

// withStuckTrainer returns a job of four whose trainer 1 has a node and does not start.
func withStuckTrainer(t *testing.T, spec string) *world {
	w := newWorld(t, spec, 4)
	w.step()
	w.pod(t1).Spec.NodeName = "node"
	w.pod(t1).Status.Phase = corev1.PodPending
	for range 3 {
		w.startPods()
		w.wait(newcomerWait)
		w.step()
	}
	return w
}

func TestAShrinkLetsGoOfAStuckTrainerFirst(t *testing.T) {
	for _, spec := range []string{collectiveSpec, tolerantSpec} {
		w := withStuckTrainer(t, spec)
		assert.Equal(t, []string{t0, t2, t3}, w.step().Report.Training, spec)

		w.grant.Trainers = 2
		d := w.step()
		assert.Equal(t, []string{t1, t3}, names(d.Retired), spec)
		assert.Equal(t, []string{t0, t2}, d.Report.Training, spec)
	}
}

func TestAShrinkLetsGoOfTrainersOnALostNodeFirst(t *testing.T) {
	w := running(t, tolerantSpec, 4)
	w.loseNodeOf(t0)
	w.loseNodeOf(t1)
	w.grant.Trainers = 2
	assert.Equal(t, []string{t0, t1}, names(w.step().Retired))
}

func TestAShrinkThatOnlyDropsAStuckTrainerPausesNobody(t *testing.T) {
	w := withStuckTrainer(t, collectiveSpec)
	w.grant.Trainers = 3
	d := w.step()
	assert.Equal(t, []string{t1}, names(d.Delete))
	assert.Empty(t, d.Formed)
}

func TestTheReportTellsOfTheDecision(t *testing.T) {
	w := running(t, tolerantSpec, 3)
	w.exit(t0, 0)
	w.advice.HoldStart = "Wait."
	r := w.step().Report
	assert.EqualValues(t, 3, r.Size)
	assert.True(t, r.Started)
	assert.True(t, r.Held)
	assert.Equal(t, []string{"trainer-0"}, r.Succeeded)
	assert.Equal(t, []string{t1, t2}, r.Training)

	w.advice = Advice{FailReason: "GivenUp"}
	r = w.step().Report
	assert.True(t, r.Ended)
	assert.Zero(t, r.Size)
	assert.Empty(t, r.Training)
}
