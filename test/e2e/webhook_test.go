package e2e

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	certutil "k8s.io/client-go/util/cert"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/ballast/ballast/internal/dev/sandbox"
	v1 "github.com/ballast/ballast/pkg/apis/paddlepaddle/v1"
	"github.com/ballast/ballast/test/harness"
)

// TestWebhook has the API server call a replica that does not lead. It uses the
// chart's configuration, but with a URL, since the sandbox has no cluster IPs.
func TestWebhook(t *testing.T) {
	t.Parallel()
	const values = "webhook: {enabled: true, enforceQuota: true, failurePolicy: Fail, timeoutSeconds: 30}"
	cluster := harness.Start(t, sandbox.Options{Nodes: []sandbox.Node{harness.Nodes(sandbox.Hollow, 1, "cpu=32,memory=64Gi")}})
	cluster.UseChart(t, values)
	s := cluster.Space(t)
	configuration := &harness.Objects[registrationv1.ValidatingWebhookConfiguration](t, harness.Render(t, values), "ValidatingWebhookConfiguration")[0]
	path, leading, standby := *configuration.Webhooks[0].ClientConfig.Service.Path, harness.FreeAddress(t), harness.FreeAddress(t)
	configuration.Webhooks[0].ClientConfig = registrationv1.WebhookClientConfig{URL: new("https://" + standby + path)}
	require.NoError(t, cluster.API.Create(t.Context(), configuration))
	reconfigure := func(address string, bundle []byte) {
		before := configuration.DeepCopy()
		configuration.Webhooks[0].ClientConfig = registrationv1.WebhookClientConfig{URL: new("https://" + address + path), CABundle: bundle}
		require.NoError(t, cluster.API.Patch(t.Context(), configuration, client.MergeFrom(before)))
	}
	// answers fails unless it is the webhook that turns a job down.
	answers := func(c assert.TestingT) {
		assert.ErrorContains(c, s.TrySubmit("probe", fixedJob, `trainer: {resources: {requests: {cpu: lots}}}`), "denied the request: spec.trainer.resources.requests.cpu")
	}
	awaitAnswers := func() {
		s.Eventually(func(c *assert.CollectT) {
			answers(c)
			_, _ = s.TryKubectl("", "delete", "tj", "probe", "--ignore-not-found")
		})
	}

	election := []string{"-leader-elect", "-leader-elect-lease-duration=10m", "-leader-elect-renew-deadline=5m"}
	cluster.StartOperator(t, append(election, "-webhook-bind-address", leading)...)
	s.Eventually(func(c *assert.CollectT) {
		assert.NotEmpty(c, s.Kubectl("get", "leases", "-n", harness.ReleaseNamespace, "-o=name"))
	})
	second := cluster.StartOperator(t, append(election, "-webhook-bind-address", standby, "-webhook-cert-lifetime=36s")...)
	awaitAnswers()
	first := servedChain(t, standby)
	cluster.Together(t, oldSpellingsGetWarnings, hopelessJobsAreRefused, jobThatMustWaitIsAdmitted, webhookJudgesSchedules)

	// No call fails while a certificate is replaced and its authority is dropped.
	s.Eventually(func(c *assert.CollectT) {
		answers(t)
		require.NoError(c, cluster.API.Get(t.Context(), client.ObjectKeyFromObject(configuration), configuration))
		trusted, err := certutil.ParseCertsPEM(configuration.Webhooks[0].ClientConfig.CABundle)
		require.NoError(c, err)
		assert.False(c, slices.ContainsFunc(trusted, first[1].Equal))
		assert.True(c, slices.ContainsFunc(trusted, servedChain(t, leading)[1].Equal))
	})
	// A tool that applies the configuration again wipes the bundle.
	reconfigure(standby, nil)
	s.Eventually(func(c *assert.CollectT) {
		require.NoError(c, cluster.API.Get(t.Context(), client.ObjectKeyFromObject(configuration), configuration))
		assert.NotEmpty(c, configuration.Webhooks[0].ClientConfig.CABundle)
	})
	awaitAnswers()
	second.Kill()

	// As cert-manager does: the files change, and it is not the operator that sets the bundle.
	dir := t.TempDir()
	for i := range 2 {
		host, _, _ := net.SplitHostPort(standby)
		chain, key, err := certutil.GenerateSelfSignedCertKey(host, nil, nil)
		require.NoError(t, err)
		harness.WriteFile(t, filepath.Join(dir, "tls.key"), string(key))
		harness.WriteFile(t, filepath.Join(dir, "tls.crt"), string(chain))
		if i == 0 {
			cluster.StartOperator(t, append(election, "-webhook-bind-address", standby, "-webhook-cert-dir", dir)...)
		}
		reconfigure(standby, chain)
		s.Eventually(func(c *assert.CollectT) {
			served, _ := certutil.EncodeCertificates(servedChain(t, standby)...)
			assert.Equal(c, chain, served)
		})
		awaitAnswers()
	}
}

