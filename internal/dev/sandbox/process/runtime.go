// Package process runs pods' containers as local processes, as a kubelet would.
package process

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	listers "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/record"

	"github.com/ballast/ballast/internal/dev/sandbox/loopback"
)

// Config is what a Runtime needs.
type Config struct {
	Client    kubernetes.Interface
	Informers informers.SharedInformerFactory
	Addresses *loopback.Block
	APIPort   int
	// Dir receives a directory for each pod.
	Dir     string
	Images  map[string]Image
	BackOff time.Duration
	Events  record.EventRecorder
	Log     *slog.Logger
}

// Runtime serves all process nodes.
type Runtime struct {
	ctx          context.Context
	cfg          Config
	pods         listers.PodLister
	services     listers.ServiceLister
	nodes        listers.NodeLister
	namesChanged signal
	wg           sync.WaitGroup

	mu      sync.Mutex
	workers map[types.UID]*podWorker
	images  map[string]Image
	// halted holds the last written version of each pod whose node has no power.
	halted map[types.UID]*corev1.Pod
	// failingPulls holds the pods that cannot pull any image.
	failingPulls sets.Set[types.NamespacedName]
}

// signal wakes one goroutine, once for any number of calls to raise.
type signal chan struct{}

func (s signal) raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// New returns a runtime that works until ctx ends. The caller starts the informers.
func New(ctx context.Context, cfg Config) (*Runtime, error) {
	core := cfg.Informers.Core().V1()
	r := &Runtime{
		ctx: ctx, cfg: cfg, pods: core.Pods().Lister(), services: core.Services().Lister(), nodes: core.Nodes().Lister(),
		namesChanged: make(signal, 1), workers: map[types.UID]*podWorker{}, images: map[string]Image{},
		failingPulls: sets.New[types.NamespacedName](), halted: map[types.UID]*corev1.Pod{},
	}
	for name, image := range cfg.Images {
		if err := r.SetImage(name, image); err != nil {
			return nil, err
		}
	}
	for _, informer := range []cache.SharedIndexInformer{core.Pods().Informer(), core.Services().Informer()} {
		if _, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
			AddFunc:    func(any) { r.namesChanged.raise() },
			UpdateFunc: func(_, _ any) { r.namesChanged.raise() },
			DeleteFunc: func(any) { r.namesChanged.raise() },
		}); err != nil {
			return nil, err
		}
	}
	r.wg.Go(r.serveNames)
	r.wg.Go(r.measureUsage)
	return r, nil
}

// Wait returns once the runtime's context has ended and every process with it.
func (r *Runtime) Wait() { r.wg.Wait() }

// Sync implements node.Runtime.
func (r *Runtime) Sync(pod *corev1.Pod) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if w := r.workers[pod.UID]; w != nil {
		w.update(pod)
		return
	}
	ip, err := r.cfg.Addresses.Assign(string(pod.UID))
	if err != nil {
		r.cfg.Events.Event(pod, corev1.EventTypeWarning, "FailedCreatePodSandBox", err.Error())
		return
	}
	// The watch lags for seconds after a restart of the API server. Going by it alone, a
	// node that gets power back would start again a container that has already run.
	if written := r.halted[pod.UID]; written != nil && isNewer(written, pod) {
		pod = written
	}
	delete(r.halted, pod.UID)
	w := newPodWorker(r, pod, ip)
	r.workers[pod.UID] = w
	w.update(pod)
	r.wg.Go(w.run)
	r.wg.Go(w.publish)
}

func isNewer(a, b *corev1.Pod) bool {
	order, err := resourceversion.CompareResourceVersion(a.ResourceVersion, b.ResourceVersion)
	return err == nil && order > 0
}

// Halt implements node.Runtime.
func (r *Runtime) Halt(pod *corev1.Pod) {
	w := r.removeWorker(pod.UID)
	if w == nil {
		return
	}
	w.halt()
	<-w.ended
	w.mu.Lock()
	written := w.written
	w.mu.Unlock()

	r.mu.Lock()
	defer r.mu.Unlock()
	r.halted[pod.UID] = written
}

// Forget implements node.Runtime.
func (r *Runtime) Forget(pod *corev1.Pod) {
	w := r.removeWorker(pod.UID)
	r.wg.Go(func() {
		if w != nil {
			w.stopWithin(0)
			<-w.ended
			w.halt()
		}
		r.cfg.Addresses.Release(string(pod.UID))
		if err := os.RemoveAll(r.podDir(pod.UID)); err != nil {
			r.cfg.Log.Warn("removing a pod's files failed", "err", err)
		}
	})
}

func (r *Runtime) podDir(uid types.UID) string { return filepath.Join(r.cfg.Dir, string(uid)) }

func (r *Runtime) removeWorker(uid types.UID) *podWorker {
	r.mu.Lock()
	defer r.mu.Unlock()
	w := r.workers[uid]
	delete(r.workers, uid)
	delete(r.halted, uid)
	return w
}

func (r *Runtime) allWorkers() []*podWorker {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Collect(maps.Values(r.workers))
}

func (r *Runtime) find(namespace, pod, container string) (*podWorker, *task, error) {
	for _, w := range r.allWorkers() {
		for _, t := range w.tasks {
			if w.pod.Namespace == namespace && w.pod.Name == pod && t.Spec.Name == container {
				return w, t, nil
			}
		}
	}
	return nil, nil, fmt.Errorf("no process node with power has a container %q in pod %s/%s", container, namespace, pod)
}

// Pid returns the host's process ID of a running container's first process.
func (r *Runtime) Pid(namespace, pod, container string) (int, error) {
	w, t, err := r.find(namespace, pod, container)
	if err != nil {
		return 0, err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if t.process == nil {
		return 0, fmt.Errorf("container %q of pod %s/%s is not running", container, namespace, pod)
	}
	return t.process.Pid(), nil
}

// sleep tells whether the whole delay passed before ctx ended.
func sleep(ctx context.Context, delay time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(delay):
		return ctx.Err() == nil
	}
}
