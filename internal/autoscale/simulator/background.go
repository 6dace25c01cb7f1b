package simulator

import (
	"cmp"
	"slices"

	"github.com/ballast/ballast/internal/autoscale/planner"
	"github.com/ballast/ballast/internal/autoscale/simulator/trace"
)

type pod struct {
	trace.Pod
	node    int
	started float64
}

// background plays the pods that belong to no job.
type background struct {
	cluster *cluster
	// pods are in order of creation, and the first created of them have been.
	pods    []*pod
	created int
	// leaving are the pods yet to be deleted, in that order.
	leaving []*pod
	waiting []*pod
	// gpus is how many the pods hold.
	gpus int64
}

func newBackground(pods []trace.Pod, c *cluster) *background {
	b := &background{cluster: c}
	for _, p := range pods {
		if p.Created = max(p.Created, 0); p.Deleted > p.Created {
			b.pods = append(b.pods, &pod{Pod: p, node: planner.Unplaced, started: never})
		}
	}
	slices.SortStableFunc(b.pods, func(p, q *pod) int { return cmp.Compare(p.Created, q.Created) })
	b.leaving = slices.SortedStableFunc(slices.Values(b.pods), func(p, q *pod) int { return cmp.Compare(p.Deleted, q.Deleted) })
	return b
}

func (b *background) next() float64 {
	next := never
	if b.created < len(b.pods) {
		next = b.pods[b.created].Created
	}
	if len(b.leaving) > 0 {
		next = min(next, b.leaving[0].Deleted)
	}
	return next
}

// advance deletes and creates the pods that are due, and says if any were. The
// pods that wait then take what room is free, as the scheduler acts before the
// autoscaler can.
func (b *background) advance(now float64) bool {
	changed := b.next() <= now
	for ; len(b.leaving) > 0 && b.leaving[0].Deleted <= now; b.leaving = b.leaving[1:] {
		if p := b.leaving[0]; p.node != planner.Unplaced {
			b.book(p, -1)
		}
	}
	for ; b.created < len(b.pods) && b.pods[b.created].Created <= now; b.created++ {
		b.waiting = append(b.waiting, b.pods[b.created])
	}
	b.waiting = slices.DeleteFunc(b.waiting, func(p *pod) bool {
		node, start := b.cluster.findRoom(p.Requests, now)
		return p.Deleted <= now || b.bind(p, node, start)
	})
	return changed
}

// hold gives waiting pods the room that the planner made, from start on.
func (b *background) hold(waiters []planner.PendingPod, start float64) {
	for i, w := range waiters {
		b.bind(b.waiting[i], w.Node, start)
	}
	b.waiting = slices.DeleteFunc(b.waiting, func(p *pod) bool { return p.node != planner.Unplaced })
}

func (b *background) bind(p *pod, node int, start float64) bool {
	if node == planner.Unplaced {
		return false
	}
	p.node, p.started = node, start
	b.book(p, 1)
	return true
}

func (b *background) book(p *pod, times int64) {
	b.cluster.book(p.node, p.Requests, times)
	b.gpus += times * p.Requests[trace.GPU]
}

// waits returns, for each pod created before end, how long it had waited by then.
func (b *background) waits(end float64) (waits []float64, unplaced int) {
	for _, p := range b.pods[:b.created] {
		waits = append(waits, min(p.started, p.Deleted, end)-p.Created)
		if p.started >= p.Deleted {
			unplaced++
		}
	}
	return waits, unplaced
}

// waitsAlone is waits for the same pods on a cluster with no jobs.
func waitsAlone(scenario *Scenario, end float64) []float64 {
	b := newBackground(scenario.Pods, newCluster(scenario.Nodes, scenario.Trainer, 1))
	for b.next() <= end {
		b.advance(b.next())
	}
	waits, _ := b.waits(end)
	return waits
}
