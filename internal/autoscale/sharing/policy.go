// Package sharing decides which job deserves the next trainers. It knows nothing
// of nodes: the planner starts every job at its minimum, takes bids in order of
// gain, and grants those that fit. Room that a job holds now is up for bids like
// any other, which is how one job shrinks for another to grow.
package sharing

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ballast/ballast/internal/autoscale/speedup"
)

// Job is what a policy may know about a job.
type Job struct {
	Min, Max int
	// Sizes lists the accepted sizes in rising order, from Min to Max. Empty
	// means all of them.
	Sizes []int
	// Current is the present grant, or 0 for a job that has not started.
	Current int
	// Curve is nil for a job that reports nothing.
	Curve speedup.Curve
	// Left is the seconds that one trainer would need to finish, or 0 if unknown.
	Left float64
	// Pause is the seconds of training that a resize costs.
	Pause float64
	// Untimed says that Pause is a guess, since no resize has been measured.
	Untimed bool
	// Cost is one trainer's share of the cluster in its scarcest resource. The
	// planner fills it in.
	Cost float64
}

// Next returns the least accepted size above size, which is past Max if there
// is none.
func (j *Job) Next(size int) int {
	if len(j.Sizes) == 0 {
		return size + 1
	}
	if i, _ := slices.BinarySearch(j.Sizes, size+1); i < len(j.Sizes) {
		return j.Sizes[i]
	}
	return j.Max + 1
}

// Floor returns the greatest accepted size up to size, and at least Min.
func (j *Job) Floor(size int) int {
	if i, _ := slices.BinarySearch(j.Sizes, size+1); i > 0 {
		size = j.Sizes[i-1]
	}
	return max(min(size, j.Max), j.Min)
}

// Bid asks to take a job to an accepted size. The zero Bid asks for nothing.
type Bid struct {
	To int
	// Gain orders bids, highest first. Among equals, a bid for trainers that
	// the job already has wins, and then the older job.
	Gain float64
}

// Bidder returns the best bid of jobs[job], which has won size trainers so far,
// for a size of at most limit. If a bid does not fit, it is asked again with a
// lower limit. The same arguments must give the same bid.
type Bidder func(job, size, limit int) Bid

// Policy ranks the uses of spare room.
type Policy interface {
	Name() string
	// Bidder is called for each group of competing jobs: the started elastic
	// jobs of one namespace and priority, oldest first. It must not change them.
	Bidder(jobs []Job) Bidder
}

// All returns the policies, the default first.
func All() []Policy {
	return []Policy{Throughput{}, Fair{}, Fulfilment{}}
}

// Named returns the policy of that name.
func Named(name string) (Policy, error) {
	var names []string
	for _, p := range All() {
		if p.Name() == name {
			return p, nil
		}
		names = append(names, p.Name())
	}
	return nil, fmt.Errorf("unknown policy %q: choose one of %s", name, strings.Join(names, ", "))
}
