package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/ballast/ballast/internal/dev/sandbox"
	v1 "github.com/ballast/ballast/pkg/apis/paddlepaddle/v1"
	"github.com/ballast/ballast/test/harness"
)

func TestSchedules(t *testing.T) {
	t.Parallel()
	cluster := harness.Start(t, sandbox.Options{Nodes: []sandbox.Node{harness.Nodes(sandbox.Hollow, 2, "cpu=32,memory=64Gi")}})
	operator := cluster.StartOperator(t)
	cluster.Together(t, s16ScheduleIsEdited, forbidSkipsAndExplains, replaceKeepsOneRun, historyIsBounded,
		badSchedulesAreNamed, refusedRunIsRetried, pluginStartsARun)

	t.Run("restart", func(t *testing.T) {
		s := cluster.Space(t)
		require.NoError(t, trySchedule(s, "often", `{schedule: "@every 2s", jobTemplate: {spec: {suspend: true}}}`))
		hasRun := func(status *v1.ScheduledTrainingJobStatus) bool { return status.LastScheduleTime != nil }
		awaitSchedule(s, "often", hasRun)
		operator.Kill()
		// A run that is gone must not come back, and the times that pass are accounted for.
		next := awaitSchedule(s, "often", hasRun).Status.NextScheduleTime
		var deleted []string
		for _, run := range runsOf(s, "often") {
			require.NoError(t, s.API.Delete(t.Context(), &run))
			deleted = append(deleted, run.Name)
		}
		time.Sleep(time.Until(next.Add(4 * time.Second)))
		cluster.StartOperator(t)
		for _, run := range awaitRuns(s, "often", 2) {
			assert.NotContains(t, deleted, run.Name)
		}
		awaitSkip(s, "often", "Missed")
	})
}

// trySchedule creates a yearly schedule of one small trainer, with a spec merged over it.
func trySchedule(s *harness.Space, name, spec string) error {
	object := &unstructured.Unstructured{}
	require.NoError(s.T, yaml.Unmarshal(fmt.Appendf(nil, `{apiVersion: paddlepaddle.org/v1, kind: ScheduledTrainingJob, metadata: {name: %s, namespace: %s},
  spec: {schedule: "@every 8760h", jobTemplate: {spec: {image: trainer, trainer: {resources: {requests: {cpu: 0.01}}}}}}}`, name, s.Namespace), object))
	var over map[string]any
	require.NoError(s.T, yaml.Unmarshal([]byte("spec: "+spec), &over))
	harness.Merge(object.Object, over)
	return s.API.Create(s.T.Context(), object, client.FieldValidation(metav1.FieldValidationStrict))
}

func editSchedule(s *harness.Space, name, spec string) {
	s.Patch(&v1.ScheduledTrainingJob{ObjectMeta: metav1.ObjectMeta{Namespace: s.Namespace, Name: name}}, "spec: "+spec)
}

// awaitSchedule waits until the status is that of the present spec, and satisfies a condition.
func awaitSchedule(s *harness.Space, name string, reached func(*v1.ScheduledTrainingJobStatus) bool) (object *v1.ScheduledTrainingJob) {
	s.T.Helper()
	s.Eventually(func(c *assert.CollectT) {
		object = &v1.ScheduledTrainingJob{}
		require.NoError(c, s.Get(name, object))
		ready := meta.FindStatusCondition(object.Status.Conditions, v1.ConditionReady)
		assert.True(c, ready != nil && ready.ObservedGeneration == object.Generation && reached(&object.Status), "%+v", object.Status)
	})
	return object
}

func awaitScheduleSays(s *harness.Space, name, text string) *v1.ScheduledTrainingJob {
	s.T.Helper()
	return awaitSchedule(s, name, func(status *v1.ScheduledTrainingJobStatus) bool {
		return strings.Contains(status.Conditions[0].Message, text)
	})
}

