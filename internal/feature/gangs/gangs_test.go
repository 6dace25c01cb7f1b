package gangs

import (
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/yaml"

	v1 "github.com/ballast/ballast/pkg/apis/paddlepaddle/v1"
)

const psJob = `
metadata: {name: job, namespace: team, uid: 0123456789abcdef}
spec:
  image: trainer
  fault_tolerant: true
  master: {resources: {requests: {cpu: 500m}}}
  pserver: {min-instance: 2, resources: {requests: {cpu: 1}, limits: {cpu: 9}}}
  trainer: {min-instance: 3, max-instance: 8, resources: {limits: {cpu: 2, nvidia.com/gpu: 1}}}
`

// cluster is one job, and the reconciler of its group.
type cluster struct {
	*testing.T
	*reconciler
	api client.Client
	job *v1.TrainingJob
	// refusal, if set, is the answer to each creation of a group.
	refusal error
}

func newCluster(t *testing.T, name string) *cluster {
	c := &cluster{T: t, job: &v1.TrainingJob{}}
	require.NoError(t, yaml.Unmarshal([]byte(psJob), c.job))
	c.setAdmitted(metav1.ConditionTrue)
	scheme := runtime.NewScheme()
	require.NoError(t, errors.Join(corev1.AddToScheme(scheme), v1.AddToScheme(scheme)))
	create := func(ctx context.Context, api client.WithWatch, object client.Object, options ...client.CreateOption) error {
		if c.refusal != nil {
			return c.refusal
		}
		return api.Create(ctx, object, options...)
	}
	c.api = fake.NewClientBuilder().WithScheme(scheme).WithObjects(c.job).WithInterceptorFuncs(interceptor.Funcs{Create: create}).Build()
	c.reconciler = &reconciler{
		options:   Options{SchedulerName: schedulers[name].defaultName},
		scheduler: schedulers[name],
		cache:     c.api,
		writer:    c.api,
		wake:      func(types.NamespacedName) {},
	}
	return c
}

func (c *cluster) setAdmitted(status metav1.ConditionStatus) {
	meta.SetStatusCondition(&c.job.Status.Conditions, metav1.Condition{Type: v1.ConditionAdmitted, Status: status})
}

// sync stores the job, reconciles it, and returns its group or nil.
func (c *cluster) sync() *unstructured.Unstructured {
	require.NoError(c, c.api.Update(c.Context(), c.job))
	_, err := c.Reconcile(c.Context(), reconcile.Request{NamespacedName: client.ObjectKeyFromObject(c.job)})
	require.ErrorIs(c, err, c.refusal)
	group, err := c.cachedGroup(c.Context(), c.job)
	require.NoError(c, err)
	return group
}

func (c *cluster) holdsStart(pods ...*corev1.Pod) bool { return c.Advise(c.job, pods).HoldStart != "" }

func TestAGangIsTheMinimumThatHasNotSucceeded(t *testing.T) {
	c := newCluster(t, Volcano)
	gang := c.gangOf(c.job)
	assert.EqualValues(t, 6, gang.size)
	assert.Equal(t, map[string]int32{"master": 1, "pserver": 2, "trainer": 3}, gang.byRole)
	// The master has 500m and its etcd 50m, each pserver 1 and each trainer 2.
	assert.Equal(t, "8550m", gang.requests.Cpu().String(), "a limit counts only where there is no request")
	assert.Equal(t, "3", new(gang.requests[v1.ResourceGPU]).String())

	c.job.Status.Succeeded = []string{"trainer-0", "trainer-1", "trainer-5", "trainer-6"}
	assert.Equal(t, map[string]int32{"master": 1, "pserver": 2, "trainer": 0}, c.gangOf(c.job).byRole)
}

func TestWhichJobsAreLeftAlone(t *testing.T) {
	for name, change := range map[string]func(*v1.TrainingJob){
		"ended":             func(job *v1.TrainingJob) { job.Status.Phase = v1.PhaseFailed },
		"its own group":     func(job *v1.TrainingJob) { job.Spec.PodGroupName = "mine" },
		"its own scheduler": func(job *v1.TrainingJob) { job.Spec.SchedulerName = "mine" },
		"managed elsewhere": func(job *v1.TrainingJob) { job.Spec.ManagedBy = "example.com/other" },
	} {
		c := newCluster(t, Volcano)
		change(c.job)
		assert.Nil(t, c.sync(), name)
		assert.Zero(t, c.Advise(c.job, nil), name)
	}
}

