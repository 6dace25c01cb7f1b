package planner

import (
	"container/heap"
	"math"

	"github.com/ballast/ballast/internal/autoscale/sharing"
)

// team is the jobs of one namespace and priority.
type team struct {
	weight float64
	// held is what the namespace's jobs request, minimums included, so that more
	// jobs gain it nothing. share is its largest part of the cluster, by weight.
	held  []int64
	share float64
	// due is the team's part of what is to be had, or nil if it may take more.
	due    []int64
	jobs   []int
	bidder sharing.Bidder
	bids   bids
	// resting are bids that the team's due leaves no room for.
	resting []bid
}

// shareRoom shares spare room by priority, then between namespaces, and then
// as the policy sees fit.
func (r *round) shareRoom(p sharing.Policy) {
	held := r.heldByNamespace()
	for rest := r.order; len(rest) > 0; {
		n := 1
		for n < len(rest) && r.s.Jobs[rest[n]].Priority == r.s.Jobs[rest[0]].Priority {
			n++
		}
		ts := r.formTeams(rest[:n], held, p)
		rest = rest[n:]
		// One long jump could take a team far past its share, so at first none
		// may pass its due. What is then left goes to those who can use it.
		if len(ts) > 1 {
			r.setDues(ts)
			r.auction(ts)
		}
		for _, t := range ts {
			t.due = nil
		}
		r.auction(ts)
	}
}

func (r *round) heldByNamespace() map[string][]int64 {
	held := map[string][]int64{}
	for i := range r.s.Jobs {
		j := &r.s.Jobs[i]
		sum := held[j.Namespace]
		if sum == nil {
			sum = make([]int64, r.width)
			held[j.Namespace] = sum
		}
		if r.jobs[i].started {
			addAmounts(sum, r.s.Shapes[j.Shape].Requests, int64(r.size(i)))
			for _, p := range j.Others {
				addAmounts(sum, r.s.Shapes[p.Shape].Requests, 1)
			}
		}
	}
	return held
}

func (r *round) formTeams(jobs []int, held map[string][]int64, p sharing.Policy) []*team {
	var ts []*team
	byNamespace := map[string]*team{}
	for _, i := range jobs {
		j, st := &r.s.Jobs[i], &r.jobs[i]
		if !st.started || st.limit.Kind != AtMaximum || j.Min == j.Max {
			continue
		}
		t := byNamespace[j.Namespace]
		if t == nil {
			t = &team{weight: 1, held: held[j.Namespace]}
			if w, ok := r.s.Weights[j.Namespace]; ok {
				t.weight = w
			}
			byNamespace[j.Namespace], ts = t, append(ts, t)
		}
		limit := j.limit()
		if r.shrinkOnly {
			limit = min(limit, j.Floor(j.Current-st.evicted))
		}
		t.resting = append(t.resting, bid{job: i, member: len(t.jobs), limit: limit})
		t.jobs = append(t.jobs, i)
	}
	for _, t := range ts {
		members := make([]sharing.Job, len(t.jobs))
		for m, i := range t.jobs {
			members[m] = r.s.Jobs[i].Job
			members[m].Cost = r.cost[r.s.Jobs[i].Shape]
		}
		t.bidder = p.Bidder(members)
		r.weigh(t)
	}
	return ts
}

func (r *round) weigh(t *team) {
	t.share = 0
	for i, held := range t.held {
		if r.s.Resources[i].Target > 0 && r.capacity[i] > 0 {
			t.share = max(t.share, float64(held)/float64(r.capacity[i])/t.weight)
		}
	}
}

func (r *round) setDues(ts []*team) {
	pot := make([]int64, r.width)
	for n, c := range r.cellOf {
		if len(r.cells[c].pools) > 0 {
			addTo(pot, r.row(r.room.free, n), 1)
		}
	}
	for i, capacity := range r.capacity {
		pot[i] -= capacity - r.s.Resources[i].Budget(capacity)
	}
	weights := 0.0
	for _, t := range ts {
		addTo(pot, t.held, 1)
		weights += t.weight
	}
	for _, t := range ts {
		t.due = make([]int64, r.width)
		for i := range pot {
			t.due[i] = int64(math.Floor(float64(pot[i]) * t.weight / weights))
		}
	}
}

// auction gives the team with the least share its best bid, until none is left.
func (r *round) auction(ts []*team) {
	var open teams
	for _, t := range ts {
		resting := t.resting
		t.resting = nil
		for _, b := range resting {
			if r.ask(t, &b) {
				t.bids = append(t.bids, b)
			}
		}
		if heap.Init(&t.bids); len(t.bids) > 0 {
			open = append(open, t)
		}
	}
	heap.Init(&open)
	for len(open) > 0 {
		t := open[0]
		b := &t.bids[0]
		if b.To <= r.allowance(t, b) {
			from := r.size(b.job)
			if reached := r.grow(b.job, b.To); reached < b.To {
				b.limit, b.blocked = reached, true
			} else {
				addAmounts(t.held, r.s.Shapes[r.s.Jobs[b.job].Shape].Requests, int64(b.To-from))
				r.weigh(t)
			}
		}
		if !r.ask(t, b) {
			t.bids[0] = t.bids[len(t.bids)-1]
			t.bids = t.bids[:len(t.bids)-1]
		}
		if len(t.bids) == 0 {
			heap.Pop(&open)
			continue
		}
		heap.Fix(&t.bids, 0)
		heap.Fix(&open, 0)
	}
}

func (r *round) size(job int) int { return r.s.Jobs[job].Min + len(r.jobs[job].won) }

// allowance is the largest size that the bid's limit and the team's due allow.
func (r *round) allowance(t *team, b *bid) int {
	if t.due == nil {
		return b.limit
	}
	size := r.size(b.job)
	more := int64(b.limit - size)
	for _, a := range r.s.Shapes[r.s.Jobs[b.job].Shape].Requests {
		// Division is slow, and seldom needed.
		if left := t.due[a.Of] - t.held[a.Of]; more*a.Value > left && r.s.Resources[a.Of].Target > 0 {
			more = max(left/a.Value, 0)
		}
	}
	return size + int(more)
}

// ask renews a job's bid, or else notes why it has none.
func (r *round) ask(t *team, b *bid) bool {
	j, st := &r.s.Jobs[b.job], &r.jobs[b.job]
	size, limit := r.size(b.job), r.allowance(t, b)
	if size < limit {
		if b.Bid = t.bidder(b.member, size, limit); b.To > size && b.To <= limit {
			b.keeps = b.To <= j.Current
			return true
		}
	}
	switch {
	case limit < b.limit:
		t.resting = append(t.resting, *b)
	case b.blocked:
	case size == j.Max:
		st.limit = Limit{Kind: AtMaximum}
	case size == j.limit():
		st.limit = Limit{Kind: AtCeiling}
	default:
		st.limit = Limit{Kind: NoGain}
	}
	return false
}
