package sharing

// Fulfilment grows the job that is least far from its minimum to its maximum,
// one step at a time, whatever it gains by that. It is the baseline.
type Fulfilment struct{}

// Name implements Policy.
func (Fulfilment) Name() string { return "fulfilment" }

// Bidder implements Policy.
func (Fulfilment) Bidder(jobs []Job) Bidder {
	return func(job, size, limit int) Bid {
		j := &jobs[job]
		to := j.Next(size)
		if to > limit {
			return Bid{}
		}
		fulfilment := float64(size-j.Min) / float64(j.Max-j.Min)
		return Bid{To: to, Gain: 1 - fulfilment}
	}
}
