package hollow

import (
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/ballast/ballast/internal/dev/sandbox/podstatus"
)

// timers holds, for each container of a pod, the one delay that it is serving.
// All other state is in the pod's status.
type timers map[string]timer

type timer struct {
	purpose string
	due     time.Time
}

// step moves a pod's containers on as far as one status write should show.
type step struct {
	pod     *corev1.Pod
	timers  timers
	backOff time.Duration
	// again is how soon a timer falls due, or zero.
	again time.Duration
	// mistake is an annotation that could not be read.
	mistake error
}

func (s *step) run() (containers []*podstatus.Container, finished bool) {
	containers = podstatus.Containers(s.pod)
	deleted := s.pod.DeletionTimestamp != nil
	finished = deleted || s.advanceAll(containers)
	for _, c := range containers {
		if finished && c.Status.State.Running != nil {
			c.Exit(143, "", "")
		}
		if deleted {
			c.Abandon()
		}
	}
	return containers, finished
}

func (s *step) advanceAll(containers []*podstatus.Container) (finished bool) {
	finished = true
	for _, c := range containers {
		s.advance(c)
		if c.Role == podstatus.Main {
			finished = finished && c.Done()
		} else if !c.Passed() && s.pod.Status.Phase != corev1.PodRunning {
			return c.Done()
		}
	}
	return finished
}

func (s *step) advance(c *podstatus.Container) {
	switch waiting := c.Status.State.Waiting; {
	case c.Done():
	case c.Unpullable():
		if waiting == nil || waiting.Message == "" || s.elapsed(c, waiting.Reason, s.backOff) {
			c.FailPull()
		}
	case c.Status.State.Running != nil:
		s.maybeExit(c)
	case waiting == nil:
		c.BackOff(s.backOff)
	case waiting.Reason == "CrashLoopBackOff" && !s.elapsed(c, waiting.Reason, c.BackOff(s.backOff)):
	default:
		c.Run(false)
		if c.Role == podstatus.Init {
			s.maybeExit(c)
		}
	}
}

func (s *step) maybeExit(c *podstatus.Container) {
	text, steered := s.pod.Annotations[ExitAnnotation+c.Spec.Name]
	if steered {
		exit, err := ParseExit(text)
		if err != nil {
			s.mistake = fmt.Errorf("%s%s: %w", ExitAnnotation, c.Spec.Name, err)
			return
		}
		if exit.Times == 0 || c.Status.RestartCount < exit.Times {
			if s.elapsed(c, text, exit.After) {
				c.Exit(exit.Code, exit.Reason, exit.Message)
			}
			return
		}
	}
	if c.Role == podstatus.Init {
		c.Exit(0, "", "")
	}
}

// elapsed tells whether delay has passed since it was first asked for this purpose.
func (s *step) elapsed(c *podstatus.Container, purpose string, delay time.Duration) bool {
	purpose = fmt.Sprint(purpose, "/", c.Status.RestartCount)
	t := s.timers[c.Spec.Name]
	if t.purpose != purpose {
		t = timer{purpose, time.Now().Add(delay)}
		s.timers[c.Spec.Name] = t
	}
	left := time.Until(t.due)
	if left > 0 && (s.again == 0 || left < s.again) {
		s.again = left
	}
	return left <= 0
}
