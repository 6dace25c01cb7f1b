package batch

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

const ms = time.Millisecond

var ended = time.Unix(1e9, 0)

// after returns a batcher whose latest pass took so long, and has just ended.
func after(took time.Duration) *Batcher {
	b := &Batcher{}
	b.Passed(ended.Add(-took), ended, time.Time{})
	return b
}

func TestWhenAChangeGetsItsPass(t *testing.T) {
	for name, c := range map[string]struct {
		took, changedAt time.Duration
		urgency         Urgency
		want            time.Duration
	}{
		"urgent, and the loop has rested":  {took: 10 * ms, changedAt: 50 * ms, urgency: Urgent, want: 50 * ms},
		"urgent, just after a pass":        {took: 10 * ms, changedAt: ms, urgency: Urgent, want: 10 * ms},
		"urgent, after a very slow pass":   {took: time.Minute, urgency: Urgent, want: 500 * ms},
		"routine, and the loop has rested": {took: ms, changedAt: time.Second, urgency: Routine, want: 1020 * ms},
		"routine, in a small cluster":      {took: time.Microsecond, urgency: Routine, want: 20 * ms},
		"routine, just after a pass":       {took: ms, urgency: Routine, want: 200 * ms},
		"routine, in a large cluster":      {took: 30 * ms, urgency: Routine, want: 500 * ms},
	} {
		t.Run(name, func(t *testing.T) {
			b := after(c.took)
			b.Changed(ended.Add(c.changedAt), c.urgency)
			assert.Equal(t, c.want, b.Due().Sub(ended))
		})
	}
}

func TestNoPassIsDueWithoutAChangeThatMatters(t *testing.T) {
	b := after(ms)
	b.Changed(ended, None)
	assert.Zero(t, b.Due())

	b.Changed(ended, Urgent)
	b.Passed(ended.Add(ms), ended.Add(2*ms), time.Time{})
	assert.Zero(t, b.Due(), "the pass has dealt with the change")
}

func TestChangesBringAPassForwardAndNeverPutItOff(t *testing.T) {
	b := after(0)
	for at := range time.Duration(15) {
		b.Changed(ended.Add(at*ms), Routine)
		assert.Equal(t, 20*ms, b.Due().Sub(ended))
	}
	b.Changed(ended.Add(15*ms), Urgent)
	b.Changed(ended.Add(15*ms), Routine)
	assert.Equal(t, 15*ms, b.Due().Sub(ended))
}

func TestAPassThatAsksForAnotherGetsItAfterARest(t *testing.T) {
	for wake, want := range map[time.Duration]time.Duration{time.Minute: time.Minute, -ms: 10 * ms} {
		var b Batcher
		b.Passed(ended.Add(-10*ms), ended, ended.Add(wake))
		assert.Equal(t, want, b.Due().Sub(ended))
	}
}