func TestAGroupFollowsItsJob(t *testing.T) {
	for name, sizeField := range map[string][]string{
		Kubernetes:   {"spec", "schedulingPolicy", "gang", "minCount"},
		Volcano:      {"spec", "minMember"},
		Coscheduling: {"spec", "minMember"},
	} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t, name)
			size := func(group *unstructured.Unstructured) int64 {
				require.NotNil(t, group)
				size, _, _ := unstructured.NestedInt64(group.Object, sizeField...)
				return size
			}
			c.setAdmitted(metav1.ConditionFalse)
			assert.Nil(t, c.sync())
			assert.True(t, c.holdsStart())

			c.setAdmitted(metav1.ConditionTrue)
			group := c.sync()
			assert.EqualValues(t, 6, size(group))
			assert.True(t, metav1.IsControlledBy(group, c.job))
			assert.False(t, c.holdsStart())
			assert.Equal(t, group.GetResourceVersion(), c.sync().GetResourceVersion(), "nothing is written twice")

			pod := &corev1.Pod{Spec: corev1.PodSpec{NodeName: "node"}}
			c.Advise(c.job, nil).ShapePod(pod)
			assert.Equal(t, "job-01234567", c.scheduler.groupOf(pod))
			assert.Equal(t, c.scheduler.defaultName, pod.Spec.SchedulerName)

			c.job.Spec.Trainer.MinInstance = 4
			assert.True(t, c.holdsStart(), "the group is out of date")
			assert.False(t, c.holdsStart(pod), "but a job that has started goes on")
			assert.EqualValues(t, 7, size(c.sync()))

			c.setAdmitted(metav1.ConditionFalse)
			assert.Equal(t, name == Volcano, c.sync() == nil, "only a group that holds room goes with the admission")
			c.job.Status.Phase = v1.PhaseSucceeded
			assert.Nil(t, c.sync())
		})
	}
}

func TestFieldsThatOthersSetAreKept(t *testing.T) {
	c := newCluster(t, Volcano)
	group := c.sync()
	require.NoError(t, unstructured.SetNestedField(group.Object, "default", "spec", "queue"))
	require.NoError(t, c.api.Update(t.Context(), group))
	c.job.Spec.Trainer.MinInstance = 4
	assert.Subset(t, c.sync().Object["spec"], map[string]any{"queue": "default", "minMember": int64(7)})
}

func TestAJobThatStartedWithoutAGroupGetsNone(t *testing.T) {
	c := newCluster(t, Volcano)
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{
		Namespace: "team", Name: "old", Labels: map[string]string{v1.LabelJobUID: string(c.job.UID)},
	}}
	require.NoError(t, c.api.Create(t.Context(), pod))
	assert.Nil(t, c.sync())
	assert.Zero(t, c.Advise(c.job, []*corev1.Pod{pod}))

	require.NoError(t, c.api.Delete(t.Context(), pod))
	assert.NotNil(t, c.sync())
}

func TestARefusalIsToldUntilItEnds(t *testing.T) {
	c := newCluster(t, Volcano)
	c.refusal = errors.New("the queue is closed")
	assert.Nil(t, c.sync())
	assert.Contains(t, c.Advise(c.job, nil).HoldStart, "the queue is closed")

	c.refusal = nil
	assert.NotNil(t, c.sync())
	assert.False(t, c.holdsStart())
}

func TestMixedPrioritiesFailAJobOnlyWhereTheSchedulerNeedsOne(t *testing.T) {
	for name, want := range map[string]string{Kubernetes: "MixedPriorities", Volcano: ""} {
		c := newCluster(t, name)
		require.NoError(t, yaml.Unmarshal([]byte("template: {spec: {priorityClassName: high}}"), &c.job.Spec.Trainer))
		assert.Equal(t, want, c.Advise(c.job, nil).FailReason, name)
		assert.Equal(t, want == "", c.sync() != nil, name)
	}
}
