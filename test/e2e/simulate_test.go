package e2e

import (
	"encoding/json"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ballast/ballast/internal/dev/sandbox"
	"github.com/ballast/ballast/test/harness"
)

func TestSimulateFromClusterForetellsWhatASettingDoes(t *testing.T) {
	t.Parallel()
	cluster := harness.Start(t, sandbox.Options{Nodes: []sandbox.Node{harness.Nodes(sandbox.Hollow, 2, "cpu=10,memory=64Gi")}})
	s := cluster.Space(t)
	s.Kubectl("create", "configmap", "settings", "--from-literal=maxLoad=0.8")
	s.Kubectl("create", "configmap", "draft", "--from-literal=maxLoad=0.6")
	cluster.StartOperator(t, "-autoscaler-configmap="+s.Namespace+"/settings", "-policy=fair")
	s.Submit("job", `
		image: trainer
		fault_tolerant: true
		frame_work: {name: paddle, type: nccl2}
		trainer: {entrypoint: train, min-instance: 2, max-instance: 30, resources: {requests: {cpu: 1}}}`)
	// The master takes two CPUs.
	s.AwaitSize("job", 14)
	simulate := func(args ...string) []byte {
		args = append([]string{"simulate", "--from-cluster", "--kubeconfig", cluster.Kubeconfig()}, args...)
		out, err := exec.Command(filepath.Join(harness.Bin(t), "kubectl-ballast"), args...).CombinedOutput()
		require.NoError(t, err, string(out))
		t.Log(string(out))
		return out
	}

	// The operator publishes its settings a moment after it has first planned.
	s.Eventually(func(c *assert.CollectT) {
		assert.Equal(c, "Policy fair at a load of 0.8 would resize 0 of 1 jobs.\n", string(simulate()))
	})
	assert.Regexp(t, `(?s)^Policy fair at a load of 0.6 .* job +14 +10 `, string(simulate("--autoscaler-configmap="+s.Namespace+"/draft")))
	assert.Regexp(t, s.Namespace+` +job +14 +18 `, string(simulate("--max-load=1")))
	assert.Contains(t, string(simulate("--max-load=1", "--namespace=other")), "0 of 0 jobs")
	var previews []struct {
		Jobs []struct{ Trainers, Planned int32 }
	}
	require.NoError(t, json.Unmarshal(simulate("--max-load=0.5,0.9", "-o", "json"), &previews))
	require.Len(t, previews, 2)
	assert.EqualValues(t, 8, previews[0].Jobs[0].Planned)
	assert.EqualValues(t, 14, s.Job("job").Status.Trainers.Granted, "asking changes nothing")

	s.Kubectl("patch", "configmap", "settings", "--patch", `{"data": {"maxLoad": "0.9"}}`)
	s.AwaitSize("job", previews[1].Jobs[0].Planned)
}
