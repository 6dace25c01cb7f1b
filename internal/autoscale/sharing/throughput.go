package sharing

import (
	"slices"
	"sort"
)

// Throughput is Fair with more weight on jobs that are near their end, which
// lowers the mean time to completion.
type Throughput struct{}

// Name implements Policy.
func (Throughput) Name() string { return "throughput" }

// Bidder implements Policy.
func (Throughput) Bidder(jobs []Job) Bidder {
	return bidByValue(jobs, rankByWorkLeft(jobs))
}

// rankByWorkLeft gives each job 1 plus the number of jobs that have more work left. The
// weight is a rank, and not the work itself, so that a false report can gain only so much.
//
// Jobs whose work is unknown get the middle rank. Every other job counts half of them as
// having more work left than itself.
func rankByWorkLeft(jobs []Job) []float64 {
	// Work is measured in seconds of the whole cluster, so that large and small trainers compare.
	workLeft := func(j *Job) float64 { return j.Left * j.Cost }
	var known []float64
	for i := range jobs {
		if jobs[i].Left > 0 {
			known = append(known, workLeft(&jobs[i]))
		}
	}
	slices.Sort(known)
	unknown := len(jobs) - len(known)

	middle := 1 + float64(len(jobs)-1)/2
	ranks := slices.Repeat([]float64{middle}, len(jobs))
	for i := range jobs {
		if jobs[i].Left > 0 {
			own := workLeft(&jobs[i])
			firstLonger := sort.Search(len(known), func(k int) bool { return known[k] > own })
			ranks[i] = 1 + float64(len(known)-firstLonger) + float64(unknown)/2
		}
	}
	return ranks
}
