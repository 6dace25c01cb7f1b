package gangs

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/ballast/ballast/internal/job/extension"
	v1 "github.com/ballast/ballast/pkg/apis/paddlepaddle/v1"
)

// Options configures gangs.
type Options struct {
	// Scheduler is Kubernetes, Volcano or Coscheduling.
	Scheduler string
	// SchedulerName is given to the pods. It defaults to the scheduler's usual name.
	SchedulerName string
	// Queue is the Volcano queue of a job that names none.
	Queue string
	// Namespace, if set, is the only one whose jobs are managed.
	Namespace string
	// Workers is how many groups are written at once.
	Workers int
}

// groups keeps the PodGroups, and advises the controller from its cache of them.
type groups struct {
	options   Options
	scheduler *scheduler
	cache     client.Reader
	writer    client.Writer
	wake      func(types.NamespacedName)
	// refusals holds, by job's name, the API server's latest no to its group.
	refusals sync.Map
}

// Setup adds a controller of PodGroups to a manager, and returns its advice.
func Setup(ctx context.Context, mgr manager.Manager, options Options) (extension.Extension, error) {
	g := &groups{options: options, scheduler: schedulers[options.Scheduler], cache: mgr.GetCache(), writer: mgr.GetClient()}
	g.options.SchedulerName = cmp.Or(options.SchedulerName, g.scheduler.defaultName)

	// Without this, a missing CRD or right would only show as a cache that never fills.
	api, list := g.scheduler.api, &unstructured.UnstructuredList{}
	list.SetGroupVersionKind(api.WithKind("PodGroupList"))
	if err := mgr.GetAPIReader().List(ctx, list, client.InNamespace(options.Namespace), client.Limit(1)); meta.IsNoMatchError(err) {
		return nil, fmt.Errorf("the cluster does not serve podgroups.%s/%s; %s", api.Group, api.Version, g.scheduler.needs)
	} else if err != nil {
		return nil, err
	}
	// The manager fills this informer before any controller asks for advice.
	if _, err := mgr.GetCache().GetInformer(ctx, g.newGroup()); err != nil {
		return nil, err
	}
	return g, builder.ControllerManagedBy(mgr).
		Named("gang").
		For(&v1.TrainingJob{}).
		Owns(g.newGroup()).
		WithOptions(controller.Options{
			MaxConcurrentReconciles: options.Workers,
			RateLimiter:             workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](100*time.Millisecond, retryDelay),
		}).
		Complete(g)
}

func (g *groups) newGroup() *unstructured.Unstructured {
	group := &unstructured.Unstructured{}
	group.SetGroupVersionKind(g.scheduler.api.WithKind("PodGroup"))
	return group
}
