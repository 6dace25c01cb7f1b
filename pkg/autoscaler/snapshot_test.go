package autoscaler

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/dump"

	"github.com/ballast/ballast/internal/autoscale/ledger"
	v1 "github.com/ballast/ballast/pkg/apis/paddlepaddle/v1"
)

// takeSnapshot runs the steps of a pass up to the snapshot.
func (w *world) takeSnapshot() (ledger.Result, assessedJobs) {
	cluster := w.ledger.Freeze()
	defer cluster.Unfreeze()
	jobs := w.assessJobs(cluster, w.now)
	return w.snapshot(cluster, w.now, jobs), jobs
}

func TestTakingASnapshotChangesNothing(t *testing.T) {
	w, _ := fullWorld(t)
	w.ledger.Set(parse[corev1.ResourceQuota](t, `{metadata: {namespace: team, name: budget}, spec: {hard: {cpu: 50}}}`))
	w.pod("web", 2, "")
	require.Len(t, w.expect("j", 6, "AtTarget").Release, 2)
	w.terminate("j-trainer-7-0")
	w.trainers(w.job("stalling", 2, 2, func(j *v1.TrainingJob) { j.Spec.HostNetwork = true }), "", "")
	w.job("refused", 1, 1, func(j *v1.TrainingJob) { j.Spec.PriorityClassName = "missing" })
	w.job("waiting", 30, 30)
	w.wait(0)

	cluster := w.ledger.Freeze()
	defer cluster.Unfreeze()
	jobs := w.assessJobs(cluster, w.now)
	// The dump follows every pointer, those into the ledger too.
	before := dump.ForHash([]any{w.state, jobs})
	first := w.snapshot(cluster, w.now, jobs)
	w.snapshot(cluster, w.now.Add(time.Hour), jobs) // Every wait is over by then.
	second := w.snapshot(cluster, w.now, jobs)

	assert.True(t, before == dump.ForHash([]any{w.state, jobs}), "the state or the ledger has changed")
	assert.Equal(t, first, second)
	assert.Len(t, first.PendingPods, 1)
	assert.EqualValues(t, 4000, first.Quotas[0].Leaving, "two trainers for the pod, and two for the job that stalls")
}

func TestThePlannerIsToldWhichTrainersTrain(t *testing.T) {
	// Trainer 0 has no node and trainer 1 is stuck. The containers of 2, 3 and 4 run.
	for name, c := range map[string]struct {
		oldStyle bool
		reported []int
		want     []string
	}{
		"members, then newcomers":      {reported: []int{4, 3}, want: []string{"3 true", "4 true", "2 false", "1 false"}},
		"before the first generation":  {want: []string{"2 true", "3 true", "4 true", "1 false"}},
		"after a member was lost":      {reported: []int{4}, want: []string{"4 true", "2 true", "3 true", "1 false"}},
		"a member that does not run":   {reported: []int{1, 3, 4}, want: []string{"3 true", "4 true", "2 false", "1 false"}},
		"a job that is not collective": {oldStyle: true, reported: []int{4, 3}, want: []string{"2 true", "3 true", "4 true", "1 false"}},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, 1)
			w.node("a", 8)
			job := w.newJob("j", 2, 5)
			if c.oldStyle {
				w.oldStyle(job)
			}
			w.setJob(job)
			w.trainers(job, "", "a", "a", "a", "a")
			w.train(job, 1)
			latest := Report{Size: 5}
			for _, index := range c.reported {
				latest.Training = append(latest.Training, fmt.Sprintf("j-trainer-%d-0", index))
			}
			w.setReport("j", latest, w.now)

			snapshot, _ := w.takeSnapshot()
			var got []string
			for _, trainer := range snapshot.Jobs[0].Trainers {
				got = append(got, fmt.Sprintf("%c %v", trainer.Name[len("j-trainer-")], trainer.Trains))
			}
			assert.Equal(t, c.want, got)
		})
	}
}
