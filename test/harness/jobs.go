package harness

import (
	"context"
	"slices"
	"strings"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/ballast/ballast/internal/dev/sandbox"
	"github.com/ballast/ballast/internal/job/podspec"
	v1 "github.com/ballast/ballast/pkg/apis/paddlepaddle/v1"
)

// TrySubmit creates a job from the YAML of its spec, in which later documents are
// merged over earlier ones. Tabs count as two spaces.
func (s *Space) TrySubmit(name string, spec ...string) error {
	s.T.Helper()
	merged := map[string]any{}
	for _, text := range spec {
		part := map[string]any{}
		require.NoError(s.T, yaml.Unmarshal([]byte(strings.ReplaceAll(text, "\t", "  ")), &part))
		Merge(merged, part)
	}
	job := &unstructured.Unstructured{Object: map[string]any{"spec": merged}}
	job.SetGroupVersionKind(v1.GroupVersion.WithKind(v1.TrainingJobKind))
	job.SetNamespace(s.Namespace)
	job.SetName(name)
	return s.API.Create(context.Background(), job, client.FieldValidation(metav1.FieldValidationStrict))
}

// Merge lays one decoded document over another, as TrySubmit does.
func Merge(base, over map[string]any) {
	for key, value := range over {
		inner, isMap := value.(map[string]any)
		if existing, both := base[key].(map[string]any); isMap && both {
			Merge(existing, inner)
		} else {
			base[key] = value
		}
	}
}

// Submit is TrySubmit for a job that must be accepted.
func (s *Space) Submit(name string, spec ...string) {
	s.T.Helper()
	require.NoError(s.T, s.TrySubmit(name, spec...))
}

// Job reads a job.
func (s *Space) Job(name string) *v1.TrainingJob {
	s.T.Helper()
	job := &v1.TrainingJob{}
	require.NoError(s.T, s.Get(name, job))
	return job
}

// TryPatch applies a merge patch, in YAML or JSON.
func (s *Space) TryPatch(object client.Object, patch string) error {
	s.T.Helper()
	data, err := yaml.YAMLToJSON([]byte(patch))
	require.NoError(s.T, err)
	return s.API.Patch(context.Background(), object, client.RawPatch(types.MergePatchType, data))
}

// Patch is TryPatch for a patch that must be accepted.
func (s *Space) Patch(object client.Object, patch string) {
	s.T.Helper()
	require.NoError(s.T, s.TryPatch(object, patch))
}

// Edit merges YAML, such as "{suspend: true}", into a job's spec.
func (s *Space) Edit(name, spec string) {
	s.T.Helper()
	s.Patch(s.Job(name), "spec: "+spec)
}

// Await waits until a job's status satisfies a condition, and returns the job.
// It gives up at once if the job ends first.
func (s *Space) Await(name string, reached func(*v1.TrainingJobStatus) bool) (job *v1.TrainingJob) {
	s.T.Helper()
	s.Eventually(func(c *assert.CollectT) {
		job = &v1.TrainingJob{}
		require.NoError(c, s.Get(name, job))
		assert.True(c, reached(&job.Status) || job.Status.Phase.Finished(), "job %s is %s: %s", name, job.Status.Phase, job.Status.Reason)
	})
	require.True(s.T, reached(&job.Status), "job %s is %s: %s", name, job.Status.Phase, job.Status.Reason)
	return job
}

// AwaitPhase waits until a job is in a phase.
func (s *Space) AwaitPhase(name string, phase v1.Phase) *v1.TrainingJob {
	s.T.Helper()
	return s.Await(name, func(status *v1.TrainingJobStatus) bool { return status.Phase == phase })
}

// AwaitSize waits until a job is Running with so many trainers.
func (s *Space) AwaitSize(name string, trainers int32) *v1.TrainingJob {
	s.T.Helper()
	return s.Await(name, func(status *v1.TrainingJobStatus) bool {
		return status.Phase == v1.PhaseRunning && status.Trainers.Running == trainers
	})
}

// AwaitReason waits until a job's reason holds some text.
func (s *Space) AwaitReason(name, text string) *v1.TrainingJob {
	s.T.Helper()
	return s.Await(name, func(status *v1.TrainingJobStatus) bool { return strings.Contains(status.Reason, text) })
}

// Pods returns a job's pods of some roles, or of all, in order of name. Those
// that are being deleted are among them.
func (s *Space) Pods(job string, roles ...v1.Role) []corev1.Pod {
	list := &corev1.PodList{}
	ofJob := client.MatchingLabels{v1.LabelJobName: podspec.LabelValue(job)}
	assert.NoError(s.T, s.API.List(context.Background(), list, client.InNamespace(s.Namespace), ofJob))
	return slices.DeleteFunc(list.Items, func(pod corev1.Pod) bool {
		return len(roles) > 0 && !slices.Contains(roles, v1.Role(pod.Labels[v1.LabelRole]))
	})
}

// AwaitPod waits until a pod runs.
func (s *Space) AwaitPod(name string) (pod *corev1.Pod) {
	s.T.Helper()
	s.Eventually(func(c *assert.CollectT) {
		pod = &corev1.Pod{}
		require.NoError(c, s.Get(name, pod))
		assert.Equal(c, corev1.PodRunning, pod.Status.Phase)
	})
	return pod
}

// Exit waits until a pod on a hollow node runs, and ends its main container.
func (s *Space) Exit(name string, exit sandbox.Exit) {
	s.T.Helper()
	pod := s.AwaitPod(name)
	require.NoError(s.T, s.ExitContainer(context.Background(), s.Namespace, name, pod.Labels[v1.LabelRole], exit))
}
