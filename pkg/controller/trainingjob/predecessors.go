package trainingjob

import (
	"cmp"
	"context"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/ballast/ballast/internal/job/decide"
	"github.com/ballast/ballast/internal/job/podspec"
	v1 "github.com/ballast/ballast/pkg/apis/paddlepaddle/v1"
)

// findHiddenPredecessors reports whether a pod that is about to be replaced still exists,
// although the decision did not know it. A slot is filled again once its previous attempt
// is gone, but a cache that is behind also lacks a pod that it has never shown. So unless
// the cache once had that attempt, the API server is asked. What it has goes into memory,
// for the next decision.
func (r *reconciler) findHiddenPredecessors(
	ctx context.Context, job *v1.TrainingJob, creations []decide.PodAction, memory *memory,
) (found bool, err error) {
	doubtful := sets.New[string]()
	for _, creation := range creations {
		slot, attempt, _ := podspec.Identify(creation.Pod)
		cached, anyCached := memory.cachedAttempts[slot]
		if previous := attempt - 1; previous >= 0 && (!anyCached || cached < previous) {
			doubtful.Insert(podspec.PodName(job.Name, slot, previous))
		}
	}
	// The decision knew these too.
	for _, created := range memory.unseen {
		doubtful.Delete(created.pod.Name)
	}

	var mu sync.Mutex
	errs := callForEach(doubtful.UnsortedList(), func(name string) error {
		pod := &corev1.Pod{}
		if err := r.live.Get(ctx, client.ObjectKey{Namespace: job.Namespace, Name: name}, pod); err != nil {
			return client.IgnoreNotFound(err)
		}
		// No watch would ever show a pod without the label.
		if metav1.IsControlledBy(pod, job) && pod.Labels[v1.LabelJobUID] != "" {
			mu.Lock()
			defer mu.Unlock()
			found = true
			memory.deleted.Delete(pod.UID)
			memory.expect(pod)
		}
		return nil
	})
	return found, cmp.Or(errs...)
}
