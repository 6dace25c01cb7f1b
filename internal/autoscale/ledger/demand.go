package ledger

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"unique"

	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	schedulinghelper "k8s.io/component-helpers/scheduling/corev1"
)

// Demand is what a pod asks of the cluster. It never changes.
type Demand struct {
	Priority int32
	footprint
	namespace string
	placement placement
	// key is equal for demands with the same requests and placement.
	key unique.Handle[string]
}

// placement is what ties a pod to some nodes, apart from its size.
type placement struct {
	NodeName    string
	Selector    map[string]string
	Required    *corev1.NodeSelector
	Tolerations []corev1.Toleration
	key         string
}

func newDemand(pod *corev1.Pod, f footprint) *Demand {
	p := placement{NodeName: pod.Spec.NodeName, Selector: pod.Spec.NodeSelector, Tolerations: pod.Spec.Tolerations}
	if a := pod.Spec.Affinity; a != nil && a.NodeAffinity != nil {
		p.Required = a.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution
	}
	text, _ := json.Marshal(p) // Strings and integers always marshal.
	p.key = string(text)
	d := Demand{Priority: schedulinghelper.PodPriority(pod), namespace: pod.Namespace, placement: p}
	return d.with(f)
}

func (d Demand) with(f footprint) *Demand {
	key := []byte(d.placement.key)
	for _, a := range f.requests {
		key = fmt.Append(key, a.name.Value(), "=", a.value, ",")
	}
	d.footprint, d.key = f, unique.Make(string(key))
	return &d
}

// Like returns the demand with the requests that a real pod turned out to have,
// which shows what webhooks and runtime classes add. Host ports stay as they are.
func (d *Demand) Like(p *Pod) *Demand {
	seen, own := withoutPorts(p.requests), withoutPorts(d.requests)
	if d.scope == p.scope && slices.Equal(seen, own) && slices.Equal(d.limits, p.limits) {
		return d
	}
	return d.with(footprint{slices.Concat(seen, d.requests[len(own):]), p.limits, p.scope})
}

// withoutPorts relies on ports following the pod slot, at the end.
func withoutPorts(requests amounts) amounts {
	return requests[:slices.Index(requests, amount{podSlots, 1})+1]
}

// Common returns the demand with only the host ports that other has too.
func (d *Demand) Common(other *Demand) *Demand {
	f := d.footprint
	f.requests = slices.DeleteFunc(slices.Clone(f.requests), func(a amount) bool { return other.requests.get(a.name) == 0 })
	return d.with(f)
}

// CPUs returns the cores requested, or 0 for a pod that works on a device.
func (d *Demand) CPUs() float64 {
	if slices.ContainsFunc(d.requests, func(a amount) bool { return isDevice(a.name) }) {
		return 0
	}
	return float64(d.requests.get(cpu)) / Scale(corev1.ResourceCPU)
}

// Demand returns what a pod that does not exist yet will ask for, once the API
// server has filled in its defaults. It changes the pod.
func (r *Reading) Demand(pod *corev1.Pod) (*Demand, error) {
	DefaultRequestsToLimits(pod)
	ranges := r.ledger.limitRanges[pod.Namespace]
	for _, containers := range [][]corev1.Container{pod.Spec.InitContainers, pod.Spec.Containers} {
		for i := range containers {
			own := &containers[i].Resources
			for _, name := range slices.Sorted(maps.Keys(ranges)) {
				for _, item := range ranges[name].Limits {
					if item.Type == corev1.LimitTypeContainer {
						fill(&own.Limits, item.Default)
						fill(&own.Requests, item.DefaultRequest)
					}
				}
			}
		}
	}
	if whole := pod.Spec.Resources; whole != nil {
		requested := footprintOf(pod).requests
		for resource, limit := range whole.Limits {
			if requested.get(unique.Make(resource)) == 0 {
				fill(&whole.Requests, corev1.ResourceList{resource: limit})
			}
		}
	}
	class, err := r.ledger.priorityClass(pod.Spec.PriorityClassName)
	if err != nil {
		return nil, err
	}
	pod.Spec.PriorityClassName, pod.Spec.Priority = class.Name, &class.Value
	return newDemand(pod, footprintOf(pod)), nil
}

func fill(list *corev1.ResourceList, defaults corev1.ResourceList) {
	for resource, quantity := range defaults {
		if _, set := (*list)[resource]; !set {
			if *list == nil {
				*list = corev1.ResourceList{}
			}
			(*list)[resource] = quantity
		}
	}
}

func (l *Ledger) priorityClass(name string) (*schedulingv1.PriorityClass, error) {
	if name != "" {
		if class := l.classes[name]; class != nil {
			return class, nil
		}
		return nil, fmt.Errorf("PriorityClass %s does not exist", name)
	}
	least := &schedulingv1.PriorityClass{}
	for _, class := range l.classes {
		if class.GlobalDefault && (!least.GlobalDefault || class.Value < least.Value ||
			class.Value == least.Value && class.Name < least.Name) {
			least = class
		}
	}
	return least, nil
}
