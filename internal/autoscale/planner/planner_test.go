package planner

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/ballast/ballast/internal/autoscale/sharing"
)

func on(node, count int) []int { return slices.Repeat([]int{node}, count) }

func TestBudget(t *testing.T) {
	devices := Resource{Target: 0.97, Whole: true}
	assert.Equal(t, int64(8), devices.Budget(8))
	assert.Equal(t, int64(62), devices.Budget(64))
	assert.Equal(t, int64(7), Resource{Target: 0.97}.Budget(8))
	assert.Equal(t, int64(29), Resource{Target: 0.29}.Budget(100))
}

func TestSizes(t *testing.T) {
	for name, c := range map[string]struct {
		target float64
		build  func(c cluster)
		// now are the grants, and then the sizes once leavers have gone, if they differ.
		now, then []int
		// limit is that of the last job.
		limit LimitKind
	}{
		"grows to the target": {0.75, func(c cluster) {
			c.nodes(2, 8, 0)
			c.job(c.shape(1, 0), 1, 20, 0)
		}, []int{12}, nil, AtTarget},
		"scattered cores are no room": {1, func(c cluster) {
			c.nodes(10, 4, 0)
			for n := range c.Nodes {
				c.Nodes[n].Requested[cpu] = 3
			}
			c.Nodes[0].Requested[cpu] = 1
			c.job(c.shape(2, 0), 1, 20, 0)
		}, []int{1}, nil, NoRoom},
		"a minimum ignores the target": {0.25, func(c cluster) {
			c.node(8, 0)
			c.job(c.shape(1, 0), 6, 8)
		}, []int{6}, nil, AtTarget},
		"only requested resources count": {0.5, func(c cluster) {
			c.node(8, 4)
			c.Nodes[0].Requested[gpu] = 4
			c.job(c.shape(1, 0), 1, 8)
		}, []int{4}, nil, AtTarget},
		"an unusable pool is no headroom": {0.5, func(c cluster) {
			c.nodes(2, 8, 0)
			c.job(c.shape(1, 0, 0), 1, 20)
		}, []int{4}, nil, AtTarget},
		"a crowded cluster does not stop a job in an empty pool": {0.5, func(c cluster) {
			c.nodes(2, 8, 0)
			c.Nodes[0].Requested[cpu] = 7
			c.job(c.shape(1, 0), 1, 20, 0)
			c.job(c.shape(1, 0, 1), 1, 20, 1)
		}, []int{1, 4}, nil, AtTarget},
		"a terminating pod is not reclaimed twice": {0.5, func(c cluster) {
			c.node(8, 0)
			c.Nodes[0].Leaving = []int64{4, 0}
			c.job(c.shape(1, 0), 1, 8, on(0, 4)...)
		}, []int{4}, nil, AtTarget},
		"a newcomer starts once its room is vacant": {1, func(c cluster) {
			c.node(8, 0)
			c.job(c.shape(1, 0), 1, 8, on(0, 8)...)
			c.job(c.shape(1, 0), 1, 8)
		}, []int{4, 0}, []int{4, 4}, AtTarget},
		"nobody shrinks for a minimum that would not fit": {1, func(c cluster) {
			c.node(8, 0)
			c.job(c.shape(1, 0), 2, 8, on(0, 8)...)
			c.job(c.shape(1, 0), 7, 7)
		}, []int{8, 0}, nil, NoRoom},
		"nobody shrinks for a lower priority": {1, func(c cluster) {
			c.node(8, 0)
			c.job(c.shape(1, 0), 1, 8, on(0, 8)...).Priority = 1
			c.job(c.shape(1, 0), 1, 8)
		}, []int{8, 0}, nil, NoRoom},
		"a higher priority takes spare room first": {1, func(c cluster) {
			c.node(8, 0)
			c.job(c.shape(1, 0), 1, 8)
			c.job(c.shape(1, 0), 1, 6).Priority = 1
		}, []int{2, 6}, nil, AtMaximum},
		"more jobs gain a namespace nothing": {1, func(c cluster) {
			c.node(12, 0)
			for _, namespace := range []string{"a", "a", "a", "b"} {
				c.job(c.shape(1, 0), 1, 12).Namespace = namespace
			}
		}, []int{2, 2, 2, 6}, nil, AtTarget},
		"weights": {1, func(c cluster) {
			c.node(12, 0)
			c.Weights = map[string]float64{"b": 3}
			c.job(c.shape(1, 0), 1, 12).Namespace = "a"
			c.job(c.shape(1, 0), 1, 12).Namespace = "b"
		}, []int{3, 9}, nil, AtTarget},
		"a long jump does not take another namespace's share": {1, func(c cluster) {
			c.node(12, 0)
			j := c.job(c.shape(1, 0), 1, 11)
			j.Namespace, j.Sizes = "a", []int{1, 11}
			c.job(c.shape(1, 0), 1, 8).Namespace = "b"
		}, []int{1, 8}, nil, AtMaximum},
		"what one namespace leaves, another takes": {1, func(c cluster) {
			c.node(12, 0)
			c.job(c.shape(1, 0), 1, 2).Namespace = "a"
			c.job(c.shape(1, 0), 1, 12).Namespace = "b"
		}, []int{2, 10}, nil, AtTarget},
		"surplus trainers give up quota for a minimum": {1, func(c cluster) {
			c.node(32, 0)
			c.Quotas = []Quota{{Hard: 4}}
			shape := c.shape(1, 0)
			c.Shapes[shape].Charges = []Amount{{0, 1}}
			c.job(shape, 1, 8, on(0, 4)...)
			c.job(shape, 3, 4)
		}, []int{1, 0}, []int{1, 3}, OverQuota},
		"a steady cluster is not rebalanced": {1, func(c cluster) {
			c.node(10, 0)
			c.Steady = true
			c.job(c.shape(1, 0), 1, 10, on(0, 7)...)
			c.job(c.shape(1, 0), 1, 10, 0)
		}, []int{7, 3}, nil, AtTarget},
		"a steady cluster over its target only shrinks": {0.6, func(c cluster) {
			c.node(10, 0)
			c.Steady = true
			c.job(c.shape(1, 0), 1, 10, on(0, 7)...)
			c.job(c.shape(1, 0), 1, 10, 0)
		}, []int{5, 1}, nil, AtTarget},
		"a job that starts gets its share of a steady cluster": {1, func(c cluster) {
			c.node(8, 0)
			c.Steady = true
			c.job(c.shape(1, 0), 1, 8, on(0, 7)...)
			c.job(c.shape(1, 0), 1, 8)
		}, []int{4, 1}, []int{4, 4}, AtTarget},
		"a ceiling": {1, func(c cluster) {
			c.node(8, 0)
			c.job(c.shape(1, 0), 1, 8, 0).Ceiling = 3
		}, []int{3}, nil, AtCeiling},
		"backfill that would delay an overdue job waits": {1, func(c cluster) {
			c.node(8, 0)
			c.job(c.shape(1, 0), 4, 4, on(0, 4)...)
			c.job(c.shape(1, 0), 6, 6).Overdue = true
			c.job(c.shape(1, 0), 2, 2)
			c.job(c.shape(1, 0), 1, 1)
		}, []int{4, 0, 2, 0}, nil, Behind},
		"backfill leaves an overdue job its quota": {1, func(c cluster) {
			c.node(64, 0)
			shape := c.shape(1, 0)
			c.Quotas, c.Shapes[shape].Charges = []Quota{{Hard: 8}}, []Amount{{0, 1}}
			c.job(shape, 2, 2, on(0, 2)...)
			c.job(shape, 9, 9).Overdue = true
			c.job(shape, 1, 1)
			c.job(shape, 8, 8).Overdue = true
			c.job(shape, 1, 1)
		}, []int{2, 0, 1, 0, 0}, nil, Behind},
		"a job that can never fit holds nobody up": {1, func(c cluster) {
			c.node(8, 0)
			c.Nodes[0].Requested[cpu] = 1
			c.job(c.shape(1, 0), 8, 8).Overdue = true
			c.job(c.shape(1, 0), 7, 7)
		}, []int{0, 7}, nil, AtMaximum},
	} {
		t.Run(name, func(t *testing.T) {
			s := newCluster(c.target)
			c.build(s)
			plan := Make(s.Snapshot, sharing.Fulfilment{})
			var now, then []int
			for _, d := range plan.Jobs {
				now, then = append(now, d.Trainers), append(then, d.Desired)
			}
			assert.Equal(t, c.now, now)
			if c.then == nil {
				c.then = c.now
			}
			assert.Equal(t, c.then, then)
			assert.Equal(t, c.limit, plan.Jobs[len(now)-1].Limit.Kind)
		})
	}
}

