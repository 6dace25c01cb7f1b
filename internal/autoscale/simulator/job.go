package simulator

import (
	"slices"

	"github.com/ballast/ballast/internal/autoscale/planner"
	"github.com/ballast/ballast/internal/autoscale/sharing"
	"github.com/ballast/ballast/internal/autoscale/simulator/trace"
	"github.com/ballast/ballast/internal/autoscale/speedup"
)

// measureSeconds is how long a job trains at a size before its speed reaches the
// autoscaler: the time to measure it, and to be asked.
const measureSeconds = 10

// reportStep is the share of its remaining work between a job's later reports.
// Agents report more often, but nothing is learned from less.
const reportStep = 0.02

// job holds the truth about a job apart from what it has reported.
type job struct {
	trace.Job
	trainers []planner.Trainer
	sizes    []SizeStep
	// done is the work done by resumes, the end of the latest pause.
	done, resumes float64
	// end and reports are when, at the present size, the job will finish and will
	// next report.
	end, reports float64

	// truth is set if the planner is to know the job without learning it.
	truth    speedup.Table
	reported sharing.Report
	belief   sharing.Belief
}

func newJob(spec trace.Job, settings Settings) *job {
	j := &job{Job: spec, end: never, reports: never, reported: sharing.Report{Total: spec.Work}}
	if settings.Policy == nil {
		j.Min, j.Max = j.Requested, j.Requested
	}
	if settings.TrueCurves {
		for _, speed := range j.Speeds[:min(j.Max, len(j.Speeds))] {
			j.truth = append(j.truth, speed/j.Speeds[0])
		}
	}
	return j
}

func (j *job) doneBy(now float64) float64 {
	if len(j.trainers) == 0 || now <= j.resumes {
		return j.done
	}
	return min(j.done+(now-j.resumes)*j.Speeds.At(len(j.trainers)), j.Work)
}

// resize starts the pause again if the job is in one.
func (j *job) resize(now, cost float64, to []planner.Trainer) {
	if j.done = j.doneBy(now); j.done > 0 {
		// Like the job's speed, this is passed on only with its next report.
		j.reported.Pause = cost
	}
	j.trainers, j.resumes = to, now+cost
	j.end = j.resumes + (j.Work-j.done)/j.Speeds.At(len(to))
	if j.truth == nil && j.Min < j.Max {
		j.reports = j.resumes + measureSeconds
	}
	j.sizes = append(j.sizes, SizeStep{now, len(to)})
}

// report passes on the work done and the present speed, and says if that was news.
func (j *job) report(now float64) bool {
	r, size := &j.reported, len(j.trainers)
	if !slices.ContainsFunc(r.Samples, func(s speedup.Sample) bool { return s.Trainers == size }) {
		r.Samples = append(r.Samples, speedup.Sample{Trainers: size, Rate: j.Speeds.At(size)})
		r.Samples = r.Samples[max(len(r.Samples)-speedup.MaxSamples, 0):]
	}
	r.Done = j.doneBy(now)
	j.reports = now + max(measureSeconds, reportStep*(j.end-now))
	return j.belief.Learn(*r)
}

// known is what the planner gets to see.
func (j *job) known(now, cost float64) sharing.Job {
	k := sharing.Job{Min: j.Min, Max: j.Max, Current: len(j.trainers)}
	if j.truth == nil {
		j.belief.Describe(&k)
	} else {
		k.Curve, k.Left, k.Pause = j.truth, (j.Work-j.doneBy(now))/j.Speeds[0], cost
	}
	return k
}