func TestWebhookWithCertManager(t *testing.T) {
	manifest := harness.Render(t, "webhook: {enabled: true, certManager: {enabled: true, issuerRef: {kind: ClusterIssuer, name: internal}}}")
	certificates := harness.Objects[struct {
		Metadata metav1.ObjectMeta `json:"metadata"`
		Spec     struct {
			SecretName string   `json:"secretName"`
			DNSNames   []string `json:"dnsNames"`
		} `json:"spec"`
	}](t, manifest, "Certificate", "Issuer")
	require.Len(t, certificates, 1)
	certificate := certificates[0]
	configuration := harness.Objects[registrationv1.ValidatingWebhookConfiguration](t, manifest, "ValidatingWebhookConfiguration")[0]
	service := configuration.Webhooks[0].ClientConfig.Service
	pod := harness.Objects[appsv1.Deployment](t, manifest, "Deployment")[0].Spec.Template.Spec

	assert.Equal(t, certificate.Metadata.Namespace+"/"+certificate.Metadata.Name, configuration.Annotations["cert-manager.io/inject-ca-from"])
	assert.Equal(t, []string{service.Name + "." + service.Namespace + ".svc"}, certificate.Spec.DNSNames)
	assert.Equal(t, certificate.Spec.SecretName, pod.Volumes[0].Secret.SecretName)
	assert.Contains(t, pod.Containers[0].Args, "-webhook-cert-dir="+pod.Containers[0].VolumeMounts[0].MountPath)
	assert.NotContains(t, fmt.Sprint(harness.Objects[rbacv1.Role](t, manifest, "ClusterRole")), "validatingwebhookconfigurations")
}

// servedChain returns a replica's certificate and its authority.
func servedChain(t *testing.T, address string) []*x509.Certificate {
	connection, err := tls.Dial("tcp", address, &tls.Config{InsecureSkipVerify: true})
	require.NoError(t, err)
	defer func() { _ = connection.Close() }()
	return connection.ConnectionState().PeerCertificates
}

func oldSpellingsGetWarnings(t *testing.T, s *harness.Space) {
	out, err := s.TryKubectl(`
apiVersion: paddlepaddle.org/v1alpha1
kind: TrainingJob
metadata: {name: old}
spec:
  image: trainer
  suspend: true
  is_nccl: true
  matrix: false
  mountPath: /data
  imagePullSecrets: {name: registry}
  annotations: {scheduler: mine, priority: high}
  pserver: {min-instance: 2}
  trainer:
    max-instance: 3
    secrets: [{name: key, path: /key, secretType: Opaque}]
    resources: {limits: {alpha.kubernetes.io/nvidia-gpu: 1}}`, "apply", "-f", "-")
	require.NoError(t, err, out)
	assert.Equal(t, `Warning: spec.annotations.scheduler: is an old spelling of schedulerName
Warning: spec.imagePullSecrets: is an old spelling of a list of one {name}
Warning: spec.is_nccl: is an old spelling of frame_work.type: nccl2
Warning: spec.mountPath: has no effect. Use volumes and VolumeMounts
Warning: spec.trainer.secrets[].secretType: has no effect
Warning: spec.pserver: has no effect, since this kind of job has no pserver
Warning: spec.trainer.resources.limits: alpha.kubernetes.io/nvidia-gpu is an old spelling of nvidia.com/gpu
Warning: spec.trainer.max-instance: has no effect without fault_tolerant
Warning: spec.annotations.priority: is only a label of the pods; use priorityClassName
Warning: apiVersion: is an old spelling of paddlepaddle.org/v1
trainingjob.paddlepaddle.org/old created
`, out)
	assert.NotContains(t, s.Kubectl("label", "tj", "old", "team=a"), "Warning")
	assert.NotContains(t, s.Kubectl("apply", "--dry-run=server", "-f", harness.Path("example", "paddle-elastic", "job.yaml")), "Warning")
}

