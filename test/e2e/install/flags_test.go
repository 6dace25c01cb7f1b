package install

import (
	"encoding/json"
	"io"
	"net/http"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	coordinationv1 "k8s.io/api/coordination/v1"

	"github.com/ballast/ballast/internal/dev/sandbox"
	"github.com/ballast/ballast/internal/dev/sandbox/child"
	"github.com/ballast/ballast/test/harness"
)

// get returns a page and its status, which is 0 if nothing answers.
func get(url string) (status int, body string) {
	response, err := (&http.Client{Timeout: harness.Timeout}).Get(url)
	if err != nil {
		return 0, ""
	}
	defer func() { _ = response.Body.Close() }()
	text, _ := io.ReadAll(response.Body)
	return response.StatusCode, string(text)
}

func statusOf(url string) int {
	status, _ := get(url)
	return status
}

// can reports whether a service account, as "namespace:name", may do something.
func can(s *harness.Space, account string, what ...string) bool {
	out, _ := s.TryKubectl("", append([]string{"auth", "can-i", "--as=system:serviceaccount:" + account}, what...)...)
	return strings.HasSuffix(out, "yes\n")
}

// TestAdminOptions runs its parts in turn, since each has an operator of its own.
func TestAdminOptions(t *testing.T) {
	cluster := harness.Start(t, sandbox.Options{Nodes: []sandbox.Node{harness.Nodes(sandbox.Hollow, 2, "cpu=10,memory=64Gi")}, NoMetrics: true})
	own, other := cluster.Space(t), cluster.Space(t)
	cluster.UseChart(t, `{watchNamespace: `+own.Namespace+`, autoscaler: {maxLoad: 0.8}, podListing: [{namespace: `+own.Namespace+`, serviceAccount: old}]}`)

	t.Run("one namespace is managed, and the load of all counts", func(t *testing.T) {
		cluster.StartOperator(t)
		const elastic = `{image: x, fault_tolerant: true, is_nccl: true, trainer: {max-instance: 30, resources: {requests: {cpu: 1}}}}`
		other.Submit("job", elastic)
		other.Deploy("service", 2, "cpu=4")
		other.AwaitDeployment("service", 2)
		own.Submit("job", elastic)
		// Of the target's 16 CPUs, the service takes 8 and the master 2.
		own.AwaitSize("job", 6)
		other.Deploy("service", 1, "cpu=4")
		own.AwaitSize("job", 10)
		assert.Empty(t, other.Job("job").Status.Phase)
		assert.Empty(t, other.Pods("job"))
	})

	t.Run("rights are narrow", func(t *testing.T) {
		const operator, home = harness.ReleaseNamespace + ":" + harness.ReleaseName, "--namespace=" + harness.ReleaseNamespace
		assert.True(t, can(own, operator, "create", "pods"))
		assert.False(t, can(other, operator, "create", "pods"))
		assert.False(t, can(own, operator, "update", "trainingjobs"))
		assert.True(t, can(own, operator, "get", "secrets/ballast-key", home))
		assert.False(t, can(own, operator, "get", "secrets/other", home))
		assert.False(t, can(own, operator, "update", "crd/others.example.com"))

		assert.True(t, can(own, own.Namespace+":old", "list", "pods"))
		assert.False(t, can(other, own.Namespace+":old", "list", "pods"))
		assert.False(t, can(own, own.Namespace+":default", "list", "pods"))

		for _, role := range []string{"edit", "view"} {
			own.Kubectl("create", "rolebinding", role, "--clusterrole", role, "--serviceaccount", own.Namespace+":"+role)
			own.Eventually(func(c *assert.CollectT) { assert.True(c, can(own, own.Namespace+":"+role, "watch", "trainingjobs")) })
			assert.Equal(t, role == "edit", can(own, own.Namespace+":"+role, "create", "trainingjobs"))
		}
		assert.False(t, can(own, own.Namespace+":edit", "update", "trainingjobs", "--subresource=status"))
	})

	t.Run("variables, election, JSON logs and pprof", func(t *testing.T) {
		pprof := harness.FreeAddress(t)
		t.Setenv("BALLAST_LOG_FORMAT", "json")
		t.Setenv("BALLAST_PPROF_BIND_ADDRESS", pprof)
		t.Setenv("BALLAST_LEADER_ELECT_LEASE_DURATION", "99s")
		operator := cluster.StartOperator(t, "-leader-elect", "-leader-elect-resource-namespace", own.Namespace,
			"-leader-elect-resource-name=lock", "-leader-elect-lease-duration=42s", "-leader-elect-renew-deadline=30s")

		lease := &coordinationv1.Lease{}
		own.Eventually(func(c *assert.CollectT) { assert.NoError(c, own.Get("lock", lease)) })
		assert.EqualValues(t, 42, *lease.Spec.LeaseDurationSeconds, "the flag wins")
		assert.Equal(t, http.StatusOK, statusOf("http://"+pprof+"/debug/pprof/heap"))
		assert.Equal(t, http.StatusNotFound, statusOf(operator.Metrics+"/debug/pprof/heap"))
		operator.Kill()
		require.NotEmpty(t, operator.Log())
		for line := range strings.Lines(operator.Log()) {
			assert.True(t, json.Valid([]byte(line)), line)
		}
	})

	t.Run("a replica is not ready until its caches are synced", func(t *testing.T) {
		own.Kubectl("create", "serviceaccount", "blind")
		own.Kubectl("create", "clusterrole", "blind", "--verb=get,create", "--resource=secrets,customresourcedefinitions")
		own.Kubectl("create", "clusterrolebinding", "blind", "--clusterrole=blind", "--serviceaccount", own.Namespace+":blind")
		own.Eventually(func(c *assert.CollectT) { assert.True(c, can(own, own.Namespace+":blind", "get", "secrets")) })
		kubeconfig, err := cluster.ServiceAccountKubeconfig(t.Context(), own.Namespace, "blind")
		require.NoError(t, err)
		health := harness.FreeAddress(t)
		process, err := child.Start(exec.Command(harness.Bin(t)+"/ballast", "-kubeconfig", kubeconfig, "-metrics-bind-address=0", "-health-probe-bind-address", health))
		require.NoError(t, err)
		defer process.Kill()

		own.Eventually(func(c *assert.CollectT) { assert.Equal(c, http.StatusOK, statusOf("http://"+health+"/healthz")) })
		assert.Equal(t, http.StatusInternalServerError, statusOf("http://"+health+"/readyz"))
		// It still cannot take the Lease, so this is a standby.
		for _, role := range []string{"view", "ballast:ballast-system:autoscaler"} {
			own.Kubectl("create", "clusterrolebinding", "blind-"+role, "--clusterrole", role, "--serviceaccount", own.Namespace+":blind")
		}
		own.Eventually(func(c *assert.CollectT) { assert.Equal(c, http.StatusOK, statusOf("http://"+health+"/readyz")) })
	})

	t.Run("the API server accepts every optional object", func(t *testing.T) {
		values := t.TempDir() + "/values.yaml"
		harness.WriteFile(t, values, `{
			networkPolicy: {enabled: true, metricsFrom: [{namespaceSelector: {matchLabels: {team: watch}}}]},
			metrics: {dashboards: {enabled: true}}, imagePullSecrets: [{name: mirror}], priorityClassName: system-cluster-critical,
			nodeSelector: {pool: system}, tolerations: [{operator: Exists}], affinity: {nodeAffinity: {}}, env: [{name: GOMEMLIMIT, value: 1GiB}],
			podLabels: {team: ml}, podAnnotations: {note: "a: b"}}`)
		text := run(t, "", harness.Helm(t), "template", "elastic.a", harness.Path("charts", "ballast"), "--namespace", other.Namespace, "--values", values)
		out, err := other.TryKubectl(text, "create", "--namespace=", "--dry-run=server", "--validate=strict", "-f", "-")
		require.NoError(t, err, out)
		assert.Contains(t, out, "networkpolicy")
	})

	t.Run("the TrainingJobs of the Kubeflow page are valid", func(t *testing.T) { checkKubeflowPage(t, cluster.Space(t)) })
}
