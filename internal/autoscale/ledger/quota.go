package ledger

import (
	"maps"
	"slices"
	"strings"
	"unique"

	corev1 "k8s.io/api/core/v1"

	"github.com/ballast/ballast/internal/autoscale/planner"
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

func crossesNamespaces(a *corev1.Affinity) bool {
	crosses := func(required []corev1.PodAffinityTerm, preferred []corev1.WeightedPodAffinityTerm) bool {
		names := func(t corev1.PodAffinityTerm) bool { return len(t.Namespaces) > 0 || t.NamespaceSelector != nil }
		return slices.ContainsFunc(required, names) ||
			slices.ContainsFunc(preferred, func(t corev1.WeightedPodAffinityTerm) bool { return names(t.PodAffinityTerm) })
	}
	if a == nil {
		return false
	}
	with, apart := a.PodAffinity, a.PodAntiAffinity
	return with != nil && crosses(with.RequiredDuringSchedulingIgnoredDuringExecution, with.PreferredDuringSchedulingIgnoredDuringExecution) ||
		apart != nil && crosses(apart.RequiredDuringSchedulingIgnoredDuringExecution, apart.PreferredDuringSchedulingIgnoredDuringExecution)
}

func (s scope) within(quota *corev1.ResourceQuotaSpec) bool {
	for _, name := range quota.Scopes {
		if !s.matches(corev1.ScopedResourceSelectorRequirement{ScopeName: name, Operator: corev1.ScopeSelectorOpExists}) {
			return false
		}
	}
	return quota.ScopeSelector == nil || !slices.ContainsFunc(quota.ScopeSelector.MatchExpressions,
		func(r corev1.ScopedResourceSelectorRequirement) bool { return !s.matches(r) })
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

// usage sums the pods of one namespace and scope. Quotas' own status is not
// used: it runs ahead of or behind the pods that we have seen, and a trainer
// counted twice would shrink its job.
type usage struct {
	footprint
	pods int64
}

// line is one limit of a quota.
type line struct {
	quota *corev1.ResourceQuotaSpec
	// index is that in the snapshot.
	index    int
	resource name
	kind     lineKind
}

type lineKind uint8

const (
	ofRequests lineKind = iota
	ofLimits
	// ofObjects counts finished pods too.
	ofObjects
)

// charge returns what the given number of pods, with f as their sum, use of the line.
func (l *line) charge(f *footprint, pods int64) int64 {
	switch {
	case !f.scope.Value().within(l.quota):
		return 0
	case l.kind == ofObjects:
		return pods
	case l.kind == ofLimits:
		return f.limits.get(l.resource)
	}
	return f.requests.get(l.resource)
}

// linesOf adds a namespace's quotas to the snapshot when first asked.
func (r *Reading) linesOf(namespace string) []line {
	quotas := r.ledger.quotas[namespace]
	lines, added := r.lines[namespace]
	if added || len(quotas) == 0 {
		return lines
	}
	for _, quotaName := range slices.Sorted(maps.Keys(quotas)) {
		quota := quotas[quotaName]
		for _, key := range slices.Sorted(maps.Keys(quota.Hard)) {
			l := line{quota: quota, index: len(r.snapshot.Quotas)}
			resource, limits := strings.CutPrefix(strings.TrimPrefix(string(key), "requests."), "limits.")
			l.resource = unique.Make(corev1.ResourceName(resource))
			switch {
			case key == "count/pods":
				l.kind = ofObjects
			case isDevice(l.resource) && !strings.HasPrefix(string(key), "requests."):
				continue // Kubernetes enforces only requests of devices.
			case limits:
				l.kind = ofLimits
			}
			q := planner.Quota{Name: quotaName, Resource: string(key), Hard: count(l.resource.Value(), quota.Hard[key], maxQuota)}
			for _, u := range r.ledger.usage[namespace] {
				q.Used += l.charge(&u.footprint, u.pods)
			}
			lines, r.snapshot.Quotas = append(lines, l), append(r.snapshot.Quotas, q)
		}
	}
	r.lines[namespace] = lines
	return lines
}
