package e2e

import (
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/ballast/ballast/internal/dev/sandbox"
	v1 "github.com/ballast/ballast/pkg/apis/paddlepaddle/v1"
	"github.com/ballast/ballast/test/harness"
)

// ownWrites returns the operator's writes in the namespace. There must be some, or a
// check of each would pass on an audit log that does not show the operator.
func ownWrites(s *harness.Space) []sandbox.Write {
	s.T.Helper()
	writes := slices.DeleteFunc(s.OperatorWrites(s.T), func(write sandbox.Write) bool { return write.Namespace != s.Namespace })
	assert.NotEmpty(s.T, writes, "the audit log shows no write by the operator")
	return writes
}

// awaitNoMoreWrites waits until the operators have written nothing for a second, and
// returns how many writes they have made.
func awaitNoMoreWrites(s *harness.Space) (count int) {
	s.T.Helper()
	require.Eventually(s.T, func() bool {
		before := count
		count = len(s.OperatorWrites(s.T))
		return count > 0 && count == before
	}, harness.Timeout, time.Second, "the operator keeps writing")
	return count
}

// statusIsStoredBeforeAction checks the order on which counting each outcome exactly once
// rests: a pod is created or deleted only after the job's status has said so.
func statusIsStoredBeforeAction(t *testing.T, s *harness.Space) {
	grantOf := func(trainers int32) func(*v1.TrainingJob) bool {
		return func(job *v1.TrainingJob) bool { return job.Status.Trainers.Granted == trainers }
	}

	// With a quota it is the autoscaler that shrinks the job, and not an edit of its spec.
	s.Submit("job", tolerantJob, `trainer: {max-instance: 3}`)
	s.AwaitSize("job", 3)
	jobs, pods := startWatch(s, &v1.TrainingJobList{}), startWatch(s, &corev1.PodList{})
	s.Kubectl("create", "quota", "three-pods", "--hard=pods=3")
	deleted := awaitRevision(t, pods, func(pod *corev1.Pod) bool { return pod.DeletionTimestamp != nil })
	assert.Less(t, awaitRevision(t, jobs, grantOf(2)), deleted, "a trainer was deleted before the shrink was stored")

	s = s.Space(t)
	jobs, pods = startWatch(s, &v1.TrainingJobList{}), startWatch(s, &corev1.PodList{})
	s.Submit("job", fixedJob)
	created := awaitRevision(t, pods, func(*corev1.Pod) bool { return true })
	assert.Less(t, awaitRevision(t, jobs, grantOf(2)), created, "a pod was created before the job's admission was stored")
}

func startWatch(s *harness.Space, list client.ObjectList) watch.Interface {
	s.T.Helper()
	// Revision 0 starts from the API server's cache, without waiting for that to catch up.
	fromCache := &client.ListOptions{Namespace: s.Namespace, Raw: &metav1.ListOptions{ResourceVersion: "0"}}
	changes, err := s.API.Watch(s.T.Context(), list, fromCache)
	require.NoError(s.T, err)
	s.T.Cleanup(changes.Stop)
	return changes
}

// awaitRevision returns the resource version of the next change that passes a test. The
// sandbox has one etcd, so these versions order the writes to objects of all kinds.
func awaitRevision[T client.Object](t *testing.T, changes watch.Interface, passes func(T) bool) int {
	t.Helper()
	deadline := time.After(harness.Timeout)
	for {
		select {
		case <-deadline:
			require.FailNow(t, "the awaited change did not come")
		case event := <-changes.ResultChan():
			object, ok := event.Object.(T)
			require.True(t, ok, "the watch has ended: %v", event.Object)
			if passes(object) {
				revision, err := strconv.Atoi(object.GetResourceVersion())
				require.NoError(t, err)
				return revision
			}
		}
	}
}
