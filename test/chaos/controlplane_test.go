package chaos

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/stretchr/testify/assert"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/ballast/ballast/internal/dev/sandbox"
	v1 "github.com/ballast/ballast/pkg/apis/paddlepaddle/v1"
	"github.com/ballast/ballast/test/harness"
)

// restartAPIServer kills the API server. The operators meet the new one as soon as it
// listens, but the controller manager does not. For its first moments an API server
// lists no custom resources, and a namespace controller that believes this removes a
// namespace and leaves its jobs behind for good. In a real cluster the load balancer
// sends nothing to a server that is not ready.
func (r *run) restartAPIServer(*rand.Rand) bool {
	r.controlPlaneTurn.Lock()
	defer r.controlPlaneTurn.Unlock()
	thaw := r.FreezeComponent(sandbox.ControllerManager)
	defer thaw()
	r.KillComponent(sandbox.APIServer)
	r.bringBack(sandbox.APIServer)
	assert.Eventually(r.t, r.listsJobs, harness.Timeout, 2*harness.Poll, "the API server does not list TrainingJobs")
	return true
}

// listsJobs asks the API server what the namespace controller does.
func (r *run) listsJobs() bool {
	groups, _ := r.Client.Discovery().ServerPreferredNamespacedResources() // Other groups do not matter.
	return slices.ContainsFunc(groups, func(group *metav1.APIResourceList) bool {
		return group.GroupVersion == v1.GroupVersion.String() && len(group.APIResources) > 0
	})
}

// restartEtcd kills etcd once it has logged the writes that it has taken. Alone in its
// cluster, an etcd before 3.4.21 confirms a write before it logs it, and no client can
// be right about a store that forgets what it has confirmed.
func (r *run) restartEtcd(*rand.Rand) bool {
	const timeToLog = 200 * time.Millisecond
	r.controlPlaneTurn.Lock()
	defer r.controlPlaneTurn.Unlock()
	thaw := r.FreezeComponent(sandbox.APIServer)
	time.Sleep(timeToLog)
	r.KillComponent(sandbox.Etcd)
	thaw()
	r.bringBack(sandbox.Etcd)
	return true
}

// bringBack starts a component, and waits until objects can be read again.
func (r *run) bringBack(component sandbox.Component) {
	// An API server can serve for a minute before it calls itself ready.
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	if err := r.StartComponent(ctx, component); !errors.Is(err, context.DeadlineExceeded) {
		assert.NoError(r.t, err)
	}
	assert.Eventually(r.t, func() bool {
		return r.API.Get(context.Background(), client.ObjectKey{Name: home}, namespace(home)) == nil
	}, harness.Timeout, 2*harness.Poll, "%s does not come back", component)
}
