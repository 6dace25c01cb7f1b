package planner

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ballast/ballast/internal/autoscale/sharing"
)

func manualsExample() *Snapshot {
	c := newCluster(0.9)
	c.nodes(3, 4, 0)
	shape := c.shape(1, 0)
	a := c.job(shape, 2, 8, 0, 0, 0, 0, 1, 1, 1, 1)
	b := c.job(shape, 2, 8, 2, 2)
	for prefix, job := range map[string]*Job{"a": a, "b": b} {
		for i := range job.Trainers {
			job.Trainers[i].Name = fmt.Sprint(prefix, i)
		}
	}
	stuck(a, 1)
	c.pendingPod(c.shape(3, 0), 0)
	return c.Snapshot
}

// tableRow shows what is on each node in a round, as the manual's table does.
func tableRow(title string, r *round) string {
	onNode := make([][]string, len(r.snapshot.Nodes))
	for i := range r.jobs {
		for _, trainer := range r.jobs[i].trainersAfter(true) {
			name := trainer.Name
			if name == "" {
				name = "new"
			}
			onNode[trainer.Node] = append(onNode[trainer.Node], name)
		}
	}
	cells := []string{title}
	for node, pods := range onNode {
		slices.Sort(pods)
		if node == r.pendingPodNodes[0] {
			pods = append(pods, "P")
		}
		cells = append(cells, strings.Join(pods, " "))
	}
	return fmt.Sprintf("| %s | %d |\n", strings.Join(cells, " | "), r.requested[cpu])
}

func TestTheManualShowsWhatEachStepDoes(t *testing.T) {
	manual, err := os.ReadFile("../../../docs/planner.md")
	require.NoError(t, err)

	snapshot := manualsExample()
	r := newRound(snapshot, newLayout(snapshot))
	table := tableRow("the snapshot", r)
	r.placeRequiredPods()
	table += tableRow("step 1", r)
	r.removeSurplus()
	table += tableRow("step 2", r)
	r.shareSpareRoom(sharing.Fulfilment{})
	table += tableRow("step 3", r)
	assert.Contains(t, string(manual), table)

	assert.Equal(t, r.outcome().cluster, Make(snapshot, sharing.Fulfilment{}).Outcome, "later steps and rounds change nothing")
}

func TestTheManualsExampleShrinksNowAndGrowsLater(t *testing.T) {
	plan := Make(manualsExample(), sharing.Fulfilment{})
	a, b := plan.Jobs[0], plan.Jobs[1]
	assert.Equal(t, 4, a.Trainers)
	assert.ElementsMatch(t, []string{"a1", "a2", "a3", "a7"}, names(a.Remove))
	assert.Equal(t, ForPod, a.Cause)
	assert.Equal(t, Decision{Trainers: 2, Desired: 3, Limit: Limit{Kind: AtTarget, Of: cpu}}, b)

	// A's trainers have gone, and the pod has their room.
	later := newCluster(0.9)
	later.nodes(3, 4, 0)
	later.Nodes[0].Requested[cpu] = 3
	later.job(later.shape(1, 0), 2, 8, 0, 1, 1, 1)
	later.job(later.shape(1, 0), 2, 8, 2, 2)
	assert.Equal(t, 3, Make(later.Snapshot, sharing.Fulfilment{}).Jobs[1].Trainers)
}