func TestWaitingPodGetsTheNodeThatLosesLeast(t *testing.T) {
	c := newCluster(1)
	c.nodes(3, 4, 0)
	c.Nodes[2].Requested[cpu] = 1
	c.job(c.shape(4, 0), 1, 2, 0, 1)
	c.job(c.shape(1, 0), 1, 2, 2, 2)
	c.pendingPod(c.shape(2, 0), 0)
	plan := Make(c.Snapshot, sharing.Fulfilment{})
	assert.Equal(t, 2, plan.Outcome.PendingPods[0].Node)
	assert.Empty(t, plan.Jobs[0].Remove)
	assert.Equal(t, []Trainer{{"t1", 2, true}}, plan.Jobs[1].Remove)
	assert.Equal(t, ForPod, plan.Jobs[1].Cause)
}

func TestOldestTrainerGoesIfOnlyItsNodeWillDo(t *testing.T) {
	c := newCluster(1)
	c.nodes(2, 4, 0)
	c.job(c.shape(4, 0), 1, 2, 0, 1)
	c.pendingPod(c.shape(2, 0, 0), 0)
	assert.Equal(t, []Trainer{{"t0", 0, true}}, Make(c.Snapshot, sharing.Fulfilment{}).Jobs[0].Remove)
}

func TestRebalancingMovesNoTrainerThatCanStay(t *testing.T) {
	c := newCluster(1)
	c.nodes(3, 3, 0)
	shape := c.shape(1, 0)
	c.job(shape, 1, 9, 0, 0, 0)
	c.job(shape, 1, 9, 1, 1, 1, 2, 2)
	c.job(shape, 1, 9, 2)
	plan := Make(c.Snapshot, sharing.Fulfilment{})
	assert.Equal(t, Decision{Trainers: 3, Desired: 3, Limit: Limit{AtTarget, cpu}}, plan.Jobs[0])
	assert.Equal(t, []Trainer{{"t3", 2, true}, {"t4", 2, true}}, plan.Jobs[1].Remove)
	assert.Equal(t, ForShare, plan.Jobs[1].Cause)
	assert.Equal(t, 3, plan.Jobs[2].Desired)
}

func TestSteeredGrowthFillsOnePoolAtATime(t *testing.T) {
	c := newCluster(0.75)
	c.nodes(2, 8, 0)
	c.job(c.shape(1, 0, 1), 1, 1, 1)
	j := c.job(c.shape(1, 0), 1, 20, 0)
	d := Make(c.Snapshot, sharing.Fulfilment{}).Jobs[1]
	assert.Equal(t, []int{8, 11}, []int{d.Trainers, d.Desired})
	assert.Equal(t, []int{0}, d.Nodes)
	for range 7 {
		c.run(j, 0)
	}
	assert.Equal(t, 11, Make(c.Snapshot, sharing.Fulfilment{}).Jobs[1].Trainers)
}

// BenchmarkSmallCluster is a plan of the size that the simulator makes.
func BenchmarkSmallCluster(b *testing.B) {
	c := newCluster(1)
	c.nodes(16, 48, 4)
	shape := c.shape(1, 1)
	for i := range 8 {
		c.job(shape, 1, 32, slices.Concat(on(2*i, 4), on(2*i+1, 4))...).Pause = 30
	}
	c.job(shape, 1, 32)
	for b.Loop() {
		Make(c.Snapshot, sharing.All()[0])
	}
}