func awaitSkip(s *harness.Space, name, reason string) (skip v1.SkippedRun) {
	s.T.Helper()
	awaitSchedule(s, name, func(status *v1.ScheduledTrainingJobStatus) bool {
		return slices.ContainsFunc(status.Skipped, func(each v1.SkippedRun) bool { skip = each; return each.Reason == reason })
	})
	return skip
}

func runsOf(s *harness.Space, name string) []v1.TrainingJob {
	list := &v1.TrainingJobList{}
	assert.NoError(s.T, s.API.List(s.T.Context(), list, client.InNamespace(s.Namespace), client.MatchingLabels{v1.LabelSchedule: name}))
	return list.Items
}

// awaitRuns waits for at least so many runs.
func awaitRuns(s *harness.Space, name string, count int) (runs []v1.TrainingJob) {
	s.T.Helper()
	s.Eventually(func(c *assert.CollectT) {
		runs = runsOf(s, name)
		assert.GreaterOrEqual(c, len(runs), count)
	})
	return runs
}

func suspendSchedule(s *harness.Space, name string) *v1.ScheduledTrainingJob {
	editSchedule(s, name, "{suspend: true}")
	return awaitScheduleSays(s, name, "spec.suspend")
}

func s16ScheduleIsEdited(t *testing.T, s *harness.Space) {
	require.NoError(t, trySchedule(s, "job", `{schedule: "0 3 29 2 *", timeZone: Asia/Shanghai, jobTemplate: {metadata: {labels: {team: a}}}}`))
	object := awaitScheduleSays(s, "job", "on schedule")
	assert.Equal(t, "02-28 19:00", object.Status.NextScheduleTime.UTC().Format("01-02 15:04"))

	editSchedule(s, "job", `{schedule: "@every 2s", jobTemplate: {spec: {image: newer}}}`)
	run := awaitRuns(s, "job", 1)[0]
	assert.Equal(t, "newer", run.Spec.Image)
	assert.Equal(t, "a", run.Labels["team"])
	assert.Nil(t, suspendSchedule(s, "job").Status.NextScheduleTime)
	s.AwaitSize(run.Name, 1)
	assert.Regexp(t, `job +@every 2s +Asia/Shanghai +Suspended`, s.Kubectl("get", "stj"))
}

func forbidSkipsAndExplains(t *testing.T, s *harness.Space) {
	require.NoError(t, trySchedule(s, "job", `{schedule: "@every 1s", concurrencyPolicy: Forbid}`))
	skip, runs := awaitSkip(s, "job", "StillRunning"), runsOf(s, "job")
	require.Len(t, runs, 1)
	assert.Contains(t, skip.Message, runs[0].Name)
	s.Exit(runs[0].Name+"-trainer-0-0", sandbox.Exit{})
	awaitRuns(s, "job", 2)
	assert.NotNil(t, suspendSchedule(s, "job").Status.LastSuccessfulTime)
	s.Eventually(func(c *assert.CollectT) {
		assert.Contains(c, s.Kubectl("get", "events", "--field-selector=reason=StillRunning"), "concurrencyPolicy is Forbid")
	})
}

func replaceKeepsOneRun(t *testing.T, s *harness.Space) {
	require.NoError(t, trySchedule(s, "job", `{schedule: "@every 2s", concurrencyPolicy: Replace}`))
	first := awaitRuns(s, "job", 1)[0].Name
	awaitSchedule(s, "job", func(status *v1.ScheduledTrainingJobStatus) bool {
		return len(status.Active) == 1 && status.Active[0] != first
	})
	suspendSchedule(s, "job")
	runs := runsOf(s, "job")
	require.Len(t, runs, 1)
	assert.NotEqual(t, first, runs[0].Name)
}

func historyIsBounded(t *testing.T, s *harness.Space) {
	require.NoError(t, trySchedule(s, "job", `{schedule: "@every 1s", successfulJobsHistoryLimit: 2, failedJobsHistoryLimit: 0}`))
	awaitRuns(s, "job", 4)
	suspendSchedule(s, "job")
	runs := runsOf(s, "job")
	for i, code := range []int32{0, 0, 1, 0} {
		s.Exit(runs[i].Name+"-trainer-0-0", sandbox.Exit{Code: code})
	}
	s.Eventually(func(c *assert.CollectT) {
		left := runsOf(s, "job")
		require.Len(c, left, len(runs)-2)
		assert.Equal(c, []string{runs[1].Name, runs[3].Name}, []string{left[0].Name, left[1].Name})
	})
}

