package trainingjob

import (
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"

	"github.com/ballast/ballast/internal/job/decide"
)

// stoppedPods remembers the pods that were seen being deleted while they still ran. Once
// such a pod has ended, nothing in it says which came first, the deletion or the exit.
//
// It is a handler of the pod watch, which sees every version of a pod, on a standby too.
// This is the one thing in memory that can change an outcome: if someone deletes a pod of
// an old-style job and it exits while no replica watches, its exit code counts as its own.
// The pods that Ballast deletes are safe, since the status has retired them before.
type stoppedPods struct {
	uids sync.Map
}

func (s *stoppedPods) has(uid types.UID) bool {
	_, found := s.uids.Load(uid)
	return found
}

// OnAdd implements cache.ResourceEventHandler.
func (s *stoppedPods) OnAdd(object any, _ bool) {
	if pod := object.(*corev1.Pod); pod.DeletionTimestamp != nil && !decide.HasEnded(pod) {
		s.uids.Store(pod.UID, true)
	}
}

// OnUpdate implements cache.ResourceEventHandler.
func (s *stoppedPods) OnUpdate(_, object any) { s.OnAdd(object, false) }

// OnDelete implements cache.ResourceEventHandler.
func (s *stoppedPods) OnDelete(object any) {
	if last, ok := object.(cache.DeletedFinalStateUnknown); ok {
		object = last.Obj
	}
	s.uids.Delete(object.(*corev1.Pod).UID)
}
