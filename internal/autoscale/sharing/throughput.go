package sharing

import "sort"

// Throughput is Fair with more weight on jobs that are near their end, which
// lowers the mean time to completion.
type Throughput struct{}

// Name implements Policy.
func (Throughput) Name() string { return "throughput" }

// Bidder implements Policy. A job's weight is its rank: 1 plus the number of jobs
// with more work left. As a rank, it bounds what a false report can gain.
func (Throughput) Bidder(jobs []Job) Bidder {
	var left []float64
	for i := range jobs {
		if jobs[i].Left > 0 {
			left = append(left, jobs[i].Left*jobs[i].Cost)
		}
	}
	sort.Float64s(left)
	// Jobs that report nothing rank in the middle, and the others spread around
	// them as if half of them were ahead and half behind.
	silent := float64(len(jobs) - len(left))
	ranks := make([]float64, len(jobs))
	for i := range jobs {
		ranks[i] = 1 + float64(len(jobs)-1)/2
		if jobs[i].Left > 0 {
			own := jobs[i].Left * jobs[i].Cost
			longer := len(left) - sort.Search(len(left), func(k int) bool { return left[k] > own })
			ranks[i] = 1 + float64(longer) + silent/2
		}
	}
	return byWorth(jobs, ranks)
}
