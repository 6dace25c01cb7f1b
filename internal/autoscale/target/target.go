// Package target holds the default and the range of a target: the load to hold,
// as requests over allocatable.
package target

import (
	"fmt"
	"strconv"
)

// Default leaves a little room, so that small pods start without waiting for a
// trainer to leave.
const Default = 0.97

var errRange = fmt.Errorf("must be above 0 and at most 1, such as %v", Default)

// Check returns an error that says what is allowed, unless load can be a target.
func Check(load float64) error {
	if load > 0 && load <= 1 {
		return nil
	}
	return errRange
}

// Parse reads a target from the text of a flag.
func Parse(text string) (float64, error) {
	load, err := strconv.ParseFloat(text, 64)
	if err != nil {
		return 0, errRange
	}
	return load, Check(load)
}
