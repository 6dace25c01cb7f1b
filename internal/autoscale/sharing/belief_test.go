package sharing

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ballast/ballast/internal/autoscale/speedup"
)

func TestBeliefMovesOnNewsAndNotOnNoise(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*Report)
		news   bool
	}{
		"the same again":   {func(*Report) {}, false},
		"a little faster":  {func(r *Report) { r.Samples[0].Rate *= 1.05 }, false},
		"a little further": {func(r *Report) { r.Done += 100 }, false},
		"a similar pause":  {func(r *Report) { r.Pause = 22 }, false},
		"no speed at all":  {func(r *Report) { r.Samples[0].Rate = math.NaN() }, false},
		"much slower":      {func(r *Report) { r.Samples[0].Rate /= 2 }, true},
		"half way":         {func(r *Report) { r.Done = 500 }, true},
		"a longer pause":   {func(r *Report) { r.Pause = 60 }, true},
		"a new size":       {func(r *Report) { r.Samples = append(r.Samples, speedup.Sample{Trainers: 2, Rate: 3}) }, true},
	} {
		t.Run(name, func(t *testing.T) {
			var b Belief
			var before, after Job
			r := Report{Total: 1000, Pause: 20, Samples: []speedup.Sample{{Trainers: 1, Rate: 2}}}
			require.True(t, b.Learn(r))
			b.Describe(&before)
			require.InEpsilon(t, 500, before.Left, 1e-9)

			c.change(&r)
			assert.Equal(t, c.news, b.Learn(r))
			b.Describe(&after)
			assert.Equal(t, c.news, !assert.ObjectsAreEqual(before, after))
		})
	}
}

func TestBeliefAboutWhatIsNotReported(t *testing.T) {
	var b Belief
	var j Job
	b.Describe(&j)
	assert.Equal(t, Job{Untimed: true}, j)

	b.Learn(Report{Done: 10, Samples: []speedup.Sample{{Trainers: 1, Rate: 2}}})
	b.Describe(&j)
	assert.Equal(t, Job{Curve: j.Curve, Pause: assumedPause, Untimed: true}, j)
	assert.NotNil(t, j.Curve)
}
