// Package patience holds the waits that the autoscaler and the simulator share.
// Each is a multiple of the operator's -autoscaler-patience.
package patience

import "time"

// Default is the default of -autoscaler-patience.
const Default = 30 * time.Second

// Overdue returns how long later jobs may start ahead of a waiting one even
// where that delays it.
func Overdue(patience time.Duration) time.Duration { return 2 * patience }
