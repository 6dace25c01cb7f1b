package decide

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/ballast/ballast/internal/agent/protocol"
	"github.com/ballast/ballast/internal/autoscale/speedup"
	v1 "github.com/ballast/ballast/pkg/apis/paddlepaddle/v1"
)

const (
	// minWindow is how long a speed must have been measured before it counts.
	minWindow = 2 * time.Second
	// fullWindow is how long a speed must have been measured to replace any earlier one
	// at the same size. A shorter measurement replaces only one that was no longer.
	fullWindow = 30 * time.Second
	// pauseWeight is the share of the latest pause in the moving average.
	pauseWeight = 0.3
	// significantDigits is how exact the speeds and pauses in a status are.
	significantDigits = 4
)

// Measurement is what the agents' latest reports say of a job's progress.
type Measurement struct {
	// Progress is nil if no agent reports any.
	Progress *v1.Progress
	// Pause is that of the resize in question, once its generation has made a step.
	Pause time.Duration
}

// MeasureProgress adds the agents' latest reports to the progress that is known, or to the
// status's if that is nil. resize is the number of a generation whose pause is wanted, or 0.
func MeasureProgress(known *v1.Progress, status *v1.TrainingJobStatus, pods []Pod, resize int64) Measurement {
	var furthest *protocol.Progress
	var pause time.Duration
	for _, report := range latestReports(pods) {
		outdated := status.Generation != nil && report.Generation != status.Generation.Number
		if report.Progress == nil || !report.Progress.Reported || outdated {
			continue
		}
		if resize != 0 && report.Generation == resize {
			pause = max(pause, report.Progress.Pause)
		}
		if furthest == nil || report.Progress.Done > furthest.Done {
			furthest = report.Progress
		}
	}
	if furthest == nil {
		return Measurement{}
	}

	progress := cmp.Or(known, status.Progress, &v1.Progress{}).DeepCopy()
	progress.Done = furthest.Done
	progress.Total = furthest.Total
	if pause > 0 {
		average := cmp.Or(progress.PauseSeconds, pause.Seconds())
		progress.PauseSeconds = rounded(average + pauseWeight*(pause.Seconds()-average))
	}
	if size := trainingSize(status); furthest.Window >= minWindow && furthest.Speed > 0 && size > 0 {
		progress.Speed = rounded(furthest.Speed)
		sample := v1.SpeedSample{Trainers: size, Speed: progress.Speed, Seconds: math.Round(furthest.Window.Seconds())}
		progress.Speeds = withSample(progress.Speeds, sample)
	}
	progress.RemainingSeconds = remainingSeconds(progress)
	return Measurement{Progress: progress, Pause: pause}
}

// latestReports returns what the agents answer, and what those of pods that have just
// succeeded left in their termination messages.
func latestReports(pods []Pod) []*protocol.Report {
	var reports []*protocol.Report
	for _, given := range pods {
		p, _ := identify(given)
		if !p.hasTrainingRole() {
			continue
		}
		exit := p.main().State.Terminated
		justSucceeded := exit != nil && exit.ExitCode == 0 && slices.Contains(p.Finalizers, v1.FinalizerOutcome)
		if justSucceeded {
			if report, err := protocol.ReadReport(strings.NewReader(exit.Message), string(p.UID)); err == nil {
				reports = append(reports, report)
			}
		} else if p.contact.Answers() {
			reports = append(reports, p.contact.Report)
		}
	}
	return reports
}

func trainingSize(status *v1.TrainingJobStatus) int32 {
	if status.Generation != nil {
		return int32(len(status.Generation.Members))
	}
	return status.Trainers.Running
}

// withSample returns the speeds with a new one last, unless a better one of its size is there.
func withSample(speeds []v1.SpeedSample, sample v1.SpeedSample) []v1.SpeedSample {
	if i := slices.IndexFunc(speeds, func(s v1.SpeedSample) bool { return s.Trainers == sample.Trainers }); i >= 0 {
		if sample.Seconds < min(speeds[i].Seconds, fullWindow.Seconds()) {
			return speeds
		}
		speeds = slices.Delete(speeds, i, i+1)
	}
	return appendBounded(speeds, sample, speedup.MaxSamples)
}

func remainingSeconds(progress *v1.Progress) int64 {
	if progress.Speed <= 0 || progress.Total <= progress.Done {
		return 0
	}
	return int64(min(math.Ceil(float64(progress.Total-progress.Done)/progress.Speed), math.MaxInt32))
}

// rounded keeps significantDigits of a positive number, and all digits before its point.
func rounded(x float64) float64 {
	const negligible = 1e-9
	if x < negligible {
		return 0
	}
	scale := max(math.Pow(10, significantDigits-1-math.Floor(math.Log10(x))), 1)
	return math.Round(x*scale) / scale
}
