package jobdashboards

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ballast/ballast/internal/job/podspec"
	v1 "github.com/ballast/ballast/pkg/apis/paddlepaddle/v1"
)

func TestFormat(t *testing.T) {
	job := &metav1.ObjectMeta{Name: "a-b", Namespace: "c", UID: "1234"}
	for text, want := range map[string]string{
		"https://{job}.{namespace}.example.com":      "https://a-b.c.example.com",
		"http://example.com:8080/{namespace}/{job}/": "http://example.com:8080/c/a-b",
		"https://{job}-{uid}.example.com":            "https://a-b-1234.example.com",
	} {
		format, err := ParseFormat(text)
		require.NoError(t, err, text)
		assert.Equal(t, want, format.url(job).String())
	}
	for text, want := range map[string]string{
		"https://{job}-{namespace}.example.com":       "no job can take another's",
		"https://{job}.example.com":                   "no job can take another's",
		"{job}.{namespace}.example.com":               "must be a URL",
		"https://{name}.{uid}.example.com":            "must be a URL",
		"https://example.com/{uid}/{name}":            "must be a URL",
		"https://example.com/?job={uid}":              "must be a URL",
		"https://{job}.{namespace}:secret@example.io": "must be a URL",
	} {
		_, err := ParseFormat(text)
		assert.ErrorContains(t, err, want, text)
	}
}

func TestServingPod(t *testing.T) {
	pod := func(role v1.Role, index int32) *corev1.Pod {
		return &corev1.Pod{Status: corev1.PodStatus{Phase: corev1.PodRunning}, ObjectMeta: metav1.ObjectMeta{
			Name:   podspec.PodName("j", podspec.Slot{Role: role, Index: index}, 0),
			Labels: map[string]string{v1.LabelRole: string(role), v1.LabelIndex: strconv.Itoa(int(index)), v1.LabelAttempt: "0"},
		}}
	}
	pods := []*corev1.Pod{pod(v1.RoleTrainer, 10), pod(v1.RoleMaster, 0), pod(v1.RoleTrainer, 2)}
	chief := v1.TrainingJobSpec{Master: &v1.MasterSpec{}, Framework: &v1.Framework{Name: v1.TensorFlow, Type: v1.TypePS}}
	ten := &v1.DashboardStatus{Pod: "j-trainer-10-0"}
	for name, c := range map[string]struct {
		spec   v1.TrainingJobSpec
		status v1.TrainingJobStatus
		want   string
	}{
		"the lowest trainer, not an old-style master": {spec: v1.TrainingJobSpec{Master: &v1.MasterSpec{}}, want: "j-trainer-2-0"},
		"the chief":                {spec: chief, want: "j-master-0-0"},
		"not a retired pod":        {status: v1.TrainingJobStatus{Attempts: map[string]int32{"trainer-2": 1}}, want: ten.Pod},
		"rank 0":                   {status: v1.TrainingJobStatus{Generation: &v1.Generation{Members: []v1.Member{{Pod: ten.Pod}}}}, want: ten.Pod},
		"the same during a pause":  {status: v1.TrainingJobStatus{Generation: &v1.Generation{}, Dashboard: ten}, want: ten.Pod},
		"the same after the end":   {status: v1.TrainingJobStatus{Phase: v1.PhaseFailed, Dashboard: ten}, want: ten.Pod},
		"no new one after the end": {status: v1.TrainingJobStatus{Phase: v1.PhaseFailed}},
	} {
		assert.Equal(t, c.want, servingPod(&c.spec, &c.status, pods), name)
	}
}
