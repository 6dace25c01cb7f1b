package decide

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// The API server stores times in whole seconds, and no wait may end early for that.

// roundUp returns the end of a wait as it can be stored.
func roundUp(t time.Time) metav1.Time {
	return metav1.NewTime(t.Add(time.Second - time.Nanosecond).Truncate(time.Second))
}

// afterStored returns the end of a wait that began at a stored time.
func afterStored(start time.Time, wait time.Duration) time.Time {
	return start.Truncate(time.Second).Add(time.Second + wait)
}

func reached(deadline, now time.Time) bool { return !now.Before(deadline) }

func seconds(n int32) time.Duration { return time.Duration(n) * time.Second }
