package ledger

import (
	"context"
	"sync"

	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metainternalversion "k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
)

// pageSize is the most objects that are held in full at once.
const pageSize = 500

// Watch keeps the ledger current until ctx ends. It closes synced once it has
// read the whole cluster.
func (l *Ledger) Watch(ctx context.Context, client kubernetes.Interface, synced chan<- struct{}) {
	var running sync.WaitGroup
	defer running.Wait()
	var stores []*store
	for _, src := range sources(client) {
		s := &store{ledger: l, kind: src.kind, filled: make(chan struct{})}
		stores = append(stores, s)
		running.Go(func() {
			cache.NewReflectorWithOptions(src.ListWatch, src.kind, s, cache.ReflectorOptions{Name: "ledger"}).RunWithContext(ctx)
		})
	}
	for _, s := range stores {
		select {
		case <-s.filled:
		case <-ctx.Done():
			return
		}
	}
	close(synced)
}

// List reads the cluster once.
func (l *Ledger) List(ctx context.Context, client kubernetes.Interface) error {
	for _, src := range sources(client) {
		list, err := src.ListWithContext(ctx, metav1.ListOptions{})
		if err != nil {
			return err
		}
		for _, object := range list.(*metainternalversion.List).Items {
			l.Set(object)
		}
	}
	return nil
}

func sources(client kubernetes.Interface) []source {
	core := client.CoreV1()
	return []source{
		sourceOf(&corev1.Pod{}, core.Pods(metav1.NamespaceAll)),
		sourceOf(&corev1.Node{}, core.Nodes()),
		sourceOf(&corev1.ResourceQuota{}, core.ResourceQuotas(metav1.NamespaceAll)),
		sourceOf(&corev1.LimitRange{}, core.LimitRanges(metav1.NamespaceAll)),
		sourceOf(&schedulingv1.PriorityClass{}, client.SchedulingV1().PriorityClasses()),
	}
}

type source struct {
	*cache.ListWatch
	kind runtime.Object
}

type listWatcher[List runtime.Object] interface {
	List(context.Context, metav1.ListOptions) (List, error)
	Watch(context.Context, metav1.ListOptions) (watch.Interface, error)
}

// sourceOf lists in pages and compacts each before it asks for the next. A
// reflector lists only if the server cannot stream, and left to itself would
// then hold every object in full.
func sourceOf[List runtime.Object](kind runtime.Object, client listWatcher[List]) source {
	list := func(ctx context.Context, _ metav1.ListOptions) (runtime.Object, error) {
		all := &metainternalversion.List{}
		for options := (metav1.ListOptions{Limit: pageSize}); ; {
			page, err := client.List(ctx, options)
			if err != nil {
				return nil, err
			}
			err = meta.EachListItemWithAlloc(page, func(item runtime.Object) error {
				all.Items = append(all.Items, compact(item).(runtime.Object))
				return nil
			})
			if err != nil {
				return nil, err
			}
			info, err := meta.ListAccessor(page)
			if err != nil {
				return nil, err
			}
			if all.ResourceVersion, options.Continue = info.GetResourceVersion(), info.GetContinue(); options.Continue == "" {
				return all, nil
			}
		}
	}
	return source{&cache.ListWatch{ListWithContextFunc: list, WatchFuncWithContext: client.Watch}, kind}
}

// store feeds one kind of object from a reflector to the ledger.
type store struct {
	ledger *Ledger
	kind   runtime.Object
	filled chan struct{}
	once   sync.Once
}

func (s *store) Add(object any) error    { return s.Update(object) }
func (s *store) Update(object any) error { s.ledger.Set(object); return nil }
func (s *store) Delete(object any) error { s.ledger.Delete(object); return nil }
func (s *store) Resync() error           { return nil }

// Transformer compacts objects as they stream in.
func (s *store) Transformer() cache.TransformFunc {
	return func(object any) (any, error) { return compact(object), nil }
}

// Replace is one step, so that no plan sees a pod beside the one that replaced it.
func (s *store) Replace(objects []any, _ string) error {
	l := s.ledger
	l.mu.Lock()
	defer l.mu.Unlock()
	listed := make(map[cache.ObjectName]struct{}, len(objects))
	for _, object := range objects {
		name, err := cache.ObjectToName(object)
		if err != nil {
			return err
		}
		listed[name] = struct{}{}
	}
	for _, object := range l.objects(s.kind) {
		name, err := cache.ObjectToName(object)
		if err != nil {
			return err
		}
		if _, still := listed[name]; !still {
			l.applyLocked(object, false)
		}
	}
	for _, object := range objects {
		l.applyLocked(compact(object), true)
	}
	s.once.Do(func() { close(s.filled) })
	return nil
}

// objects returns enough of each object of a kind to delete it.
func (l *Ledger) objects(kind runtime.Object) (all []any) {
	switch kind.(type) {
	case *corev1.Pod:
		for _, p := range l.pods {
			all = append(all, p)
		}
	case *corev1.Node:
		for _, n := range l.nodes {
			if n.object != nil {
				all = append(all, n.object)
			}
		}
	case *corev1.ResourceQuota:
		l.quotas.each(func(m metav1.ObjectMeta) { all = append(all, &corev1.ResourceQuota{ObjectMeta: m}) })
	case *corev1.LimitRange:
		l.limitRanges.each(func(m metav1.ObjectMeta) { all = append(all, &corev1.LimitRange{ObjectMeta: m}) })
	case *schedulingv1.PriorityClass:
		for _, class := range l.classes {
			all = append(all, class)
		}
	}
	return all
}

func (b byNamespace[Spec]) each(visit func(metav1.ObjectMeta)) {
	for namespace, specs := range b {
		for name := range specs {
			visit(metav1.ObjectMeta{Namespace: namespace, Name: name})
		}
	}
}
