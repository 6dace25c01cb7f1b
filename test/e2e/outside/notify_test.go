package outside

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ballast/ballast/internal/dev/sandbox"
	v1 "github.com/ballast/ballast/pkg/apis/paddlepaddle/v1"
	"github.com/ballast/ballast/test/harness"
)

type call struct {
	ID, Event, Message, Text string
	Job                      struct{ Namespace, Name string }
	path                     string
	header                   http.Header
}

// receiver is a webhook whose answer depends on the path.
type receiver struct {
	mu       sync.Mutex
	calls    []call
	answered atomic.Bool
}

func (r *receiver) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	c := call{path: strings.TrimPrefix(request.URL.Path, "/s3cret/"), header: request.Header}
	_ = json.NewDecoder(request.Body).Decode(&c)
	r.mu.Lock()
	r.calls = append(r.calls, c)
	r.mu.Unlock()
	switch {
	case c.path == "broken":
		w.WriteHeader(http.StatusBadGateway)
	case c.path == "moved":
		http.Redirect(w, request, "/s3cret/elsewhere", http.StatusTemporaryRedirect)
	case c.path == "hung" && !r.answered.Load():
		<-request.Context().Done()
	}
}

func (r *receiver) at(path string, s *harness.Space) []call {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(r.calls), func(c call) bool {
		return c.path != path || c.Job.Namespace != s.Namespace && !strings.Contains(c.Text, s.Namespace)
	})
}

// awaitOutbox waits until so many notifications have come to an end.
func awaitOutbox(s *harness.Space, name string, count int) (items []v1.Notification) {
	s.T.Helper()
	s.Eventually(func(c *assert.CollectT) {
		job := &v1.TrainingJob{}
		require.NoError(c, s.Get(name, job))
		require.NotNil(c, job.Status.Notifications)
		items = job.Status.Notifications.Items
		require.Len(c, items, count)
		for _, item := range items {
			for _, delivery := range item.Deliveries {
				assert.NotEqual(c, v1.DeliveryPending, delivery.State)
			}
		}
	})
	return items
}

