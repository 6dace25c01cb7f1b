package trainingjob

import (
	"math"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/ballast/ballast/internal/agent/protocol"
	"github.com/ballast/ballast/internal/autoscale/speedup"
	v1 "github.com/ballast/ballast/pkg/apis/paddlepaddle/v1"
)

const (
	// A speed counts once it has been measured for minWindow. It replaces an earlier
	// one at the same size once measured for as long, or for fullWindow.
	minWindow, fullWindow = 2 * time.Second, 30 * time.Second
	// pauseWeight is the share of the latest pause in the average.
	pauseWeight = 0.3
)

// tracker turns the agents' reports into a job's progress.
type tracker struct {
	progress *v1.Progress
	// resize is a generation that followed straight on another, and whose pause
	// has not been measured yet.
	resize int64
}

// latestReports returns what the agents answer, and what those of pods that have just
// succeeded left in their termination messages.
func latestReports(pods []*corev1.Pod, contacts map[types.UID]protocol.Contact) (reports []*protocol.Report) {
	for _, object := range pods {
		pod, _ := identify(object)
		if !pod.trains() {
			continue
		}
		if exit := pod.main().State.Terminated; exit != nil && exit.ExitCode == 0 && slices.Contains(object.Finalizers, v1.FinalizerOutcome) {
			if report, err := protocol.ReadReport(strings.NewReader(exit.Message), string(object.UID)); err == nil {
				reports = append(reports, report)
			}
		} else if contact := contacts[object.UID]; contact.Answers() {
			reports = append(reports, contact.Report)
		}
	}
	return reports
}

// read takes in the latest reports. It returns the pause of a resize when that
// has just been measured.
func (t *tracker) read(status *v1.TrainingJobStatus, reports []*protocol.Report) (pause time.Duration, fresh bool) {
	var lead *protocol.Progress
	size := status.Trainers.Running
	for _, report := range reports {
		if report.Progress == nil || !report.Progress.Reported {
			continue
		}
		if generation := status.Generation; generation != nil {
			if size = int32(len(generation.Members)); report.Generation != generation.Number {
				continue
			}
			if generation.Number == t.resize {
				pause = max(pause, report.Progress.Pause)
			}
		}
		if lead == nil || report.Progress.Done > lead.Done {
			lead = report.Progress
		}
	}
	if lead == nil {
		return 0, false
	}

	if t.progress == nil {
		if t.progress = status.Progress.DeepCopy(); t.progress == nil {
			t.progress = &v1.Progress{}
		}
	}
	progress := t.progress
	progress.Done, progress.Total = lead.Done, lead.Total
	if pause > 0 {
		t.resize = 0
		if progress.PauseSeconds == 0 {
			progress.PauseSeconds = pause.Seconds()
		}
		progress.PauseSeconds = rounded(progress.PauseSeconds + pauseWeight*(pause.Seconds()-progress.PauseSeconds))
	}
	if lead.Window >= minWindow && lead.Speed > 0 && size > 0 {
		progress.Speed = rounded(lead.Speed)
		t.addSpeed(v1.SpeedSample{Trainers: size, Speed: progress.Speed, Seconds: math.Round(lead.Window.Seconds())})
	}
	if progress.RemainingSeconds = 0; progress.Speed > 0 && progress.Total > progress.Done {
		progress.RemainingSeconds = int64(min(math.Ceil(float64(progress.Total-progress.Done)/progress.Speed), math.MaxInt32))
	}
	return pause, true
}

func (t *tracker) addSpeed(sample v1.SpeedSample) {
	speeds := t.progress.Speeds
	if i := slices.IndexFunc(speeds, func(s v1.SpeedSample) bool { return s.Trainers == sample.Trainers }); i >= 0 {
		if sample.Seconds < min(speeds[i].Seconds, fullWindow.Seconds()) {
			return
		}
		speeds = slices.Delete(speeds, i, i+1)
	}
	t.progress.Speeds = appendBounded(speeds, sample, speedup.MaxSamples)
}

// rounded keeps four significant digits of a positive number.
func rounded(x float64) float64 {
	if x < 1e-9 {
		return 0
	}
	if scale := math.Pow(10, 3-math.Floor(math.Log10(x))); scale > 1 {
		return math.Round(x*scale) / scale
	}
	return math.Round(x)
}
