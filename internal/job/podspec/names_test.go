package podspec_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"pgregory.net/rapid"

	"github.com/ballast/ballast/internal/dev/proptest"
	"github.com/ballast/ballast/internal/job/podspec"
	v1 "github.com/ballast/ballast/pkg/apis/paddlepaddle/v1"
)

func TestMain(m *testing.M) { proptest.Run(m, 100) }

func TestNamesAreLegalAndDistinct(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		job := rapid.StringMatching(`([a-z0-9][-a-z0-9]{0,60}[a-z0-9]\.){0,3}[a-z0-9]{1,50}`).Draw(t, "job")
		slot := podspec.Slot{Role: rapid.SampledFrom(v1.Roles()).Draw(t, "role")}
		if slot.Role == v1.RoleTrainer {
			slot.Index = rapid.Int32Range(0, v1.MaxTrainers-1).Draw(t, "index")
		}
		attempt := rapid.Int32Range(0, 999_999).Draw(t, "attempt")
		name := podspec.PodName(job, slot, attempt)

		assert.Empty(t, validation.IsDNS1035Label(podspec.BaseName(job)))
		assert.Empty(t, validation.IsDNS1123Label(name))
		assert.Empty(t, validation.IsValidLabelValue(podspec.LabelValue(job)))
		assert.NotEqual(t, podspec.BaseName(job), podspec.BaseName(job+"x"))
		assert.NotEqual(t, podspec.LabelValue(job), podspec.LabelValue(job+"x"))

		gotSlot, gotAttempt, ok := podspec.ParsePodName(job, name)
		assert.Equal(t, []any{slot, attempt, true}, []any{gotSlot, gotAttempt, ok})
	})
}

func TestRequireNodesKeepsThePodsOwnAffinity(t *testing.T) {
	anyOf := func(key string, values ...string) *corev1.NodeSelector {
		selector := &corev1.NodeSelector{}
		for _, value := range values {
			selector.NodeSelectorTerms = append(selector.NodeSelectorTerms, corev1.NodeSelectorTerm{
				MatchExpressions: []corev1.NodeSelectorRequirement{{Key: key, Operator: corev1.NodeSelectorOpIn, Values: []string{value}}},
			})
		}
		return selector
	}
	pod := &corev1.Pod{}
	podspec.RequireNodes(pod, anyOf("zone", "a", "b"))
	podspec.RequireNodes(pod, anyOf("pool", "x", "y"))
	for labels, want := range map[[2]string]bool{{"a", "y"}: true, {"b", "x"}: true, {"a", "z"}: false, {"c", "x"}: false} {
		node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"zone": labels[0], "pool": labels[1]}}}
		got, err := nodeaffinity.GetRequiredNodeAffinity(pod).Match(node)
		assert.NoError(t, err)
		assert.Equal(t, want, got, labels)
	}
}
