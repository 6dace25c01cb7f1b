package scheduledtrainingjob

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-logr/logr"
	"github.com/go-logr/logr/funcr"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	v1 "github.com/ballast/ballast/pkg/apis/paddlepaddle/v1"
)

func TestSetupNeedsAManager(t *testing.T) {
	assert.ErrorContains(t, Setup(nil), "manager")
}

func TestTheDebugLogSaysWhyRunsComeAndGo(t *testing.T) {
	// In the bubble, the clock is fake and starts at midnight of 2000-01-01.
	synctest.Test(t, func(t *testing.T) {
		schedule := &v1.ScheduledTrainingJob{
			ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: "hourly", UID: "uid", CreationTimestamp: metav1.Now()},
			Spec: v1.ScheduledTrainingJobSpec{
				Schedule: "@hourly", ConcurrencyPolicy: v1.ConcurrencyReplace, FailedJobsHistoryLimit: new(int32(0)),
			},
		}
		schedule.Spec.JobTemplate.Spec.Image = "trainer"
		scheme := runtime.NewScheme()
		require.NoError(t, v1.AddToScheme(scheme))
		api := fake.NewClientBuilder().WithScheme(scheme).WithObjects(schedule).WithStatusSubresource(schedule).Build()
		r := &reconciler{client: api, live: api, recorder: &events.FakeRecorder{}}

		reconcileAfter := func(wait time.Duration) (log string, runs []v1.TrainingJob) {
			time.Sleep(wait)
			var lines []string
			logger := funcr.New(func(_, line string) { lines = append(lines, line) }, funcr.Options{Verbosity: 1})
			_, err := r.Reconcile(logr.NewContext(t.Context(), logger), reconcile.Request{NamespacedName: client.ObjectKeyFromObject(schedule)})
			require.NoError(t, err)
			var list v1.TrainingJobList
			require.NoError(t, api.List(t.Context(), &list))
			return strings.Join(lines, "\n"), list.Items
		}

		log, runs := reconcileAfter(time.Hour)
		require.Len(t, runs, 1)
		first := runs[0].Name
		assert.Regexp(t, `^"level"=1 "msg"="Created a run".*"`+first+`".*"2000-01-01T01:00:00Z"`, log)

		log, _ = reconcileAfter(time.Minute)
		assert.Empty(t, log)

		log, runs = reconcileAfter(2 * time.Hour)
		require.Len(t, runs, 1)
		assert.Regexp(t, `"Deleted a run".*"`+first+`".*concurrencyPolicy is Replace`, log)
		assert.Regexp(t, `"Skipped a run".*"2000-01-01T02:00:00Z".*"Missed"`, log)

		runs[0].Status.Phase = v1.PhaseFailed
		require.NoError(t, api.Update(t.Context(), &runs[0]))
		log, runs = reconcileAfter(time.Minute)
		assert.Empty(t, runs)
		assert.Regexp(t, `"Deleted a run".*history limit`, log)
	})
}
