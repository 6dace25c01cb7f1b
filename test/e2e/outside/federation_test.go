package outside

import (
	"fmt"
	"regexp"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/ballast/ballast/internal/dev/sandbox"
	v1 "github.com/ballast/ballast/pkg/apis/paddlepaddle/v1"
	"github.com/ballast/ballast/test/harness"
)

const (
	leads   = "federation: {peer: shop, role: Leader, port: 9000}"
	follows = "federation: {peer: bank, role: Follower, port: 9500}"
)

func partnerIs(state v1.HalfState) func(*v1.TrainingJobStatus) bool {
	return func(status *v1.TrainingJobStatus) bool {
		return status.Federation != nil && status.Federation.PartnerState == state
	}
}

func TestFederation(t *testing.T) {
	python := harness.Python(t, "example/paddle-elastic/requirements.txt")
	bank, shop, third := newSite(t, "bank"), newSite(t, "shop"), newSite(t, "third")
	bank.startCluster(t, python)
	shop.startCluster(t, python)
	bank.trust(t, shop, third)
	shop.trust(t, bank)

	bank.operator = bank.StartOperator(t)
	off := bank.Space(t)
	off.Submit("off", hollowJob(1), leads)
	awaitFailure(off, "off", "FederationOff", "-federation-peers")
	assert.Empty(t, off.Pods("off"))
	bank.restart(t)
	shop.restart(t)

	spaces := func(t *testing.T) (a, b *harness.Space) { return bank.Space(t), shop.Space(t) }
	pair := func(t *testing.T, name string, more ...string) (a, b *harness.Space) {
		a, b = spaces(t)
		a.Submit(name, append([]string{hollowJob(1), leads}, more...)...)
		b.Submit(name, append([]string{hollowJob(1), follows}, more...)...)
		a.AwaitSize(name, 1)
		b.AwaitSize(name, 1)
		return a, b
	}

	together(t, map[string]func(*testing.T){
		"the example trains one model on both sides' data": func(t *testing.T) {
			a, b := spaces(t)
			onProcessNodes := fmt.Sprintf("  trainer:\n    envs: {LISTEN_HOST: %s}\n    template: {spec: {nodeSelector: {%s: process}}}\n", bank.gateway(), sandbox.KindLabel)
			a.Apply(example(t, "federated/leader.yaml", "  trainer:\n", onProcessNodes))
			b.Apply(example(t, "federated/follower.yaml", "  trainer:\n", onProcessNodes))
			a.AwaitPhase("split-digits", v1.PhaseSucceeded)
			b.AwaitPhase("split-digits", v1.PhaseSucceeded)
			pods := a.Pods("split-digits")
			require.Len(t, pods, 2)
			for i, pod := range pods {
				found := regexp.MustCompile(fmt.Sprintf(`pair %d: test accuracy (\S+)`, i)).FindStringSubmatch(a.Logs(&pod))
				require.NotNil(t, found)
				t.Log(found[0])
				accuracy, _ := strconv.ParseFloat(found[1], 64)
				assert.Greater(t, accuracy, 0.93, "the leader's pixels alone give less than 0.9")
			}
		},
		"halves start together, and trainer i learns its partner": func(t *testing.T) {
			a, b := spaces(t)
			a.Submit("ours", hollowJob(2), leads, "federation: {name: joint}")
			a.AwaitReason("ours", "waits for peer shop to submit its half of joint")
			b.Submit("theirs", hollowJob(2), follows, "{suspend: true, federation: {name: joint}}")
			a.AwaitReason("ours", "waits for room, or is suspended")
			a.Consistently(7*time.Second, func() { assert.Empty(t, a.Pods("ours")) })
			b.Edit("theirs", "{suspend: false}")
			a.AwaitSize("ours", 2)
			b.AwaitSize("theirs", 2)
			assert.Subset(t, a.AwaitPod("ours-trainer-1-0").Spec.Containers[0].Env, []corev1.EnvVar{
				{Name: "BALLAST_FEDERATION_ROLE", Value: "Leader"}, {Name: "BALLAST_FEDERATION_PORT", Value: "9001"},
				{Name: "BALLAST_FEDERATION_PARTNER", Value: shop.gateway() + ":9501"},
			})
			assert.Contains(t, b.AwaitPod("theirs-trainer-0-0").Spec.Containers[0].Env, corev1.EnvVar{Name: "BALLAST_FEDERATION_PARTNER", Value: bank.gateway() + ":9000"})

			// A second job under the name waits for a partner of its own.
			b.Submit("twin", hollowJob(2), follows, "federation: {name: joint, pairingTimeoutSeconds: 2}")
			awaitFailure(b, "twin", "PairingTimeout", "waits for peer bank to submit")
			assert.Equal(t, v1.PhaseRunning, a.Job("ours").Status.Phase)
		},
		"an elastic job makes room for a half, and takes it back": func(t *testing.T) {
			a, b := spaces(t)
			node := harness.Nodes(sandbox.Hollow, 1, "cpu=5")
			node.Labels, node.Taints = map[string]string{"own": "true"}, []corev1.Taint{{Key: "own", Effect: corev1.TaintEffectNoSchedule}}
			_, err := a.AddNodes(t.Context(), node)
			require.NoError(t, err)
			const onOwnNode = `trainer: {resources: {requests: {cpu: 1}}, node_selector: {own: "true"}, tolerations: [{key: own, operator: Exists}]}`
			a.Submit("elastic", hollowJob(1), onOwnNode, `{fault_tolerant: true, trainer: {max-instance: 8},
				master: {resources: {requests: {cpu: 10m}}, node_selector: {`+sandbox.KindLabel+`: hollow}}}`)
			a.AwaitSize("elastic", 4)
			a.Submit("beside", hollowJob(2), leads, onOwnNode)
			b.Submit("beside", hollowJob(2), follows)
			a.AwaitSize("beside", 2)
			a.AwaitSize("elastic", 2)
			b.Kubectl("delete", "tj", "beside")
			a.AwaitPhase("beside", v1.PhaseFailed)
			assert.Zero(t, a.AwaitSize("elastic", 4).Status.Failed)
		},
		"a half that is done fails with the other": func(t *testing.T) {
			a, b := pair(t, "crash")
			a.Exit("crash-trainer-0-0", sandbox.Exit{})
			b.Await("crash", partnerIs(v1.HalfDone))
			b.Edit("crash", "{ttlSecondsAfterFinished: 0}")
			b.Exit("crash-trainer-0-0", sandbox.Exit{Code: 1, Message: "customer 4711"})
			awaitFailure(a, "crash", "PartnerFailed", "has failed (BackoffLimitExceeded).")
			assert.NotContains(t, a.Kubectl("get", "tj", "crash", "-o", "yaml"), "customer")
			awaitGone(b, "crash", &v1.TrainingJob{})
		},
		"a deleted half fails the other": func(t *testing.T) {
			a, b := pair(t, "deleted")
			a.Kubectl("delete", "tj", "deleted")
			a.Submit("deleted", hollowJob(1), leads)
			awaitFailure(b, "deleted", "PartnerDeleted", "Peer bank has deleted")
			b.Eventually(func(c *assert.CollectT) { assert.Empty(c, b.Pods("deleted")) })
			a.AwaitReason("deleted", "waits for peer shop to submit")
		},
		"halves that differ both fail": func(t *testing.T) {
			a, b := spaces(t)
			a.Submit("count", hollowJob(2), leads)
			b.Submit("count", hollowJob(3), follows)
			a.Submit("role", hollowJob(1), leads)
			b.Submit("role", hollowJob(1), follows, "federation: {role: Leader}")
			awaitFailure(a, "count", "HalvesDiffer", "this one has 2, and that of peer shop has 3")
			awaitFailure(b, "count", "HalvesDiffer", "this one has 3, and that of peer bank has 2")
			awaitFailure(a, "role", "HalvesDiffer", "have the role Leader")
			awaitFailure(b, "role", "HalvesDiffer", "have the role Leader")
			assert.Empty(t, append(a.Pods("count"), b.Pods("count")...))
		},
		"bad jobs are refused": func(t *testing.T) {
			a := bank.Space(t)
			assert.ErrorContains(t, a.TrySubmit("elastic", hollowJob(1), leads, "trainer: {max-instance: 2}"), "a federated job has a fixed size")
			a.Submit("fixed", hollowJob(1), leads, "{fault_tolerant: true, suspend: true}")
			assert.ErrorContains(t, a.TryPatch(a.Job("fixed"), "spec: {trainer: {min-instance: 2}}"), "a federated job cannot be resized")
			a.Submit("barred", hollowJob(1), leads, "federation: {peer: private}")
			awaitFailure(a, "barred", "UnknownPeer", "no peer named private")
			a.Submit("ports", hollowJob(2), leads, "federation: {port: 65535}")
			awaitFailure(a, "ports", v1.ReasonInvalidSpec, "spec.federation.port")
		},
		"a peer sees only the jobs that name it": func(t *testing.T) { testServer(t, bank, shop, third) },
	})

	// The rest takes operators down, so it runs in turn.
	a, b := pair(t, "restart")
	paired, pod := a.Job("restart").Status.Federation.PairedTime, a.AwaitPod("restart-trainer-0-0")
	bank.restart(t, "-leader-elect=true")
	a.Exit("restart-trainer-0-0", sandbox.Exit{})
	b.Await("restart", partnerIs(v1.HalfDone))
	a.AwaitReason("restart", "the job waits for the half that peer shop runs")
	shop.operator.Kill()
	a.Await("restart", func(status *v1.TrainingJobStatus) bool { return status.Federation.Problem != "" })
	b.Exit("restart-trainer-0-0", sandbox.Exit{})
	shop.restart(t)
	b.AwaitPhase("restart", v1.PhaseSucceeded)
	status := a.AwaitPhase("restart", v1.PhaseSucceeded).Status
	assert.Equal(t, paired, status.Federation.PairedTime)
	assert.Empty(t, status.Federation.Problem)
	assert.Equal(t, pod.UID, a.Pods("restart")[0].UID)

	// A replica that does not lead answers for the same jobs.
	standby, stop := deployStandby(t, bank)
	half, err := describe(t, &standby, shop.issue(t, shop.identity()), "restart", string(b.Job("restart").UID))
	require.NoError(t, err)
	assert.EqualValues(t, v1.HalfSucceeded, half.State)
	stop()

	a, b = pair(t, "vanish", "federation: {peerTimeoutSeconds: 5}")
	shop.operator.Kill()
	awaitFailure(a, "vanish", "PeerLost", "peerTimeoutSeconds of 5")

	// The shop comes back with a certificate that the bank has no reason to trust.
	shop.present(t, third.issue(t, shop.identity()))
	shop.restart(t)
	a.Submit("forged", hollowJob(1), leads)
	b.Submit("forged", hollowJob(1), follows)
	a.AwaitReason("forged", "certificate signed by unknown authority")
	b.AwaitReason("forged", "The operator of peer bank is out of reach")
	assert.Empty(t, append(a.Pods("forged"), b.Pods("forged")...))

	// A new certificate needs no restart.
	shop.present(t, shop.issue(t, shop.identity()))
	a.AwaitSize("forged", 1)
	b.AwaitSize("forged", 1)
	b.AwaitPhase("vanish", v1.PhaseFailed)
}
