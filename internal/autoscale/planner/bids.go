package planner

import "github.com/ballast/ballast/internal/autoscale/sharing"

// bid is a job's standing offer in an auction.
type bid struct {
	sharing.Bid
	// job is the index in the snapshot, and member that in the team.
	job, member int
	// limit is the largest size not yet ruled out; blocked says that a lack of
	// room lowered it.
	limit   int
	blocked bool
	// keeps says that the job asks for no more than it has.
	keeps bool
}

// bids is a heap with the best bid on top. It only ever shrinks in place.
type bids []bid

func (h bids) Len() int      { return len(h) }
func (h bids) Swap(i, j int) { h[i], h[j] = h[j], h[i] }
func (h bids) Less(i, j int) bool {
	if h[i].Gain != h[j].Gain {
		return h[i].Gain > h[j].Gain
	}
	return h[i].winsTie(&h[j])
}
func (h *bids) Push(x any) { *h = append(*h, x.(bid)) }
func (h *bids) Pop() any   { return pop((*[]bid)(h)) }

func (b *bid) winsTie(other *bid) bool {
	if b.keeps != other.keeps {
		return b.keeps
	}
	return b.job < other.job
}

// teams is a heap of teams that have bids, with the least share on top.
type teams []*team

func (h teams) Len() int      { return len(h) }
func (h teams) Swap(i, j int) { h[i], h[j] = h[j], h[i] }
func (h teams) Less(i, j int) bool {
	if h[i].share != h[j].share {
		return h[i].share < h[j].share
	}
	return h[i].bids[0].winsTie(&h[j].bids[0])
}
func (h *teams) Push(x any) { *h = append(*h, x.(*team)) }
func (h *teams) Pop() any   { return pop((*[]*team)(h)) }

func pop[T any](s *[]T) T {
	last := (*s)[len(*s)-1]
	*s = (*s)[:len(*s)-1]
	return last
}
