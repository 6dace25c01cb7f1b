package decide

import (
	"encoding/json"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

// checkEachDecision lets random things happen to a random job, and checks the world
// before each of the decisions in between.
func checkEachDecision(t *testing.T, check func(*rapid.T, *world)) {
	rapid.Check(t, func(t *rapid.T) {
		w := randomWorld(t)
		actions := w.happenings()
		// Every third action or so is a decision.
		for i := range len(actions) / 2 {
			actions[fmt.Sprint("decide ", i)] = func(t *rapid.T) {
				check(t, w)
				w.step()
			}
		}
		t.Repeat(actions)
	})
}

func asJSON(t require.TestingT, values ...any) string {
	text, err := json.Marshal(values)
	require.NoError(t, err)
	return string(text)
}

func TestDecidingChangesNoFactAndGivesTheSameTwice(t *testing.T) {
	checkEachDecision(t, func(t *rapid.T, w *world) {
		facts := w.facts()
		before := asJSON(t, facts)
		first := Job(facts)
		require.Equal(t, before, asJSON(t, facts))
		require.Equal(t, first, Job(facts))
	})
}

// A policy that waits for a time which nextWake does not list would leave a job hanging.
func TestTimeAloneChangesNothingBeforeTheWake(t *testing.T) {
	checkEachDecision(t, func(t *rapid.T, w *world) {
		// Every write causes another decision, until one changes nothing.
		const enough = 10
		var resting Decision
		for i := 0; ; i++ {
			require.Less(t, i, enough, "the decisions do not come to rest")
			stored := asJSON(t, w.job.Status)
			resting = w.step()
			idle := len(resting.Create)+len(resting.Delete)+len(resting.RemoveFinalizer) == 0
			if idle && stored == asJSON(t, resting.Status) {
				break
			}
		}

		later := w.facts()
		later.Now = w.now.Add(24 * time.Hour)
		if !resting.Wake.IsZero() {
			require.True(t, resting.Wake.After(w.now))
			later.Now = resting.Wake.Add(-time.Nanosecond)
		}
		effects := func(d Decision) string {
			return asJSON(t, d.Status, names(d.Create), names(d.Delete), d.DeleteJob, d.Agents, d.Generation)
		}
		require.Equal(t, effects(resting), effects(Job(later)))
	})
}

func TestEveryActionHasItsReason(t *testing.T) {
	checkEachDecision(t, func(t *rapid.T, w *world) {
		d := w.decide()
		for _, actions := range [][]PodAction{d.Create, d.Delete, d.Retired} {
			for _, action := range actions {
				require.NotEmpty(t, action.Why, action.Pod.Name)
			}
		}
		formed := generationNumber(&d.Status) != generationNumber(&w.job.Status)
		require.Equal(t, formed, last(d.Formed).Why != "")
	})
}
