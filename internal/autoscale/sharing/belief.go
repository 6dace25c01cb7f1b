package sharing

import (
	"cmp"
	"math"
	"slices"

	"github.com/ballast/ballast/internal/autoscale/speedup"
)

const (
	// assumedPause stands in, in seconds, until a resize has been measured.
	assumedPause = 5
	// Smaller relative changes in a speed, and in work left or the pause, are noise.
	speedNoise, otherNoise = 0.1, 0.25
)

// Report is what a job has said about itself so far.
type Report struct {
	// Done and Total are in the job's own unit of work. Total is 0 if unknown.
	Done, Total float64
	// Pause is the seconds that its resizes have cost, or 0 before the first.
	Pause   float64
	Samples []speedup.Sample
}

// Belief is what a policy is told about a job's speed. It moves in steps, so
// that jobs are rebalanced when something is learned and not on every report.
// The zero Belief is that about a job which reports nothing.
type Belief struct {
	samples  []speedup.Sample
	estimate speedup.Estimate
	// work is what is left to do, or 0 if unknown.
	work, pause float64
}

// Learn reports whether the belief has changed.
func (b *Belief) Learn(r Report) bool {
	next := Belief{pause: r.Pause}
	next.samples = slices.DeleteFunc(slices.Clone(r.Samples), func(s speedup.Sample) bool { return !s.Valid() })
	if len(next.samples) == 0 {
		return false
	}
	slices.SortFunc(next.samples, func(a, b speedup.Sample) int { return a.Trainers - b.Trainers })
	if r.Total > 0 {
		// A job that says it is done, and is not, still has something left.
		next.work = max(r.Total-r.Done, r.Total*1e-6)
	}
	sameSpeeds := slices.EqualFunc(b.samples, next.samples, func(x, y speedup.Sample) bool {
		return x.Trainers == y.Trainers && near(x.Rate, y.Rate, speedNoise)
	})
	if sameSpeeds && near(b.work, next.work, otherNoise) && near(b.pause, next.pause, otherNoise) {
		return false
	}
	if sameSpeeds {
		next.samples, next.estimate = b.samples, b.estimate
	} else {
		next.estimate = speedup.Fit(next.samples)
	}
	*b = next
	return true
}

func near(old, now, tolerance float64) bool { return math.Abs(now-old) <= tolerance*old }

// Describe sets a job's Curve, Left, Pause and Untimed.
func (b *Belief) Describe(j *Job) {
	j.Curve, j.Left, j.Pause, j.Untimed = b.estimate.Curve, 0, 0, b.pause == 0
	if b.estimate.UnitRate > 0 {
		j.Left, j.Pause = b.work/b.estimate.UnitRate, cmp.Or(b.pause, assumedPause)
	}
}
