package ledger

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// scope is all that a quota's scopes can ask about a pod.
type scope struct {
	priorityClass                           string
	terminating, bestEffort, crossNamespace bool
}

func scopeOf(pod *corev1.Pod, requests, limits corev1.ResourceList) scope {
	return scope{
		priorityClass:  pod.Spec.PriorityClassName,
		terminating:    pod.Spec.ActiveDeadlineSeconds != nil,
		bestEffort:     requests.Cpu().IsZero() && requests.Memory().IsZero() && limits.Cpu().IsZero() && limits.Memory().IsZero(),
		crossNamespace: crossesNamespaces(pod.Spec.Affinity),
	}
}

// crossesNamespaces reports whether a pod's affinity to other pods, or its
// anti-affinity, reaches into other namespaces.
func crossesNamespaces(affinity *corev1.Affinity) bool {
	if affinity == nil {
		return false
	}
	var terms []corev1.PodAffinityTerm
	add := func(required []corev1.PodAffinityTerm, preferred []corev1.WeightedPodAffinityTerm) {
		terms = append(terms, required...)
		for _, weighted := range preferred {
			terms = append(terms, weighted.PodAffinityTerm)
		}
	}
	if with := affinity.PodAffinity; with != nil {
		add(with.RequiredDuringSchedulingIgnoredDuringExecution, with.PreferredDuringSchedulingIgnoredDuringExecution)
	}
	if apart := affinity.PodAntiAffinity; apart != nil {
		add(apart.RequiredDuringSchedulingIgnoredDuringExecution, apart.PreferredDuringSchedulingIgnoredDuringExecution)
	}
	return slices.ContainsFunc(terms, func(term corev1.PodAffinityTerm) bool {
		return len(term.Namespaces) > 0 || term.NamespaceSelector != nil
	})
}

// within reports whether a quota counts the pods of this scope.
func (s scope) within(quota *corev1.ResourceQuotaSpec) bool {
	for _, name := range quota.Scopes {
		if !s.matches(corev1.ScopedResourceSelectorRequirement{ScopeName: name, Operator: corev1.ScopeSelectorOpExists}) {
			return false
		}
	}
	if quota.ScopeSelector != nil {
		for _, requirement := range quota.ScopeSelector.MatchExpressions {
			if !s.matches(requirement) {
				return false
			}
		}
	}
	return true
}

func (s scope) matches(r corev1.ScopedResourceSelectorRequirement) bool {
	switch r.ScopeName {
	case corev1.ResourceQuotaScopeTerminating, corev1.ResourceQuotaScopeNotTerminating:
		return s.terminating == (r.ScopeName == corev1.ResourceQuotaScopeTerminating)
	case corev1.ResourceQuotaScopeBestEffort, corev1.ResourceQuotaScopeNotBestEffort:
		return s.bestEffort == (r.ScopeName == corev1.ResourceQuotaScopeBestEffort)
	case corev1.ResourceQuotaScopeCrossNamespacePodAffinity:
		return s.crossNamespace
	case corev1.ResourceQuotaScopePriorityClass:
		switch r.Operator {
		case corev1.ScopeSelectorOpIn, corev1.ScopeSelectorOpNotIn:
			return slices.Contains(r.Values, s.priorityClass) == (r.Operator == corev1.ScopeSelectorOpIn)
		default:
			return (s.priorityClass != "") == (r.Operator == corev1.ScopeSelectorOpExists)
		}
	}
	return false
}
