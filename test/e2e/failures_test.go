package e2e

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/ballast/ballast/internal/dev/sandbox"
	v1 "github.com/ballast/ballast/pkg/apis/paddlepaddle/v1"
	"github.com/ballast/ballast/test/harness"
)

func s01DrainsSpendNoRetries(t *testing.T, s *harness.Space) {
	s.Submit("job", tolerantJob, `backoffLimit: 1`)
	drainPod(s, "job-trainer-1-0")
	drainPod(s, "job-trainer-1-1")
	s.AwaitPod("job-trainer-1-2")
	deletePod(s, "job-trainer-1-2")
	setPodStatus(s, "job-trainer-1-3", `{"phase":"Failed","conditions":[{"type":"DisruptionTarget","status":"True","reason":"PreemptionByScheduler"}]}`)
	s.Exit("job-trainer-1-4", sandbox.Exit{})
	s.Exit("job-trainer-0-0", sandbox.Exit{})
	assert.Zero(t, s.AwaitPhase("job", v1.PhaseSucceeded).Status.Failed)
}

func s02ScaleDownIsNoFailure(t *testing.T, s *harness.Space) {
	s.Submit("job", tolerantJob, `{backoffLimit: 0, trainer: {max-instance: 5}}`)
	s.AwaitSize("job", 5)
	before := uids(s.Pods("job"))
	s.Edit("job", "{trainer: {max-instance: 3}}")
	job := s.AwaitSize("job", 3)
	s.Eventually(func(c *assert.CollectT) { assert.Len(c, s.Pods("job", v1.RoleTrainer), 3) })
	assert.Subset(t, before, uids(s.Pods("job")))
	assert.Zero(t, s.Job("job").Status.Failed)
	records := job.Status.ScaleRecords.ScaleRecords
	assert.EqualValues(t, -2, records[len(records)-1].Additional)
	s.Eventually(func(c *assert.CollectT) { assert.Contains(c, s.Kubectl("get", "events"), "From 5 to 3 trainers") })
}

func s03NodePressure(t *testing.T, s *harness.Space) {
	s.Submit("job", tolerantJob, `{backoffLimit: 0, trainer: {min-instance: 8}}`)
	s.AwaitSize("job", 8)
	setPodStatus(s, "job-trainer-3-0", `{"phase":"Failed","reason":"Evicted","message":"The node was low on resource: memory."}`)
	s.AwaitPod("job-trainer-3-1")
	assert.Zero(t, s.AwaitSize("job", 8).Status.Failed)

	s.Exit("job-trainer-5-0", sandbox.Exit{Code: 137, Reason: "OOMKilled"})
	assert.Contains(t, s.AwaitPhase("job", v1.PhaseFailed).Status.Reason, "OOMKilled")
	awaitPodNames(s, "job", "job-trainer-5-0")
	awaitReleased(s, "job")
}

func s14QuotaIsRaised(t *testing.T, s *harness.Space) {
	// The autoscaler counts the first kind of quota, and leaves the second to the API server.
	s.Kubectl("create", "quota", "team", "--hard=requests.cpu=5m")
	s.Kubectl("create", "quota", "sized", "--hard=limits.memory=1Gi")
	s.Eventually(func(c *assert.CollectT) {
		for _, name := range []string{"team", "sized"} {
			quota := &corev1.ResourceQuota{}
			require.NoError(c, s.Get(name, quota))
			assert.NotEmpty(c, quota.Status.Used)
		}
	})
	s.Submit("job", fixedJob)
	s.AwaitReason("job", "team")
	s.Kubectl("patch", "quota/team", "-p", `{"spec":{"hard":{"requests.cpu":"1"}}}`)
	s.AwaitReason("job", "failed quota: sized")

	// The operator keeps trying, with one pod at a time and a pause between two tries.
	var tries []sandbox.Write
	require.Eventually(t, func() bool {
		tries = slices.DeleteFunc(ownWrites(s), func(write sandbox.Write) bool { return write.Resource != "pods" })
		return len(tries) >= 3
	}, harness.Timeout, time.Second, "the operator has stopped trying")
	for i := 1; i < len(tries); i++ {
		assert.GreaterOrEqual(t, tries[i].Time.Sub(tries[i-1].Time), time.Second)
	}
	s.Kubectl("delete", "quota/sized")
	assert.Zero(t, s.AwaitSize("job", 2).Status.Failed)
}

