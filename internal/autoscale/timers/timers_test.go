package timers

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func at(seconds int64) time.Time { return time.Unix(1e9+seconds, 0) }

func TestStopwatchCountsFromItsFirstStart(t *testing.T) {
	var s Stopwatch
	assert.False(t, s.Lasted(at(0), 0))
	assert.Zero(t, s.Deadline(time.Minute), "asking has not started it")

	s.Start(at(0))
	s.Start(at(30))
	assert.Equal(t, at(60), s.Deadline(time.Minute))
	assert.False(t, s.Lasted(at(59), time.Minute))
	assert.True(t, s.Lasted(at(60), time.Minute))

	s.Stop()
	assert.False(t, s.Lasted(at(60), time.Minute))
}

func TestBackoffGrowsUpToABound(t *testing.T) {
	var b Backoff
	for _, seconds := range []int64{60, 240, 960, 3840, 3840} {
		b.Fail(at(0), 30*time.Second, 3)
		assert.Equal(t, at(seconds), b.Deadline())
		b.Update(at(seconds-1), 3)
		assert.True(t, b.Waiting())
		b.Update(at(seconds), 3)
		assert.False(t, b.Waiting())
	}
}

func TestBackoffEndsEarlyOnlyWhenThePoolGrows(t *testing.T) {
	var b Backoff
	b.Fail(at(0), time.Minute, 3)
	b.Update(at(1), 2)
	assert.True(t, b.Waiting())
	b.Update(at(1), 4)
	assert.False(t, b.Waiting())
}

func TestNextSkipsDeadlinesThatAreUnsetOrPast(t *testing.T) {
	assert.Equal(t, at(6), Next(at(5), time.Time{}, at(9), at(4), at(6), at(5)))
	assert.Zero(t, Next(at(5), time.Time{}, at(5)))
}
