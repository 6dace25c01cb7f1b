// Package ledger keeps running sums of a cluster's nodes, pods and quotas, so
// that a snapshot for the planner costs nothing for each pod that is not part of
// a job, and no pod is held in full.
package ledger

import (
	"cmp"
	"slices"
	"sync"
	"unique"

	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Ledger is safe for concurrent use.
type Ledger struct {
	changed func(urgent bool)

	mu    sync.Mutex
	nodes map[unique.Handle[string]]*node
	// topology is nil after a change that may move a node into or out of a pool.
	topology *topology

	pods                 map[types.NamespacedName]*Pod
	terminating, waiting map[*Pod]struct{}
	// members holds each job's live pods, oldest first.
	members map[types.UID][]Placed
	usage   map[string]map[unique.Handle[scope]]*usage

	quotas      byNamespace[corev1.ResourceQuotaSpec]
	limitRanges byNamespace[corev1.LimitRangeSpec]
	classes     map[string]*schedulingv1.PriorityClass
	// defaults counts the changes to limit ranges and priority classes.
	defaults int
	// frame counts the changes to anything but pods.
	frame int
}

// New returns an empty ledger. It calls changed, which must not block, after
// each change that could alter a plan; urgent says that a pod waits for room.
func New(changed func(urgent bool)) *Ledger {
	return &Ledger{
		changed:     changed,
		nodes:       map[unique.Handle[string]]*node{},
		pods:        map[types.NamespacedName]*Pod{},
		terminating: map[*Pod]struct{}{},
		waiting:     map[*Pod]struct{}{},
		members:     map[types.UID][]Placed{},
		usage:       map[string]map[unique.Handle[scope]]*usage{},
		quotas:      byNamespace[corev1.ResourceQuotaSpec]{},
		limitRanges: byNamespace[corev1.LimitRangeSpec]{},
		classes:     map[string]*schedulingv1.PriorityClass{},
	}
}

// Set records a pod, node, quota, limit range or priority class, and ignores
// anything else.
func (l *Ledger) Set(object any) { l.apply(compact(object), true) }

// Delete forgets an object.
func (l *Ledger) Delete(object any) { l.apply(compact(object), false) }

// compact drops what the ledger does not read.
func compact(object any) any {
	switch o := object.(type) {
	case *corev1.Pod:
		return recordOf(o)
	case *corev1.Node:
		return trimNode(o)
	}
	return object
}

func (l *Ledger) apply(object any, exists bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.applyLocked(object, exists)
}

func (l *Ledger) applyLocked(object any, exists bool) {
	var changed, urgent bool
	switch o := object.(type) {
	case *Pod:
		changed, urgent = l.setPod(o, exists), exists && o.Waiting != nil
	case *corev1.Node:
		changed = l.setNode(o, exists)
	case *corev1.ResourceQuota:
		changed = l.quotas.set(&o.ObjectMeta, o.Spec, exists)
	case *corev1.LimitRange:
		if changed = l.limitRanges.set(&o.ObjectMeta, o.Spec, exists); changed {
			l.defaults++
		}
	case *schedulingv1.PriorityClass:
		if delete(l.classes, o.Name); exists {
			l.classes[o.Name] = o
		}
		l.defaults++
		changed = true
	}
	if changed {
		if _, pod := object.(*Pod); !pod {
			l.frame++
		}
		l.changed(urgent)
	}
}

func (l *Ledger) setPod(p *Pod, exists bool) bool {
	old := l.pods[p.NamespacedName]
	if old == nil && !exists || old != nil && exists && old.equal(p) {
		return false
	}
	if old != nil {
		delete(l.pods, old.NamespacedName)
		l.book(old, -1)
	}
	if exists {
		l.pods[p.NamespacedName] = p
		l.book(p, 1)
	}
	return len(l.quotas[p.Namespace]) > 0 || old != nil && old.counts() || exists && p.counts()
}

// book adds a pod to the sums and indexes, or with times -1 takes it out.
func (l *Ledger) book(p *Pod, times int64) {
	var on *node
	if p.Bound() && !p.finished {
		on = l.node(p.nodeName)
		on.requested.add(p.requests, times)
		l.dropIfUnused(p.nodeName, on)
	}
	l.bookUsage(p, times)
	if times < 0 {
		delete(l.terminating, p)
		delete(l.waiting, p)
	} else if p.deadline != 0 {
		l.terminating[p] = struct{}{}
	} else if p.Waiting != nil {
		l.waiting[p] = struct{}{}
	}
	if p.Member == nil {
		return
	}
	members := l.members[p.Member.Job]
	i, _ := slices.BinarySearchFunc(members, p, func(a Placed, b *Pod) int {
		return cmp.Or(cmp.Compare(a.Member.created, b.Member.created), cmp.Compare(a.Index, b.Member.Index), cmp.Compare(a.Name, b.Name))
	})
	if times > 0 {
		members = slices.Insert(members, i, Placed{Pod: p, Slot: p.Member.Slot, Attempt: p.Member.attempt, on: on})
	} else {
		members = slices.Delete(members, i, i+1)
	}
	if l.members[p.Member.Job] = members; len(members) == 0 {
		delete(l.members, p.Member.Job)
	}
}

func (l *Ledger) bookUsage(p *Pod, times int64) {
	scopes := l.usage[p.Namespace]
	if scopes == nil {
		scopes = map[unique.Handle[scope]]*usage{}
		l.usage[p.Namespace] = scopes
	}
	u := scopes[p.scope]
	if u == nil {
		u = &usage{footprint: footprint{scope: p.scope}}
		scopes[p.scope] = u
	}
	u.requests.add(withoutPorts(p.requests), times)
	u.limits.add(p.limits, times)
	if u.pods += times; u.pods == 0 {
		delete(scopes, p.scope)
	}
	if len(scopes) == 0 {
		delete(l.usage, p.Namespace)
	}
}

// byNamespace holds specs by namespace and name.
type byNamespace[Spec any] map[string]map[string]*Spec

func (b byNamespace[Spec]) set(meta *metav1.ObjectMeta, spec Spec, exists bool) (changed bool) {
	specs := b[meta.Namespace]
	if !exists {
		if delete(specs, meta.Name); len(specs) == 0 {
			delete(b, meta.Namespace)
		}
		return true
	}
	if specs == nil {
		specs = map[string]*Spec{}
		b[meta.Namespace] = specs
	}
	changed = !equality.Semantic.DeepEqual(specs[meta.Name], &spec)
	specs[meta.Name] = &spec
	return changed
}
