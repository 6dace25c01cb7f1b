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
	// speedNoise is the fraction by which a speed may change without that being news.
	speedNoise = 0.1
	// workAndPauseNoise is the same for the work left and for the pause.
	workAndPauseNoise = 0.25
	// leastWorkLeft is the fraction of its work that is taken to be left of a job which
	// reports that it is done but still runs. It is not 0, which would mean unknown.
	leastWorkLeft = 1e-6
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
	// workLeft is in the job's own unit, and 0 if unknown.
	workLeft float64
	// pause is in seconds, and 0 until a resize has been measured.
	pause float64
}

// Learn takes in a report, unless it differs from the belief only by noise. It returns
// whether the belief has changed.
func (b *Belief) Learn(report Report) (changed bool) {
	samples := slices.DeleteFunc(slices.Clone(report.Samples), func(s speedup.Sample) bool { return !s.Valid() })
	if len(samples) == 0 {
		return false
	}
	slices.SortFunc(samples, func(x, y speedup.Sample) int { return cmp.Compare(x.Trainers, y.Trainers) })
	workLeft := 0.0
	if report.Total > 0 {
		workLeft = max(report.Total-report.Done, report.Total*leastWorkLeft)
	}

	sameSpeeds := slices.EqualFunc(b.samples, samples, func(believed, reported speedup.Sample) bool {
		return believed.Trainers == reported.Trainers && near(believed.Rate, reported.Rate, speedNoise)
	})
	sameWork := near(b.workLeft, workLeft, workAndPauseNoise)
	samePause := near(b.pause, report.Pause, workAndPauseNoise)
	if sameSpeeds && sameWork && samePause {
		return false
	}

	if !sameSpeeds {
		b.samples = samples
		b.estimate = speedup.Fit(samples)
	}
	b.workLeft = workLeft
	b.pause = report.Pause
	return true
}

func near(believed, reported, tolerance float64) bool {
	return math.Abs(reported-believed) <= tolerance*believed
}

// Describe sets a job's Curve, Left, Pause and Untimed.
func (b *Belief) Describe(job *Job) {
	job.Curve = b.estimate.Curve
	job.Untimed = b.pause == 0
	job.Left = 0
	job.Pause = 0
	if b.estimate.UnitRate > 0 {
		job.Left = b.workLeft / b.estimate.UnitRate
		job.Pause = cmp.Or(b.pause, assumedPause)
	}
}
