package process

import (
	"context"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ballast/ballast/internal/dev/sandbox/container"
	"github.com/ballast/ballast/internal/dev/sandbox/podstatus"
)

// minimumGrace is what the kubelet allows even a pod deleted by force.
const minimumGrace = 2 * time.Second

// worker runs one pod, from one powering on of its node to the next.
type worker struct {
	r       *Runtime
	pod     *corev1.Pod
	ip, dir string
	tasks   []*task
	// volumes maps a volume's name to its host path, once mounted.
	volumes map[string]string

	// powered ends when nothing more may be run or written. wanted ends when
	// containers should get SIGTERM, and tolerated when they should get SIGKILL.
	powered, wanted, tolerated context.Context
	halt, stop, kill           context.CancelFunc
	ended                      chan struct{}
	changed                    signal

	hostsMu sync.Mutex
	hosts   []byte

	// mu guards the fields below and those of the tasks that change.
	mu       sync.Mutex
	latest   *corev1.Pod
	finished bool
}

// task is one container of a pod, through all its restarts.
type task struct {
	*podstatus.Container
	process *container.Container
	usage   usage
	// passed is closed once the next container in the pod's order may start.
	passed chan struct{}
	pass   func()
}

func newWorker(r *Runtime, pod *corev1.Pod, ip string) *worker {
	w := &worker{r: r, pod: pod, ip: ip, dir: r.podDir(pod.UID), ended: make(chan struct{}), changed: make(signal, 1)}
	w.powered, w.halt = context.WithCancel(r.ctx)
	w.tolerated, w.kill = context.WithCancel(w.powered)
	w.wanted, w.stop = context.WithCancel(w.tolerated)
	for _, c := range podstatus.Containers(pod) {
		if c.Status.State.Running != nil {
			c.Exit(255, "Unknown", "The node lost power")
		}
		t := &task{Container: c, passed: make(chan struct{})}
		t.pass = sync.OnceFunc(func() { close(t.passed) })
		w.tasks = append(w.tasks, t)
	}
	return w
}

func (w *worker) update(pod *corev1.Pod) {
	w.change(func() { w.latest = pod })
	if grace := pod.DeletionGracePeriodSeconds; grace != nil {
		w.stopWithin(time.Duration(*grace) * time.Second)
	} else if podstatus.Terminal(pod) {
		w.stopWithin(0)
	}
}

// stopWithin may be called again: the earliest deadline holds.
func (w *worker) stopWithin(grace time.Duration) {
	w.stop()
	time.AfterFunc(max(grace, minimumGrace), w.kill)
}

func (w *worker) change(f func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	f()
	w.changed.raise()
}

func (w *worker) warn(reason string, err error) {
	w.r.cfg.Events.Event(w.pod, corev1.EventTypeWarning, reason, err.Error())
}

func (w *worker) run() {
	defer close(w.ended)
	for w.wanted.Err() == nil {
		err := w.prepare()
		if err == nil {
			w.runContainers()
			break
		}
		w.warn("FailedMount", err)
		sleep(w.wanted, time.Second)
	}
	w.change(func() {
		w.finished = true
		if w.wanted.Err() != nil {
			for _, t := range w.tasks {
				t.Abandon()
			}
		}
	})
}

// runContainers starts containers in order, and stops sidecars last, in reverse.
func (w *worker) runContainers() {
	var mains sync.WaitGroup
	var stopSidecars []func()
starting:
	for _, t := range w.tasks {
		switch t.Role {
		case podstatus.Init:
			if w.supervise(w.wanted, t); !t.Passed() {
				break starting
			}
		case podstatus.Sidecar:
			ctx, cancel := context.WithCancel(w.tolerated)
			var sidecar sync.WaitGroup
			sidecar.Go(func() { w.supervise(ctx, t) })
			stopSidecars = append(stopSidecars, func() { cancel(); sidecar.Wait() })
			select {
			case <-t.passed:
			case <-w.wanted.Done():
				break starting
			}
		case podstatus.Main:
			mains.Go(func() { w.supervise(w.wanted, t) })
		}
	}
	mains.Wait()
	for _, stop := range slices.Backward(stopSidecars) {
		stop()
	}
}

// publish writes the status after each change. It confirms a deletion only once
// the API server shows the final status.
func (w *worker) publish() {
	for {
		select {
		case <-w.powered.Done():
			return
		case <-w.changed:
		}
		// After a conflict, the newer version is on its way through the watch.
		if err := w.write(); err != nil && !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) && w.powered.Err() == nil {
			w.r.cfg.Log.Warn("updating a pod failed", "pod", w.pod.Name, "err", err)
			time.AfterFunc(500*time.Millisecond, w.changed.raise)
		}
	}
}

func (w *worker) write() error {
	w.mu.Lock()
	report := podstatus.Report{HostIP: w.r.cfg.Addresses.Host(), PodIP: w.ip, Finished: w.finished}
	for _, t := range w.tasks {
		report.Containers = append(report.Containers, t.Container)
	}
	pod, updated := w.latest, report.Apply(w.latest)
	w.mu.Unlock()

	client := w.r.cfg.Client
	switch terminal := podstatus.Terminal(pod); {
	case terminal && report.Finished:
		return podstatus.ConfirmDeletion(w.powered, client, pod)
	case terminal || updated == nil:
		return nil
	}
	_, err := client.CoreV1().Pods(pod.Namespace).UpdateStatus(w.powered, updated, metav1.UpdateOptions{})
	return err
}
