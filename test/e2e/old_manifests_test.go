package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	v1 "github.com/ballast/ballast/pkg/apis/paddlepaddle/v1"
	"github.com/ballast/ballast/test/harness"
)

// oldManifestsRun applies manifests with each spelling and oddity that is found in
// those written for paddle-on-k8s-operator.
func oldManifestsRun(t *testing.T, s *harness.Space) {
	s.Kubectl("create", "serviceaccount", "reader")
	s.Kubectl("apply", "-f", "testdata/old-manifests/accepted.yaml")
	out, err := s.TryKubectl("", "apply", "-f", "testdata/old-manifests/refused.yaml")
	assert.Error(t, err)
	assert.Contains(t, out, "spec.fault_tolerant")

	// The pods are kept as they were first seen. No scheduler places those of own-scheduler,
	// so its start is soon rolled back.
	seen := map[string][]corev1.Pod{}
	for job, want := range map[string]map[v1.Role]int{
		"elastic":            {v1.RoleMaster: 1, v1.RolePserver: 2, v1.RoleTrainer: 3},
		"own-scheduler":      {v1.RoleMaster: 1, v1.RolePserver: 1, v1.RoleTrainer: 1},
		"alpha":              {v1.RoleMaster: 0, v1.RolePserver: 1, v1.RoleTrainer: 1},
		"not-fault-tolerant": {v1.RoleMaster: 0, v1.RolePserver: 1, v1.RoleTrainer: 2},
		"huge-cpu-limit":     {v1.RoleMaster: 1, v1.RolePserver: 0, v1.RoleTrainer: 2},
		"gpu":                {v1.RoleMaster: 1, v1.RolePserver: 0, v1.RoleTrainer: 1},
		"secrets":            {v1.RoleMaster: 0, v1.RolePserver: 1, v1.RoleTrainer: 1},
	} {
		s.Eventually(func(c *assert.CollectT) {
			for role, count := range want {
				pods := s.Pods(job, role)
				assert.Len(c, pods, count, "%s %s", job, role)
				seen[job+"/"+string(role)] = pods
			}
		})
	}
	first := func(job string, role v1.Role) corev1.Pod { return seen[job+"/"+string(role)][0] }

	assert.Subset(t, first("elastic", v1.RoleTrainer).Spec.Containers[0].Env, []corev1.EnvVar{
		{Name: "PADDLE_INIT_NUM_PASSES", Value: "7"}, {Name: "PADDLE_INIT_PORT", Value: "6200"},
		{Name: "PADDLE_INIT_PORTS_NUM", Value: "2"}, {Name: "PADDLE_INIT_PORTS_NUM_FOR_SPARSE", Value: "3"},
	})
	grouped := first("own-scheduler", v1.RoleTrainer)
	assert.Equal(t, "batch-scheduler", grouped.Spec.SchedulerName)
	assert.Equal(t, "nightly", grouped.Annotations["scheduling.k8s.io/group-name"])
	assert.Contains(t, s.AwaitSize("not-fault-tolerant", 2).Status.Reason, "fault_tolerant")
	s.AwaitSize("huge-cpu-limit", 2)

	gpu := first("gpu", v1.RoleTrainer).Spec
	assert.True(t, gpu.HostNetwork)
	assert.Equal(t, []corev1.LocalObjectReference{{Name: "team-registry"}}, gpu.ImagePullSecrets)
	assert.Contains(t, gpu.Containers[0].Resources.Requests, v1.ResourceGPU)

	for role, path := range map[v1.Role]string{v1.RoleTrainer: "/keys/data", v1.RolePserver: "/keys/models"} {
		pod := first("secrets", role).Spec
		assert.Equal(t, "reader", pod.ServiceAccountName)
		assert.Equal(t, "storage-key", pod.Volumes[0].Secret.SecretName)
		assert.Equal(t, path, pod.Containers[0].VolumeMounts[0].MountPath)
	}
}

// publishedManifestsRun applies real manifests written for paddle-on-k8s-operator.
func publishedManifestsRun(t *testing.T, s *harness.Space) {
	files, _ := filepath.Glob(harness.Path("..", "shared", "manifests", "0*.yaml"))
	if len(files) == 0 {
		t.Skip("the published manifests are not in ../shared/manifests; oldManifestsRun covers the same spellings")
	}
	s.Kubectl("create", "serviceaccount", "paddlejob")
	counts := map[string][3]int{"01": {1, 2, 6}, "02": {1, 2, 2}, "03": {0, 1, 1}, "04": {0, 2, 2}, "06": {1, 2, 10}, "07": {1, 3, 3}, "08": {1, 2, 6}}
	pods := map[string][]corev1.Pod{}
	for _, file := range files {
		text, err := os.ReadFile(file)
		require.NoError(t, err)
		id := filepath.Base(file)[:2]
		manifest, _, _ := strings.Cut(strings.ReplaceAll(string(text), "\t", "  "), "\n---")
		manifest = regexp.MustCompile(`(?m)^metadata:\n  name: .*\n(  namespace: .*\n)?`).ReplaceAllString(manifest, "metadata:\n  name: job"+id+"\n")
		out, err := s.TryKubectl(manifest, "apply", "-f", "-")
		if id == "05" {
			assert.Contains(t, out, "spec.fault_tolerant")
			continue
		}
		require.NoError(t, err, out)
		s.Eventually(func(c *assert.CollectT) {
			for i, role := range []v1.Role{v1.RoleMaster, v1.RolePserver, v1.RoleTrainer} {
				found := s.Pods("job"+id, role)
				assert.GreaterOrEqual(c, len(found), counts[id][i], "%s %s", id, role)
				if role == v1.RoleTrainer {
					pods[id] = found
				}
			}
		})
	}

	assert.True(t, slices.Contains(pods["01"][0].Spec.Containers[0].Env, corev1.EnvVar{Name: "PADDLE_INIT_NUM_PASSES", Value: "50"}))
	assert.Equal(t, "kube-batchd", pods["02"][0].Spec.SchedulerName)
	assert.Equal(t, "podgroup-1", pods["02"][0].Annotations["scheduling.k8s.io/group-name"])
	assert.Empty(t, s.Pods("job04", v1.RoleMaster))
	assert.Len(t, pods["04"], 2)
	s.AwaitSize("job06", 10)
	trainer := pods["07"][0].Spec
	assert.True(t, trainer.HostNetwork)
	assert.Equal(t, "myregistrykey", trainer.ImagePullSecrets[0].Name)
	assert.Contains(t, trainer.Containers[0].Resources.Requests, v1.ResourceGPU)
	pserver := s.Pods("job08", v1.RolePserver)[0].Spec
	assert.Equal(t, "paddlejob", pserver.ServiceAccountName)
	assert.Equal(t, "bos-bq", pserver.Volumes[0].Secret.SecretName)
	assert.Equal(t, "/mnt/secrets", pserver.Containers[0].VolumeMounts[0].MountPath)
}