func TestNotifications(t *testing.T) {
	cluster := harness.Start(t, sandbox.Options{Nodes: []sandbox.Node{harness.Nodes(sandbox.Hollow, 1, "cpu=8,memory=16Gi")}})
	hooks := &receiver{}
	server := httptest.NewServer(hooks)
	t.Cleanup(server.Close)

	early, watched := cluster.Space(t), cluster.Space(t)
	operator := cluster.StartOperator(t)
	early.Submit("old", hollowJob(1), "notify: [plain]")
	early.Exit("old-trainer-0-0", sandbox.Exit{})
	assert.Contains(t, early.AwaitPhase("old", v1.PhaseSucceeded).Status.Notifications.Problem, "without -notify-targets")
	operator.Kill()

	file := filepath.Join(t.TempDir(), "targets.yaml")
	harness.WriteFile(t, file, fmt.Sprintf(`
targets:
  - {name: plain, url: "%[1]s/plain", headers: {Authorization: Bearer t0ken}, events: [Started, Succeeded, Failed]}
  - {name: chat, url: "%[1]s/chat", format: slack, events: [Failed]}
  - {name: broken, url: "%[1]s/broken", events: [Started]}
  - {name: moved, url: "%[1]s/moved", events: [Started]}
  - {name: closed, url: "http://%[3]s/s3cret", events: [Started]}
  - {name: hung, url: "%[1]s/hung", events: [Succeeded]}
  - {name: on-call, url: "%[1]s/on-call", events: [Stuck], allJobs: true, namespaces: [%[2]s]}
`, server.URL+"/s3cret", watched.Namespace, harness.FreeAddress(t)))
	flags := []string{"-notify-targets", file, "-notify-stuck-after=2s", "-notify-retry-delay=10ms"}
	operator = cluster.StartOperator(t, flags...)

	s := cluster.Space(t)
	together(t, map[string]func(*testing.T){
		"a start and a success, past targets that fail": func(t *testing.T) {
			s := &harness.Space{Cluster: cluster, T: t, Namespace: s.Namespace}
			s.Submit("good", hollowJob(1), "notify: [plain, broken, moved, closed, on-call, typo]")
			started := awaitOutbox(s, "good", 1)[0]
			assert.Equal(t, []v1.Delivery{
				{Target: "broken", State: v1.DeliveryAbandoned, Tries: 8, Problem: "The target answered 502 Bad Gateway."},
				{Target: "closed", State: v1.DeliveryAbandoned, Tries: 8, Problem: "The target did not answer; the operator's log says why."},
				{Target: "moved", State: v1.DeliveryAbandoned, Tries: 1, Problem: "The target answered 307 Temporary Redirect."},
				{Target: "plain", State: v1.DeliveryDelivered, Tries: 1},
			}, started.Deliveries)
			assert.Len(t, hooks.at("broken", s), 8)
			assert.Empty(t, hooks.at("elsewhere", s))
			assert.Contains(t, s.Job("good").Status.Notifications.Problem, "no target named on-call or typo")

			s.Exit("good-trainer-0-0", sandbox.Exit{})
			awaitOutbox(s, "good", 2)
			calls := hooks.at("plain", s)
			require.Len(t, calls, 2)
			assert.Equal(t, []string{"Started", started.ID, started.ID, "Bearer t0ken", "good", "Succeeded"},
				[]string{calls[0].Event, calls[0].ID, calls[0].header.Get("Idempotency-Key"), calls[0].header.Get("Authorization"), calls[0].Job.Name, calls[1].Event})
			assert.NotContains(t, operator.Log(), "s3cret")
		},
		"a job's output stays text": func(t *testing.T) {
			s := cluster.Space(t)
			s.Submit("bad", hollowJob(1), "notify: [chat]")
			s.Exit("bad-trainer-0-0", sandbox.Exit{Code: 3, Message: "``` <!channel> & more"})
			awaitOutbox(s, "bad", 1)
			text := hooks.at("chat", s)[0].Text
			assert.Contains(t, text, "exited with code 3")
			assert.Contains(t, text, "''' &lt;!channel&gt; &amp; more")
		},
		"a job that cannot start is stuck": func(t *testing.T) {
			s := &harness.Space{Cluster: cluster, T: t, Namespace: watched.Namespace}
			s.Submit("held", hollowJob(1), "suspend: true")
			s.Submit("huge", hollowJob(1), "trainer: {resources: {requests: {cpu: 64}}}")
			stuck := awaitOutbox(s, "huge", 1)[0]
			assert.Equal(t, v1.EventStuck, stuck.Event)
			assert.Equal(t, "The job has not trained for 2s. "+s.Job("huge").Status.Reason, stuck.Message)
		},
	})

	t.Run("what a crash interrupts is sent again, and nothing else", func(t *testing.T) {
		late := cluster.Space(t)
		late.Submit("brief", hollowJob(1), "{notify: [hung], ttlSecondsAfterFinished: 0}")
		late.Exit("brief-trainer-0-0", sandbox.Exit{})
		late.AwaitPhase("brief", v1.PhaseSucceeded)
		late.Eventually(func(c *assert.CollectT) { assert.NotEmpty(c, hooks.at("hung", late)) })
		late.Consistently(2*time.Second, func() { late.Job("brief") })

		operator.Kill()
		hooks.answered.Store(true)
		cluster.StartOperator(t, flags...)
		awaitGone(late, "brief", &v1.TrainingJob{})
		calls := hooks.at("hung", late)
		require.Greater(t, len(calls), 1)
		assert.Equal(t, calls[0].ID, calls[len(calls)-1].ID)

		assert.Len(t, hooks.at("plain", s), 2)
		assert.Len(t, hooks.at("on-call", watched), 1)
		assert.Empty(t, hooks.at("plain", early), "a job that had ended before the target was added")
	})
}
