package sharing

import (
	"math"
	"slices"

	"github.com/ballast/ballast/internal/autoscale/speedup"
)

const (
	// A size is expected to last for horizon seconds, or for so many pauses if that
	// is longer: a job that is slow to resize must still be able to grow.
	horizon, pausesPerHorizon = 240, 8
	// Room that no job wants on those terms would stay idle, so growth into it has
	// idleHorizons as long to pay, and bids below all else.
	idleHorizons, idleWeight = 15, 1e-6
	// Up to guardedShare of an equal share of the cluster, a job bids with twice the
	// greatest weight, which no false report outbids for long.
	guardedShare = 1.0 / 6
	// maxEfficiency bounds the speed-up for each trainer, whatever a job reports.
	maxEfficiency = 1.1
	// maxUsualPause keeps one job's false report from holding the others still.
	maxUsualPause = 30
)

// valuation prices the sizes of one job.
type valuation struct {
	*Job
	curve speedup.Curve
	pause float64
}

// byWorth returns the bidder that maximises the sum of weight × √speed-up. The
// root makes a job's first trainers count most, so none is left behind.
func byWorth(jobs []Job, weights []float64) Bidder {
	usual, top := usualPause(jobs), 0.0
	for _, w := range weights {
		top = max(top, w)
	}
	return func(job, size, limit int) Bid {
		v := valuation{&jobs[job], jobs[job].Curve, jobs[job].Pause}
		if v.Untimed {
			v.pause = max(v.pause, usual)
		}
		if v.curve == nil {
			v.curve = speedup.Prior
		}
		h := max(horizon, pausesPerHorizon*v.pause)
		if floor := min(int(guardedShare/(float64(len(jobs))*v.Cost)), limit); size < floor {
			if bid := v.bestJump(size, floor, h, 2*top); bid.To > 0 {
				return bid
			}
		}
		bid := v.bestJump(size, limit, h, weights[job])
		if bid.To == 0 {
			bid = v.bestJump(size, limit, idleHorizons*h, idleWeight*weights[job])
		}
		return bid
	}
}

// usualPause is the median of the pauses that have been measured: the best guess
// for the other jobs.
func usualPause(jobs []Job) float64 {
	var pauses []float64
	for i := range jobs {
		if !jobs[i].Untimed {
			pauses = append(pauses, jobs[i].Pause)
		}
	}
	if len(pauses) == 0 {
		return 0
	}
	slices.Sort(pauses)
	return min(pauses[(len(pauses)-1)/2], maxUsualPause)
}

// worth discounts any size but the present one by the share of h seconds, or of
// the time left, that getting there would cost. It is what makes growing pay for
// its pause.
func (v *valuation) worth(size int, h float64) float64 {
	speed := min(v.curve.At(size), maxEfficiency*float64(size))
	if size != v.Current && v.Current > 0 && v.pause > 0 {
		if v.Left > 0 {
			h = min(h, v.Left/speed)
		}
		speed *= h / (h + v.pause)
	}
	return math.Sqrt(speed)
}

// bestJump looks past the next size, because curves have flat stretches. It
// looks at ever fewer of the far ones, so that a large Max costs little.
func (v *valuation) bestJump(size, limit int, h, weight float64) Bid {
	var best Bid
	from := v.worth(size, h)
	consider := func(to int) {
		if to <= size || to > limit {
			return
		}
		if gain := weight * (v.worth(to, h) - from) / (float64(to-size) * v.Cost); gain > best.Gain {
			best = Bid{To: to, Gain: gain}
		}
	}
	for to := v.Next(size); to < limit; to = v.Next(to + (to-size)/8) {
		consider(to)
	}
	consider(v.Floor(v.Current))
	consider(v.Floor(limit))
	return best
}
