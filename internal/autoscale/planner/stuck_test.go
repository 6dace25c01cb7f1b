package planner

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/ballast/ballast/internal/autoscale/sharing"
)

func TestTrainersThatDoNotTrainLeaveFirst(t *testing.T) {
	for name, c := range map[string]struct {
		target float64
		build  func(c cluster)
		// removed names the trainers that each job loses.
		removed [][]string
	}{
		"for a lower target": {0.5, func(c cluster) {
			c.node(4, 0)
			stuck(c.job(c.shape(1, 0), 2, 4, on(0, 4)...), 1)
		}, [][]string{{"t3", "t1"}}},
		"for a lower quota": {1, func(c cluster) {
			c.node(8, 0)
			shape := c.shape(1, 0)
			c.Quotas, c.Shapes[shape].Charges = []Quota{{Hard: 3}}, []Amount{{0, 1}}
			stuck(c.job(shape, 2, 4, on(0, 4)...), 0)
		}, [][]string{{"t0"}}},
		"for another job's share": {1, func(c cluster) {
			c.nodes(3, 2, 0)
			stuck(c.job(c.shape(1, 0), 1, 6, 0, 0, 1, 1, 2), 0, 2)
			c.job(c.shape(1, 0), 1, 6, 2)
		}, [][]string{{"t0", "t2"}, nil}},
		"for another job's minimum": {1, func(c cluster) {
			c.nodes(4, 1, 0)
			stuck(c.job(c.shape(1, 0), 2, 4, 0, 1, 2, 3), 1)
			c.job(c.shape(1, 0), 1, 1)
		}, [][]string{{"t1"}, nil}},
		"for a pod, from the same node": {1, func(c cluster) {
			c.node(4, 0)
			stuck(c.job(c.shape(1, 0), 2, 4, on(0, 4)...), 0)
			c.pendingPod(c.shape(1, 0), 0)
		}, [][]string{{"t0"}}},
		"for a pod, from another node, even if more of them must go": {1, func(c cluster) {
			c.nodes(2, 3, 0)
			c.Steady = true
			stuck(c.job(c.shape(1, 0), 1, 5, 0, 0, 0, 1, 1), 0, 1)
			c.pendingPod(c.shape(2, 0), 0)
		}, [][]string{{"t0", "t1"}}},
		"for a pod, from another job on the node": {1, func(c cluster) {
			c.node(5, 0)
			c.Steady = true
			stuck(c.job(c.shape(1, 0), 1, 9, 0, 0), 0)
			c.job(c.shape(1, 0), 1, 3, 0, 0, 0)
			c.pendingPod(c.shape(1, 0), 0)
		}, [][]string{{"t0"}, nil}},
		"but not ahead of a lower priority": {1, func(c cluster) {
			c.node(4, 0)
			urgent := c.job(c.shape(1, 0), 1, 2, 0, 0)
			urgent.Priority = 1
			stuck(urgent, 0)
			c.job(c.shape(1, 0), 1, 2, 0, 0)
			c.pendingPod(c.shape(1, 0), 1)
		}, [][]string{nil, {"t1"}}},
		"when an eviction rounds the job down to an accepted size": {1, func(c cluster) {
			c.nodes(4, 1, 0)
			j := c.job(c.shape(1, 0), 2, 4, 0, 1, 2, 3)
			j.Sizes = []int{2, 4}
			stuck(j, 1)
			c.pendingPod(c.shape(1, 0, 0), 0)
		}, [][]string{{"t0", "t1"}}},
		"after evictions for a minimum that did not fit are undone": {1, func(c cluster) {
			c.nodes(4, 1, 0)
			j := c.job(c.shape(1, 0), 1, 4, 0, 1, 2, 3)
			j.Ceiling = 2
			stuck(j, 3)
			c.pendingPod(c.shape(1, 0, 0), 0)
			c.job(c.shape(1, 0, 1), 2, 2)
		}, [][]string{{"t0", "t3"}, nil}},
		"when the room of an evicted trainer turns out not to be needed": {1, func(c cluster) {
			c.nodes(3, 2, 0)
			j := c.job(c.shape(1, 0), 1, 3, 1, 1, 0)
			j.Ceiling = 2
			stuck(j, 0)
			c.job(c.shape(1, 0), 1, 9, 2, 0).Ceiling = 1
			c.pendingPod(c.shape(1, 0, 0), 0)
		}, [][]string{{"t0"}, {"t1"}}},
		"one that trains may go if only its node will do": {1, func(c cluster) {
			c.nodes(2, 2, 0)
			stuck(c.job(c.shape(1, 0), 2, 4, 0, 0, 1, 1), 1)
			c.pendingPod(c.shape(1, 0, 1), 0)
		}, [][]string{{"t3"}}},
		"but not if fewer than the minimum would then train": {1, func(c cluster) {
			c.nodes(2, 2, 0)
			stuck(c.job(c.shape(1, 0), 2, 4, 0, 0, 1, 1), 1)
			c.pendingPod(c.shape(2, 0, 1), 0)
		}, [][]string{nil}},
		"nor for two pods in turn": {1, func(c cluster) {
			c.nodes(2, 2, 0)
			stuck(c.job(c.shape(1, 0), 2, 4, 0, 0, 1, 1), 1)
			c.pendingPod(c.shape(1, 0, 1), 0)
			c.pendingPod(c.shape(1, 0, 1), 0)
		}, [][]string{{"t3"}}},
		"nor if fewer than the minimum train already": {1, func(c cluster) {
			c.nodes(4, 1, 0)
			stuck(c.job(c.shape(1, 0), 2, 4, 0, 1, 2, 3), 0, 1, 2)
			c.pendingPod(c.shape(1, 0, 3), 0)
		}, [][]string{nil}},
	} {
		t.Run(name, func(t *testing.T) {
			s := newCluster(c.target)
			c.build(s)
			var removed [][]string
			for _, d := range Make(s.Snapshot, sharing.Fulfilment{}).Jobs {
				removed = append(removed, names(d.Remove))
			}
			assert.Equal(t, c.removed, removed)
		})
	}
}
