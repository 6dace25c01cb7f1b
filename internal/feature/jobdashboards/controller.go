package jobdashboards

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/ballast/ballast/internal/job/extension"
	v1 "github.com/ballast/ballast/pkg/apis/paddlepaddle/v1"
)

const (
	// After a failed write, the wait doubles from firstRetryDelay up to maxRetryDelay.
	firstRetryDelay = 100 * time.Millisecond
	maxRetryDelay   = 30 * time.Second
	// staleCacheDelay gives the cache time to show this controller's own write.
	staleCacheDelay = time.Second
	// maxErrorLength bounds the API server's words in a job's status.
	maxErrorLength = 500
)

// Setup adds the controller of dashboards to a manager.
func Setup(mgr manager.Manager, options Options) (extension.Extension, error) {
	d := &dashboards{options: options, client: mgr.GetClient(), live: mgr.GetAPIReader()}
	hasDashboard := predicate.NewPredicateFuncs(func(job client.Object) bool { return job.(*v1.TrainingJob).Spec.Dashboard != nil })
	build := builder.ControllerManagedBy(mgr).Named("dashboard").
		For(&v1.TrainingJob{}, builder.WithPredicates(hasDashboard)).
		Owns(&corev1.Service{}).
		WithOptions(controller.Options{
			RateLimiter: workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](firstRetryDelay, maxRetryDelay),
		})
	if options.Format != "" {
		build = build.Owns(&networkingv1.Ingress{})
	}
	return d, build.Complete(d)
}

// Reconcile makes a job's Service and Ingress match its status.
func (d *dashboards) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	job := &v1.TrainingJob{}
	if err := d.client.Get(ctx, request.NamespacedName, job, client.UnsafeDisableDeepCopy); client.IgnoreNotFound(err) != nil {
		return reconcile.Result{}, err
	}
	if job.Spec.Dashboard == nil || job.DeletionTimestamp != nil || job.Spec.ManagedElsewhere() {
		d.outcomes.Delete(request.NamespacedName)
		return reconcile.Result{}, nil
	}
	if job.Status.Dashboard == nil {
		d.outcomes.Delete(request.NamespacedName)
		return reconcile.Result{}, d.withdraw(ctx, job)
	}

	latest, err := d.publish(ctx, job)
	if apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) {
		return reconcile.Result{RequeueAfter: staleCacheDelay}, nil
	}
	before, _ := d.outcomes.Swap(request.NamespacedName, latest)
	if before != latest {
		d.wake(request.NamespacedName)
	}
	return reconcile.Result{}, err
}

// publish writes a job's Service and, if there are to be any, its Ingress.
func (d *dashboards) publish(ctx context.Context, job *v1.TrainingJob) (outcome, error) {
	service := &corev1.Service{ObjectMeta: objectMeta(job)}
	if err := ensure(ctx, d, job, service, func(s *corev1.Service) { shapeService(s, job) }); err != nil {
		return outcome{job: job.UID, problem: cannotWrite("Service", service.Name, err)}, err
	}
	if d.options.Format == "" {
		return outcome{job: job.UID, url: serviceURL(job)}, nil
	}
	ingress := &networkingv1.Ingress{ObjectMeta: objectMeta(job)}
	if err := ensure(ctx, d, job, ingress, func(i *networkingv1.Ingress) { d.options.shapeIngress(i, job) }); err != nil {
		return outcome{job: job.UID, url: serviceURL(job), problem: cannotWrite("Ingress", ingress.Name, err)}, err
	}
	return outcome{job: job.UID, url: d.options.Format.expand(job)}, nil
}

func cannotWrite(kind, name string, err error) string {
	return fmt.Sprintf("%s %s cannot be written: %.*s", kind, name, maxErrorLength, err)
}

// objectPointer is a pointer to a Kubernetes object of type T.
type objectPointer[T any] interface {
	*T
	client.Object
}

// ensure creates the object fresh or updates the stored one of its name, as shape
// wants it. It never changes one that is not the job's.
func ensure[T any, P objectPointer[T]](ctx context.Context, d *dashboards, job *v1.TrainingJob, fresh P, shape func(P)) error {
	key := client.ObjectKeyFromObject(fresh)
	stored := P(new(T))
	err := d.client.Get(ctx, key, stored)
	if apierrors.IsNotFound(err) {
		err = d.live.Get(ctx, key, stored)
	}
	switch {
	case apierrors.IsNotFound(err):
		shape(fresh)
		return d.client.Create(ctx, fresh)
	case err != nil:
		return err
	case !metav1.IsControlledBy(stored, job):
		return errors.New("one of that name exists, and is not this job's")
	}
	wanted := stored.DeepCopyObject().(P)
	shape(wanted)
	if equality.Semantic.DeepEqual(stored, wanted) {
		return nil
	}
	return d.client.Update(ctx, wanted)
}

// withdraw deletes the objects of a job that has nothing more to show.
func (d *dashboards) withdraw(ctx context.Context, job *v1.TrainingJob) error {
	objects := []client.Object{&corev1.Service{}}
	if d.options.Format != "" {
		objects = append(objects, &networkingv1.Ingress{})
	}
	for _, object := range objects {
		err := d.client.Get(ctx, client.ObjectKey{Namespace: job.Namespace, Name: objectMeta(job).Name}, object)
		if err == nil && metav1.IsControlledBy(object, job) {
			err = d.client.Delete(ctx, object, client.Preconditions{UID: new(object.GetUID())})
		}
		if client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	return nil
}
