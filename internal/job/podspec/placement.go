package podspec

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// RequireNodes narrows the nodes on which a pod may run to those that also match
// a selector. A nil selector changes nothing.
func RequireNodes(pod *corev1.Pod, selector *corev1.NodeSelector) {
	if selector == nil {
		return
	}
	pod.Spec.Affinity = cmp.Or(pod.Spec.Affinity, &corev1.Affinity{})
	pod.Spec.Affinity.NodeAffinity = cmp.Or(pod.Spec.Affinity.NodeAffinity, &corev1.NodeAffinity{})
	required := &pod.Spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution

	own := []corev1.NodeSelectorTerm{{}}
	if *required != nil {
		own = (*required).NodeSelectorTerms
	}
	// Terms are alternatives, so both selectors hold where a pair of their terms does.
	both := &corev1.NodeSelector{}
	for _, a := range own {
		for _, b := range selector.NodeSelectorTerms {
			both.NodeSelectorTerms = append(both.NodeSelectorTerms, corev1.NodeSelectorTerm{
				MatchExpressions: slices.Concat(a.MatchExpressions, b.MatchExpressions),
				MatchFields:      slices.Concat(a.MatchFields, b.MatchFields),
			})
		}
	}
	*required = both
}