func s18NamespaceIsDeleted(t *testing.T, s *harness.Space) {
	s.Submit("running", tolerantJob)
	s.Submit("waiting", fixedJob, `trainer: {resources: {requests: {cpu: 1000}}}`)
	s.AwaitSize("running", 2)
	s.Kubectl("delete", "namespace", s.Namespace, "--wait=false")
	s.Eventually(func(c *assert.CollectT) {
		assert.True(c, apierrors.IsNotFound(s.API.Get(t.Context(), client.ObjectKey{Name: s.Namespace}, &corev1.Namespace{})))
	})
	var refused int
	for _, write := range ownWrites(s) {
		if write.Resource == "pods" && write.Code == 403 {
			refused++
		}
	}
	assert.LessOrEqual(t, refused, 1)
}

func s23CrashLoop(t *testing.T, s *harness.Space) {
	s.Submit("job", fixedJob, `{backoffLimit: 3, trainer: {min-instance: 1, template: {metadata: {annotations: {exit.sandbox.ballast/trainer: "1,message=ValueError: bad shape"}}}}}`)
	status := s.AwaitPhase("job", v1.PhaseFailed).Status
	assert.EqualValues(t, 4, status.Failed)
	require.Len(t, status.Failures, 4)
	for i, delay := range []time.Duration{time.Second, 2 * time.Second, 4 * time.Second} {
		assert.GreaterOrEqual(t, status.Failures[i+1].Time.Sub(status.Failures[i].Time.Time), delay)
	}
	assert.Regexp(t, `Pod job-trainer-0-3 on node hollow-\d exited with code 1.*ValueError: bad shape`, status.Reason)
	awaitPodNames(s, "job", "job-trainer-0-3")
	s.Consistently(2*time.Second, func() { assert.Len(t, s.Pods("job"), 1) })
}

func exitCodeRules(t *testing.T, s *harness.Space) {
	s.Submit("job", tolerantJob, `{backoffLimit: 5, exitCodeRules: [{exitCodes: [75], action: Ignore}, {exitCodes: [2, 3], action: FailJob}]}`)
	s.Exit("job-trainer-0-0", sandbox.Exit{Code: 75})
	s.AwaitPod("job-trainer-0-1")
	assert.Zero(t, s.Job("job").Status.Failed)
	s.Exit("job-trainer-0-1", sandbox.Exit{Code: 1})
	s.Exit("job-trainer-0-2", sandbox.Exit{Code: 3})
	status := s.AwaitPhase("job", v1.PhaseFailed).Status
	assert.EqualValues(t, 2, status.Failed)
	assert.Contains(t, status.Reason, "exitCodeRules")
}

func fixedJobFailsOrRestartsAsAWhole(t *testing.T, s *harness.Space) {
	s.Submit("job", fixedJob, `{pserver: {}, trainer: {max-instance: 6}}`)
	assert.Contains(t, s.AwaitSize("job", 2).Status.Reason, "fault_tolerant")
	drainPod(s, "job-trainer-0-0")
	awaitPodNames(s, "job", "job-pserver-0-1", "job-trainer-0-1", "job-trainer-1-1")
	assert.Zero(t, s.AwaitSize("job", 2).Status.Failed)
	s.Exit("job-trainer-1-1", sandbox.Exit{Code: 1})
	s.AwaitPhase("job", v1.PhaseFailed)
}

func pserverCrashesToItsLimit(t *testing.T, s *harness.Space) {
	const pserver = "job-pserver-1-0"
	s.Submit("job", tolerantJob, `pserver: {min-instance: 2}`)
	s.Exit("job-pserver-0-0", sandbox.Exit{Code: 7, Times: 2})
	s.Exit(pserver, sandbox.Exit{Code: 7, Times: 2})
	s.Await("job", func(status *v1.TrainingJobStatus) bool {
		return len(status.PserverRestarts) == 2 && status.PserverRestarts[0].Restarts == 2 && status.PserverRestarts[1].Restarts == 2
	})
	s.Consistently(2*time.Second, func() { assert.False(t, s.Job("job").Status.Phase.Finished()) })

	s.Exit(pserver, sandbox.Exit{Code: 7, Times: 3, Message: "out of tables"})
	reason := s.AwaitPhase("job", v1.PhaseFailed).Status.Reason
	for _, part := range []string{pserver, "code 7", "restarted 3 times", "out of tables"} {
		assert.Contains(t, reason, part)
	}
}

func pserverCannotPull(t *testing.T, s *harness.Space) {
	const image = "registry.invalid/pserver"
	s.Submit("job", tolerantJob, fmt.Sprintf(`pserver: {template: {spec: {containers: [{name: pserver, image: %s}]}}}`, image))
	assert.Contains(t, s.AwaitPhase("job", v1.PhaseFailed).Status.Reason, "Pserver job-pserver-0-0 failed 3 times to pull image "+image)
}
