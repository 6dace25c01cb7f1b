package e2e

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ballast/ballast/internal/dev/sandbox"
	"github.com/ballast/ballast/test/harness"
)

func awaitEventText(s *harness.Space, reason, text string) {
	s.T.Helper()
	s.Eventually(func(c *assert.CollectT) {
		events, err := s.Client.CoreV1().Events(s.Namespace).List(s.T.Context(), metav1.ListOptions{FieldSelector: "reason=" + reason})
		if assert.NoError(c, err) {
			assert.Contains(c, events.String(), text)
		}
	})
}

func antiAffinityIsABoundedAttempt(t *testing.T, s *harness.Space) {
	s.StartOperator(t, "-namespace", s.Namespace, "-autoscaler-patience=4s")
	ownNodes(s, 2, "cpu=8")
	const apart = `trainer: {template: {spec: {affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution:
		[{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {paddlepaddle.org/role: trainer}},
		  matchLabelKeys: [paddlepaddle.org/job-uid]}]}}}}}`
	submitElastic(s, "elastic", 1, 4, 1, apart)
	submitElastic(s, "fixed", 3, 3, 1, apart)
	s.AwaitReason("fixed", "was not all scheduled")
	awaitPodNames(s, "fixed")
	s.AwaitReason("elastic", "were not scheduled")
	assert.Zero(t, s.AwaitSize("elastic", 2).Status.Failed)

	ownNodes(s, 2, "cpu=8")
	s.AwaitSize("elastic", 4)
	assert.Zero(t, s.AwaitSize("fixed", 3).Status.Failed)
}

func configMapIsLive(t *testing.T, s *harness.Space) {
	settings := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "settings"}, Data: map[string]string{"maxLoad": "0.3"}}
	s.Create(settings)
	operator := s.StartOperator(t, "-namespace", s.Namespace, "-max_load_desired=0.8", "-autoscaler-configmap", s.Namespace+"/settings", "-autoscaler-patience=10s")
	ownNodes(s, 1, "cpu=16")
	submitElastic(s, "job", 1, 30, 1)
	s.AwaitSize("job", 4)

	s.Patch(settings, `data: {targets: "cpu: 0.6", policy: fulfilment}`)
	s.AwaitSize("job", 9)
	s.Patch(settings, `data: {targets: "cpu: 20"}`)
	awaitEventText(s, "InvalidSettings", "targets: cpu: 20 must be above 0 and at most 1")
	awaitSettled(s, "job", 9, "target of 0.6")
	s.Kubectl("delete", "configmap", "settings")
	s.AwaitSize("job", 12)
	assert.Equal(t, 1, strings.Count(operator.Log(), "without metrics-server"))
}

func dryRunOnlyReports(t *testing.T, s *harness.Space) {
	s.StartOperator(t, "-namespace", s.Namespace, "-max_load_desired=0.8", "-autoscaler-dry-run")
	ownNodes(s, 1, "cpu=16")
	submitElastic(s, "job", 2, 30, 1)
	awaitSettled(s, "job", 2, "would be resized from 2 to 12")
	awaitEventText(s, "WouldResize", "from 2 to 12")
}

func TestIdleTrainersDoNotGrow(t *testing.T) {
	t.Parallel()
	cluster := harness.Start(t, sandbox.Options{})
	cluster.StartOperator(t, "-max_load_desired=1", "-autoscaler-patience=2s")
	s := cluster.Space(t)
	_, err := s.AddNodes(t.Context(), harness.Nodes(sandbox.Process, 1, "cpu=2500m"))
	assert.NoError(t, err)
	s.Submit("job", `{image: trainer, frame_work: {type: collective},
		trainer: {entrypoint: sleep infinity, max-instance: 4, resources: {requests: {cpu: 1}}}}`)
	s.AwaitReason("job", "under a tenth of the CPU")

	_, err = s.AddNodes(t.Context(), harness.Nodes(sandbox.Process, 1, "cpu=4"))
	assert.NoError(t, err)
	s.Consistently(2*time.Second, func() { assert.Equal(t, int32(2), s.Job("job").Status.Trainers.Granted) })
}