func hopelessJobsAreRefused(t *testing.T, s *harness.Space) {
	out, err := s.TryKubectl("", "apply", "-f", harness.Path("example", "webhook", "over-quota.yaml"))
	require.Error(t, err)
	assert.Contains(t, out, "it needs 6 of requests.nvidia.com/gpu, and ResourceQuota team allows 4")

	s.Apply(`
apiVersion: v1
kind: List
items:
- {apiVersion: v1, kind: ResourceQuota, metadata: {name: small}, spec: {hard: {cpu: 2500m, limits.memory: 4Gi, pods: 5}}}
- {apiVersion: v1, kind: ResourceQuota, metadata: {name: other-scope}, spec: {hard: {pods: 0}, scopes: [Terminating]}}
- {apiVersion: v1, kind: LimitRange, metadata: {name: defaults}, spec: {limits: [{type: Container, default: {memory: 512Mi}}]}}`)
	for spec, want := range map[string]string{
		`trainer: {resources: {requests: {cpu: 1.5}}}`:             "it needs 3 of cpu, and ResourceQuota small allows 2500m",
		`trainer: {resources: {requests: {cpu: 1e30}}}`:            "of cpu, and ResourceQuota small allows 2500m",
		`{trainer: {min-instance: 4}, pserver: {min-instance: 5}}`: "it needs 4608Mi of limits.memory, and ResourceQuota small allows 4Gi; it needs 9 of pods",
	} {
		assert.ErrorContains(t, s.TrySubmit("refused", fixedJob, spec), want)
	}
	s.Submit("elsewhere", fixedJob, `{trainer: {min-instance: 9}, managedBy: example.com/queue}`)

	s.Submit("job", tolerantJob, `trainer: {max-instance: 100}`)
	assert.ErrorContains(t, s.TryPatch(s.Job("job"), `spec: {trainer: {min-instance: 5}}`), "it needs 6 of pods")
	quota := &corev1.ResourceQuota{}
	require.NoError(t, s.Get("small", quota))
	s.Patch(quota, `spec: {hard: {pods: 1}}`)
	s.Edit("job", `{suspend: true}`)
}

func jobThatMustWaitIsAdmitted(_ *testing.T, s *harness.Space) {
	s.Kubectl("create", "quota", "two", "--hard=pods=2")
	s.Submit("first", fixedJob)
	s.AwaitSize("first", 2)
	s.Submit("second", fixedJob)
	s.AwaitPhase("second", v1.PhasePending)
}

func webhookJudgesSchedules(t *testing.T, s *harness.Space) {
	s.Kubectl("create", "quota", "two", "--hard=pods=2")
	assert.ErrorContains(t, trySchedule(s, "job", `{schedule: "0 0 30 2 *"}`), "no such time ever comes")
	assert.ErrorContains(t, trySchedule(s, "job", `{jobTemplate: {spec: {trainer: {min-instance: 3}}}}`), "it needs 3 of pods")
	require.NoError(t, trySchedule(s, "job", `{}`))
	assert.Contains(t, s.Kubectl("patch", "stj", "job", "--type=merge", "-p", `{"spec":{"jobTemplate":{"spec":{"local_job":true}}}}`),
		"spec.jobTemplate.spec.local_job: is an old spelling")
}
