package decide

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/ballast/ballast/internal/agent/protocol"
	v1 "github.com/ballast/ballast/pkg/apis/paddlepaddle/v1"
)

func TestProgressIsMeasuredFromTheFurthestMember(t *testing.T) {
	w := running(t, collectiveSpec, 2)
	measure := func(known *v1.Progress, resize int64) Measurement {
		return MeasureProgress(known, &w.job.Status, w.facts().Pods, resize)
	}
	assert.Zero(t, measure(nil, 0))

	w.contacts[t0].Report.Progress = &protocol.Progress{Reported: true, Done: 9, Pause: 2 * time.Second}
	w.contacts[t1].Report.Progress = &protocol.Progress{Reported: true, Done: 10, Total: 110, Speed: 3.14159, Window: 5 * time.Second}
	known := &v1.Progress{PauseSeconds: 1, Speeds: []v1.SpeedSample{{Trainers: 2, Speed: 1, Seconds: 4}, {Trainers: 3, Speed: 5, Seconds: 9}}}
	unchanged := known.DeepCopy()
	assert.Equal(t, Measurement{Pause: 2 * time.Second, Progress: &v1.Progress{
		Done: 10, Total: 110, Speed: 3.142, RemainingSeconds: 32, PauseSeconds: 1.3,
		Speeds: []v1.SpeedSample{{Trainers: 3, Speed: 5, Seconds: 9}, {Trainers: 2, Speed: 3.142, Seconds: 5}},
	}}, measure(known, 1))
	assert.Equal(t, unchanged, known)
	assert.Zero(t, measure(known, 0).Pause, "no resize is in question")

	known.Speeds[0].Seconds = 20
	assert.Equal(t, known.Speeds, measure(known, 0).Progress.Speeds, "a longer measurement stands")

	w.contacts[t1].Report.Generation = 0
	assert.EqualValues(t, 9, measure(nil, 0).Progress.Done, "an earlier generation does not count")
}
