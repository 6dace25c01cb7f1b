package notifications

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/ballast/ballast/pkg/apis/paddlepaddle/v1"
)

func readText(t *testing.T, text string) (Targets, error) {
	path := filepath.Join(t.TempDir(), "targets.yaml")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return ReadTargets(path)
}

func TestReadTargets(t *testing.T) {
	example, err := os.ReadFile("../../../example/notifications/targets.yaml")
	require.NoError(t, err)
	clean, err := readText(t, string(example))
	require.NoError(t, err)
	assert.Equal(t, []string{"slack", "json"}, []string{clean["vision-chat"].Format, clean["on-call"].Format})
	fromWindows, err := readText(t, "\ufeff---\r\n"+strings.ReplaceAll(string(example), "\n", "\r\n")+"---\r\n")
	require.NoError(t, err)
	assert.Equal(t, clean, fromWindows)

	const good = "name: a, url: 'http://h/s3cret'"
	for text, want := range map[string]string{
		"":                           "empty",
		strings.Repeat("#", 1<<20+1): "larger than 1 MiB",
		"targets:\n- name: a\n  namespaces:\n  # - x":            "line 3: namespaces has no value",
		"targets: [{" + good + ", headers: {A: s3cret\u00a0x}}]": "plain ASCII",
		"targets: []":                                             "at least one",
		"targets: [{name: a, url: h/s3cret}]":                     "targets: a: url: must be",
		"targets: [{" + good + "}, {" + good + "}]":               "used twice",
		"targets: [{" + good + "}]\n---\ntargets: []":             "more than one YAML document",
		"targets: [{" + good + ", namespace: x}]":                 "line 1: field namespace not found",
		"targets: [{" + good + ", namespaces: ['*']}]":            "not the name of a namespace",
		"targets: [{" + good + ", format: teams}]":                "json or slack",
		"targets: [{" + good + ", events: [Done]}]":               `"Done" must be`,
		"targets: [{" + good + `, headers: {A: "s3cret\nB: c"}}]`: "on one line",
	} {
		_, err := readText(t, text)
		require.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "s3cret")
	}
}

func TestAJobWithoutProgressIsStuck(t *testing.T) {
	start := time.Unix(1e9, 0)
	n := &notifier{options: Options{StuckAfter: 10 * time.Minute}}
	n.leading.Store(&start)
	job := &v1.TrainingJob{Status: v1.TrainingJobStatus{
		Phase:      v1.PhaseRunning,
		Conditions: []metav1.Condition{{Type: v1.ConditionRunning, Status: metav1.ConditionTrue, LastTransitionTime: metav1.NewTime(start)}},
	}}
	at := func(minutes time.Duration) []v1.Notification {
		events, _ := n.events(job, &job.Status, start.Add(minutes*time.Minute))
		return events
	}
	assert.Empty(t, at(600), "it reports no progress")

	job.Status.Progress = &v1.Progress{UpdateTime: metav1.NewTime(start.Add(5 * time.Minute))}
	assert.Empty(t, at(15))
	require.Len(t, at(16), 1)
	id := at(16)[0].ID

	n.leading.Store(new(start.Add(time.Hour)))
	assert.Empty(t, at(61), "a new operator has yet to hear from the agents")
	assert.Equal(t, id, at(71)[0].ID, "it is the same standstill")
}

func TestTheOutboxDropsOnlyWhatIsNotPending(t *testing.T) {
	targets := []*target{{Events: allEvents}}
	var outbox []v1.Notification
	for i := range 30 {
		for range 2 {
			outbox = addToOutbox(outbox, v1.Notification{ID: fmt.Sprint(i), Event: v1.EventStarted}, targets)
		}
		if i != 3 {
			outbox[len(outbox)-1].Deliveries[0].State = v1.DeliveryDelivered
		}
	}
	require.Len(t, outbox, maxKept+1)
	assert.Equal(t, []string{"3", "20", "29"}, []string{outbox[0].ID, outbox[1].ID, outbox[maxKept].ID})
}
