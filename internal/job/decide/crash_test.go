package decide

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/ballast/ballast/pkg/apis/paddlepaddle/v1"
)

func TestACrashThatFollowsFromAPeersLossIsFree(t *testing.T) {
	for description, c := range map[string]struct {
		peer func(*corev1.PodStatus)
		want v1.Phase
	}{
		"fine":    {func(*corev1.PodStatus) {}, v1.PhaseFailed},
		"evicted": {func(s *corev1.PodStatus) { s.Phase, s.Reason = corev1.PodFailed, "Evicted" }, v1.PhaseCreating},
		"on a lost node": {func(s *corev1.PodStatus) {
			s.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionFalse}, {Type: corev1.ContainersReady, Status: corev1.ConditionTrue}}
		}, v1.PhaseCreating},
	} {
		w := running(t, allOrNothingSpec, 2)
		w.exit(t0, 1)
		require.Equal(t, v1.PhaseRunning, w.step().Status.Phase)
		c.peer(&w.pod(t1).Status)
		w.wait(evictionLag)
		assert.Equal(t, c.want, w.step().Status.Phase, description)
	}
}

func TestASuccessKeepsItsPserversWhenAPeerIsLost(t *testing.T) {
	w := running(t, allOrNothingSpec, 2)
	w.exit(t0, 0)
	w.delete(t1)
	assert.Equal(t, map[string]int32{"trainer-1": 1}, w.step().Status.Attempts)
}

func TestTheMastersStoreIsNoSidecar(t *testing.T) {
	w := running(t, tolerantSpec, 2)
	w.pod("job-master-0-0").Status.ContainerStatuses = []corev1.ContainerStatus{{Name: "etcd", State: corev1.ContainerState{
		Terminated: &corev1.ContainerStateTerminated{ExitCode: 137, Reason: "OOMKilled"},
	}}}
	d := w.step()
	assert.Equal(t, "OOMKilled", d.Status.Failures[0].Reason)
	assert.Len(t, d.Delete, 3)
}

func TestPodsThatFailToStartTogetherSpendOneRetry(t *testing.T) {
	w := newWorld(t, collectiveSpec, 4)
	for _, name := range names(w.step().Create) {
		w.exit(name, 1)
	}
	assert.EqualValues(t, 1, w.step().Status.Failed)
}

func TestNewcomersThatFailCostTheJobNothing(t *testing.T) {
	w := running(t, collectiveSpec, 2)
	w.grant.Trainers = 4
	w.step()
	w.startPods()
	w.exit(t2, 128)
	w.fallSilent(t3)
	w.step()
	w.wait(stallLimit)
	d := w.step()
	assert.Zero(t, d.Status.Failed)
	assert.Equal(t, map[string]int32{"trainer-2": 1, "trainer-3": 1}, d.Status.Attempts)
	assert.Equal(t, []string{t0, t1}, w.members())
}

func TestAJobThatHasRunOutlivesABadEditAndABadWebhook(t *testing.T) {
	w := running(t, tolerantSpec, 2)
	w.refusal = Refusal{Message: "duplicate volume", OfPod: true, Malformed: true}
	assert.Equal(t, v1.PhaseRunning, w.step().Status.Phase)

	w.job.Generation = 2
	require.NoError(t, w.job.Spec.ImagePullSecrets.UnmarshalJSON([]byte(`["registry"]`)))
	d := w.step()
	assert.Equal(t, v1.PhaseRunning, d.Status.Phase)
	assert.Empty(t, d.Delete)
}

func TestAPodThatNeverStartsIsNamed(t *testing.T) {
	w := newWorld(t, allOrNothingSpec, 2)
	w.step()
	w.pod(t1).Status = corev1.PodStatus{Phase: corev1.PodPending, Conditions: []corev1.PodCondition{
		{Type: corev1.PodScheduled, Status: corev1.ConditionTrue, LastTransitionTime: metav1.NewTime(w.now)},
		{Type: corev1.PodReadyToStartContainers, Status: corev1.ConditionFalse},
	}}
	w.now = w.step().Wake.Add(time.Millisecond)
	assert.Regexp(t, t1+" has waited .* a volume", w.step().Status.Reason)
}
