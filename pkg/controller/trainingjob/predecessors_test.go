package trainingjob

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

func TestASlotIsNotFilledWhileAPodThatTheCacheNeverShowedMayRun(t *testing.T) {
	for name, newLeader := range map[string]bool{"the same leader": false, "a new leader": true} {
		// The clock stands still in a bubble, so the old pod is never presumed dead.
		synctest.Test(t, func(t *testing.T) {
			f := newFixture(t, 2)
			f.cacheIsEmpty = true
			f.reconcile()
			// The finalizer stands for a kubelet that has yet to stop the pod.
			old := &corev1.Pod{}
			key := client.ObjectKey{Namespace: jobName.Namespace, Name: "job-trainer-1-0"}
			require.NoError(t, f.api.Get(t.Context(), key, old))
			old.Spec.NodeName = "node"
			old.Finalizers = append(old.Finalizers, "test/kubelet")
			require.NoError(t, f.api.Update(t.Context(), old))
			f.grants.grant.Trainers, f.grants.grant.Release = 1, []string{old.Name}
			f.reconcile()

			if newLeader {
				f.restart()
			}
			f.grants.grant.Trainers, f.grants.grant.Release = 2, nil
			_, result, err := f.try()
			require.NoError(t, err)
			assert.True(t, result.RequeueAfter > 0 && result.RequeueAfter <= time.Second, "%s: %v", name, result)
			f.reconcile()
			assert.Equal(t, []string{"job-master-0-0", "job-trainer-0-0", "job-trainer-1-0", "job-trainer-2-0"}, f.podNames(), name)
		})
	}
}
