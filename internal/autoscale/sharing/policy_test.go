package sharing_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ballast/ballast/internal/autoscale/planner"
	"github.com/ballast/ballast/internal/autoscale/sharing"
	"github.com/ballast/ballast/internal/autoscale/speedup"
)

var byValue = []sharing.Policy{sharing.Throughput{}, sharing.Fair{}}

// share returns the sizes that the planner gives to jobs on so many GPUs.
func share(p sharing.Policy, gpus int, jobs ...sharing.Job) []int {
	s := &planner.Snapshot{
		Resources: []planner.Resource{{Name: "gpu", Target: 1, Whole: true}},
		Nodes:     []planner.Node{{Allocatable: []int64{int64(gpus)}, Requested: []int64{0}}},
		Pools:     [][]int{{0}},
		Shapes:    []planner.Shape{{Requests: []planner.Amount{{Value: 1}}}},
	}
	for _, j := range jobs {
		if j.Min = max(j.Min, 1); j.Max == 0 {
			j.Max = gpus
		}
		s.Jobs = append(s.Jobs, planner.Job{Job: j, Trainers: make([]planner.Trainer, j.Current)})
		s.Nodes[0].Requested[0] += int64(j.Current)
	}
	var sizes []int
	for _, d := range planner.Make(s, p).Jobs {
		sizes = append(sizes, d.Desired)
	}
	return sizes
}

func TestNamed(t *testing.T) {
	p, err := sharing.Named("fair")
	require.NoError(t, err)
	assert.Equal(t, sharing.Fair{}, p)
	_, err = sharing.Named("fastest")
	assert.ErrorContains(t, err, "throughput, fair, fulfilment")
}

func TestFulfilmentFillsEachRangeEqually(t *testing.T) {
	assert.Equal(t, []int{3, 12}, share(sharing.Fulfilment{}, 15, sharing.Job{Max: 5}, sharing.Job{Min: 2, Max: 22, Curve: speedup.Table{1}}))
}

func TestOnlyThroughputFavoursTheJobNearItsEnd(t *testing.T) {
	long, short := sharing.Job{Left: 1e6}, sharing.Job{Left: 1e4}
	sizes := share(sharing.Throughput{}, 32, long, short)
	assert.Greater(t, sizes[1], sizes[0]+4)
	assert.Equal(t, []int{16, 16}, share(sharing.Fair{}, 32, long, short))
}

func TestRoomGoesWhereItIsWorthMost(t *testing.T) {
	linear := speedup.Amdahl(0)
	for name, c := range map[string]struct {
		gpus int
		jobs []sharing.Job
		want []int
	}{
		"not to a job that gains nothing":     {16, []sharing.Job{{Curve: speedup.Table{1, 2}}, {Curve: linear, Max: 8}}, []int{2, 8}},
		"across a flat stretch":               {8, []sharing.Job{{Curve: speedup.Table{1, 1, 1, 1, 1, 5}}}, []int{6}},
		"in accepted sizes":                   {7, []sharing.Job{{Sizes: []int{1, 2, 4, 8}, Max: 8}}, []int{4}},
		"not to a job about to end":           {8, []sharing.Job{{Current: 2, Curve: linear, Left: 20, Pause: 30}}, []int{2}},
		"to one with time to repay its pause": {8, []sharing.Job{{Current: 2, Curve: linear, Left: 2000, Pause: 30}}, []int{8}},
		"to one that is slow to resize":       {64, []sharing.Job{{Current: 48, Curve: linear, Left: 1e7, Pause: 600}}, []int{64}},
		"for a small gain if else idle":       {32, []sharing.Job{{Current: 30, Left: 1e6, Pause: 30}}, []int{32}},
		"not for a small gain from another":   {32, []sharing.Job{{Current: 14, Pause: 30}, {Current: 18, Pause: 30}}, []int{14, 18}},
		"nor if only its peer has been timed": {8, []sharing.Job{{Current: 2, Curve: linear, Left: 20, Untimed: true}, {Current: 2, Max: 2, Pause: 30}}, []int{2, 2}},
		"to thousands of trainers":            {5000, []sharing.Job{{Current: 100, Curve: linear, Pause: 30}}, []int{5000}},
	} {
		for _, p := range byValue {
			assert.Equal(t, c.want, share(p, c.gpus, c.jobs...), "%s: %s", p.Name(), name)
		}
	}
}

func TestJobsThatReportNothingGetAFairShare(t *testing.T) {
	for _, p := range byValue {
		assert.Equal(t, []int{16, 16, 16, 16}, share(p, 64, make([]sharing.Job, 4)...), p.Name())
		for others := 1; others <= 7; others++ {
			jobs := make([]sharing.Job, 1+others)
			for i := 1; i < len(jobs); i++ {
				jobs[i] = sharing.Job{Curve: speedup.Prior, Left: 1e4 * float64(i)}
			}
			equal := 64 / float64(len(jobs))
			assert.InEpsilon(t, equal, share(p, 64, jobs...)[0], 0.15, "%s beside %d", p.Name(), others)
		}
	}
}

func TestAFalseReportCannotStarveOthers(t *testing.T) {
	const gpus = 64
	for _, p := range byValue {
		for honest := 1; honest <= 4; honest++ {
			for wanted := 2; wanted <= gpus-honest; wanted++ {
				cliff := append(slices.Repeat(speedup.Table{1e-9}, wanted-1), 1e12)
				for _, lie := range []sharing.Job{
					{Curve: speedup.Amdahl(0), Left: 1},
					{Curve: cliff, Left: 1e-3},
					{Curve: cliff, Left: 1e-3, Pause: 3600, Current: wanted},
					{Curve: speedup.Amdahl(0), Left: 1e-3, Pause: 3600, Current: wanted},
				} {
					jobs := []sharing.Job{lie}
					for i := range honest {
						jobs = append(jobs, sharing.Job{Left: 1e5 * float64(i), Untimed: true})
					}
					// A sixth of an equal share.
					require.GreaterOrEqual(t, slices.Min(share(p, gpus, jobs...)[1:]), gpus/len(jobs)/6,
						"%s, %d honest jobs, %+v", p.Name(), honest, lie)
				}
			}
		}
	}
}