func badSchedulesAreNamed(t *testing.T, s *harness.Space) {
	for spec, want := range map[string]string{
		`{schedule: "* * * * * *"}`:                                            "must have five fields",
		`{schedule: "CRON_TZ=UTC 0 0 * * *"}`:                                  "spec.timeZone",
		`{concurrencyPolicy: Queue}`:                                           "spec.concurrencyPolicy",
		`{jobTemplate: {spec: {image: ""}}}`:                                   "image is required",
		`{jobTemplate: {spec: {trainer: {min-instance: 3, max-instance: 2}}}}`: "max-instance must be at least",
		`{jobTemplate: {spec: {trainers: 2}}}`:                                 "spec.jobTemplate.spec.trainers",
	} {
		assert.ErrorContains(t, trySchedule(s, "refused", spec), want)
	}
	for name, c := range map[string][2]string{
		"minute":   {`{schedule: "61 * * * *"}`, `spec.schedule: "61 * * * *"`},
		"zone":     {`{timeZone: Beijing}`, `spec.timeZone: "Beijing"`},
		"quantity": {`{jobTemplate: {spec: {trainer: {resources: {requests: {cpu: [1]}}}}}}`, "spec.jobTemplate.spec.trainer.resources.requests.cpu"},
		"label":    {`{jobTemplate: {metadata: {labels: {team: a b}}}}`, "spec.jobTemplate.metadata.labels"},
	} {
		require.NoError(t, trySchedule(s, name, c[0]))
		assert.Equal(t, v1.ReasonInvalidSpec, awaitScheduleSays(s, name, c[1]).Status.Conditions[0].Reason)
	}
	editSchedule(s, "minute", `{schedule: "@every 1s"}`)
	awaitRuns(s, "minute", 1)
	suspendSchedule(s, "minute")
}

func refusedRunIsRetried(t *testing.T, s *harness.Space) {
	// Until the controller manager has counted the new resource, any quota on it refuses.
	s.Kubectl("create", "quota", "none", "--hard=count/trainingjobs.paddlepaddle.org=0")
	s.Eventually(func(c *assert.CollectT) {
		assert.NotEmpty(c, s.Kubectl("get", "quota", "none", "-o=jsonpath={.status.hard}"))
	})
	require.NoError(t, trySchedule(s, "job", `{schedule: "@every 2s"}`))
	awaitScheduleSays(s, "job", "quota: none")
	s.Kubectl("delete", "quota", "none")
	awaitRuns(s, "job", 1)
	suspendSchedule(s, "job")
}

func pluginStartsARun(t *testing.T, s *harness.Space) {
	example, err := os.ReadFile(harness.Path("example", "scheduled", "schedule.yaml"))
	require.NoError(t, err)
	s.Apply(string(example) + "  suspend: true\n")
	trigger := func(args ...string) string {
		out, _ := exec.Command(filepath.Join(harness.Bin(t), "kubectl-ballast"),
			append([]string{"--kubeconfig", s.Kubeconfig(), "-n", s.Namespace, "trigger"}, args...)...).CombinedOutput()
		return string(out)
	}
	out := trigger("nightly")
	object := awaitSchedule(s, "nightly", func(status *v1.ScheduledTrainingJobStatus) bool { return len(status.Active) == 1 })
	assert.Equal(t, "trainingjob.paddlepaddle.org/"+object.Status.Active[0]+" created\n", out)
	assert.Nil(t, object.Status.LastScheduleTime)
	assert.Contains(t, trigger("nightly"), "has not ended, and concurrencyPolicy is Forbid")
	assert.Contains(t, trigger("nightly", "--force"), "created")
	assert.Contains(t, trigger("daily"), `"daily" not found`)
}
