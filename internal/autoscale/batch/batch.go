// Package batch decides when the autoscaler makes its next pass, so that a burst of
// changes becomes one pass and a busy cluster costs a bounded part of a core.
//
// After each pass the loop rests, for a time in proportion to how long the pass
// took. In a small cluster a pass takes microseconds, and so does the rest.
package batch

import "time"

// Urgency is how soon a change calls for a pass.
type Urgency uint8

// The urgencies, in rising order.
const (
	// None is for a change that cannot alter a plan.
	None Urgency = iota
	// Routine is for a change that nobody is waiting on, such as a pod that has gone.
	Routine
	// Urgent is for a change that somebody is waiting on, such as an unschedulable pod.
	Urgent
)

const (
	// gather is how long a routine change waits for others that come with it.
	gather = 20 * time.Millisecond
	// Before a pass for routine changes, the loop rests routineRest times as long as
	// its last pass took, so that they use about 0.5% of a core. Before a pass for an
	// urgent change it rests only once as long, which allows half a core.
	routineRest = 200
	// longestRest bounds both rests, so that no change waits long even where a pass is slow.
	longestRest = 500 * time.Millisecond
)

// Batcher holds the time of the next pass. It reads no clock. Its zero value has
// no pass due.
type Batcher struct {
	due time.Time
	// ended and took describe the latest pass.
	ended time.Time
	took  time.Duration
}

// Due returns when the next pass should begin, or zero if none is called for.
func (b *Batcher) Due() time.Time { return b.due }

// Changed takes note of a change. It can bring the next pass forward, and never
// puts it off, so a stream of changes cannot starve the loop.
func (b *Batcher) Changed(now time.Time, urgency Urgency) {
	switch urgency {
	case Urgent:
		b.passBy(now, min(b.took, longestRest))
	case Routine:
		b.passBy(now.Add(gather), min(routineRest*b.took, longestRest))
	case None:
	}
}

// Passed takes note of a pass, which has dealt with all earlier changes. If wake is
// not zero, the pass asks for another at that time.
func (b *Batcher) Passed(began, ended, wake time.Time) {
	*b = Batcher{ended: ended, took: ended.Sub(began)}
	if !wake.IsZero() {
		b.passBy(wake, b.took)
	}
}

// passBy asks for a pass at the wanted time, or once the rest is over if that is later.
func (b *Batcher) passBy(wanted time.Time, rest time.Duration) {
	if rested := b.ended.Add(rest); rested.After(wanted) {
		wanted = rested
	}
	if b.due.IsZero() || wanted.Before(b.due) {
		b.due = wanted
	}
}
