package ledger

import (
	"time"
	"unique"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/ballast/ballast/internal/job/podspec"
	v1 "github.com/ballast/ballast/pkg/apis/paddlepaddle/v1"
)

// Pod is all that the ledger keeps of a pod. It never changes: a newer record
// replaces it.
type Pod struct {
	types.NamespacedName
	footprint
	nodeName unique.Handle[string]
	// deadline is when a terminating pod must be gone, in Unix seconds, or 0.
	deadline int64
	finished bool
	// Member is set for a pod of a TrainingJob.
	Member *Member
	// Waiting is set for a pod that the scheduler has found no node for.
	Waiting *Waiting
}

// Member is a pod's place in its job.
type Member struct {
	Job types.UID
	podspec.Slot
	attempt int32
	created int64
}

// Waiting describes an unschedulable pod.
type Waiting struct {
	UID     types.UID
	Demand  *Demand
	created int64
}

var noNode = unique.Make("")

func recordOf(pod *corev1.Pod) *Pod {
	p := &Pod{
		NamespacedName: types.NamespacedName{Namespace: pod.Namespace, Name: pod.Name},
		footprint:      footprintOf(pod),
		nodeName:       unique.Make(pod.Spec.NodeName),
		finished:       pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed,
	}
	if p.finished {
		p.requests, p.limits = nil, nil
		return p
	}
	if pod.DeletionTimestamp != nil {
		p.deadline = pod.DeletionTimestamp.Unix()
		return p
	}
	if owner := metav1.GetControllerOfNoCopy(pod); owner != nil && owner.Kind == v1.TrainingJobKind {
		if slot, attempt, ok := podspec.Identify(pod); ok {
			p.Member = &Member{owner.UID, slot, attempt, pod.CreationTimestamp.Unix()}
		}
	}
	if unschedulable(pod) {
		p.Waiting = &Waiting{pod.UID, newDemand(pod, p.footprint), pod.CreationTimestamp.Unix()}
	}
	return p
}

func unschedulable(pod *corev1.Pod) bool {
	if pod.Spec.NodeName != "" || len(pod.Spec.SchedulingGates) > 0 {
		return false
	}
	for _, c := range pod.Status.Conditions {
		if c.Type == corev1.PodScheduled {
			return c.Status == corev1.ConditionFalse && c.Reason == corev1.PodReasonUnschedulable
		}
	}
	return false
}

// Bound reports whether the pod has a node.
func (p *Pod) Bound() bool { return p.nodeName != noNode }

// counts reports whether the pod bears on a plan other than through a quota. One
// that the scheduler has yet to look at, or that has finished, does not.
func (p *Pod) counts() bool { return p.Bound() && !p.finished || p.Member != nil || p.Waiting != nil }

// stuckAfter is how long past its deadline a terminating pod is still expected
// to go. After that it counts as staying.
const stuckAfter = 30 * time.Second

func (p *Pod) equal(q *Pod) bool {
	return p.nodeName == q.nodeName && p.deadline == q.deadline && p.finished == q.finished && p.footprint.equal(&q.footprint) &&
		(p.Member == q.Member || p.Member != nil && q.Member != nil && *p.Member == *q.Member) &&
		(p.Waiting == q.Waiting || p.Waiting != nil && q.Waiting != nil &&
			p.Waiting.UID == q.Waiting.UID && p.Waiting.Demand.key == q.Waiting.Demand.key)
}

// GetObjectMeta lets a reflector key the record as it would the pod.
func (p *Pod) GetObjectMeta() metav1.Object {
	return &metav1.ObjectMeta{Namespace: p.Namespace, Name: p.Name}
}

// GetObjectKind lets the record stand in a list.
func (p *Pod) GetObjectKind() schema.ObjectKind { return schema.EmptyObjectKind }

// DeepCopyObject returns the record itself, since it never changes.
func (p *Pod) DeepCopyObject() runtime.Object { return p }
