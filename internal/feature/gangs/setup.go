package gangs

import (
	"cmp"
	"context"
	"fmt"
	"sync"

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

// reconciler keeps the PodGroups, and advises the controller from its cache of them.
type reconciler struct {
	options   Options
	scheduler *scheduler
	cache     client.Reader
	writer    client.Writer
	wake      func(types.NamespacedName)
	// refusals holds, by a job's namespace and name, the error with which its group was last refused.
	refusals sync.Map
}

// Setup adds a controller of PodGroups to a manager, and returns its advice.
func Setup(ctx context.Context, mgr manager.Manager, options Options) (extension.Extension, error) {
	r := &reconciler{options: options, scheduler: schedulers[options.Scheduler], cache: mgr.GetCache(), writer: mgr.GetClient()}
	r.options.SchedulerName = cmp.Or(options.SchedulerName, r.scheduler.defaultName)

	// Without this, a missing CRD or right would only show as a cache that never fills.
	api := r.scheduler.api
	list := &unstructured.UnstructuredList{}
	list.SetGroupVersionKind(api.WithKind("PodGroupList"))
	err := mgr.GetAPIReader().List(ctx, list, client.InNamespace(options.Namespace), client.Limit(1))
	if meta.IsNoMatchError(err) {
		return nil, fmt.Errorf("the cluster does not serve podgroups.%s/%s; %s", api.Group, api.Version, r.scheduler.installHint)
	}
	if err != nil {
		return nil, err
	}
	// The manager fills this informer before any controller asks for advice.
	if _, err := mgr.GetCache().GetInformer(ctx, r.newGroup()); err != nil {
		return nil, err
	}
	return r, builder.ControllerManagedBy(mgr).
		Named("gang").
		For(&v1.TrainingJob{}).
		Owns(r.newGroup()).
		WithOptions(controller.Options{
			MaxConcurrentReconciles: options.Workers,
			RateLimiter:             workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](firstRetryDelay, retryDelay),
		}).
		Complete(r)
}

func (r *reconciler) newGroup() *unstructured.Unstructured {
	group := &unstructured.Unstructured{}
	group.SetGroupVersionKind(r.scheduler.api.WithKind("PodGroup"))
	return group
}
