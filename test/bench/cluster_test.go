package bench

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	"gonum.org/v1/gonum/stat"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/tools/cache"

	"github.com/ballast/ballast/internal/dev/sandbox"
	"github.com/ballast/ballast/internal/job/podspec"
	v1 "github.com/ballast/ballast/pkg/apis/paddlepaddle/v1"
	"github.com/ballast/ballast/test/harness"
)

// rounds is how often a benchmark takes turns with its baseline, since the speed of a
// shared machine drifts.
const rounds = 3

// hollowCluster starts a sandbox whose nodes rarely send heartbeats, since on a
// real cluster those would not share the operator's cores.
func hollowCluster(b *testing.B, options sandbox.Options) *harness.Space {
	options.NodeMonitorGracePeriod, options.NoMetrics = 30*time.Minute, true
	return harness.Start(b, options).Space(b)
}

// elasticJob is the spec of an old-style job, which runs on hollow nodes. Its master requests no CPU.
func elasticJob(minimum, maximum int, cpu string) string {
	return fmt.Sprintf(`{image: x, fault_tolerant: true, master: {resources: {requests: {memory: 1Mi}},
		template: {spec: {containers: [{name: etcd, image: etcd}]}}},
		trainer: {min-instance: %d, max-instance: %d, resources: {requests: {cpu: %q}}}}`, minimum, maximum, cpu)
}

func plainPod(name, cpu string) *corev1.Pod {
	return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: corev1.PodSpec{
		RestartPolicy: corev1.RestartPolicyNever,
		Containers: []corev1.Container{{Name: "main", Image: "x", Resources: corev1.ResourceRequirements{
			Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(cpu)},
		}}},
	}}
}

// unownedTrainer is a pod of a job, for a baseline to work with.
func unownedTrainer(b *testing.B, job *v1.TrainingJob, index int) *corev1.Pod {
	builder, err := podspec.New(job, podspec.Options{})
	require.NoError(b, err)
	pod := builder.Pod(podspec.Slot{Role: v1.RoleTrainer, Index: int32(index)}, 0)
	pod.OwnerReferences = nil
	return pod
}

// inParallel makes count calls, twenty at a time.
func inParallel(b *testing.B, count int, call func(i int) error) {
	var calls errgroup.Group
	calls.SetLimit(20)
	for i := range count {
		calls.Go(func() error { return call(i) })
	}
	require.NoError(b, calls.Wait())
}

// podTimes is when a watch first showed each step of a pod.
type podTimes struct{ created, unschedulable, bound, running time.Time }

// podWatch follows the pods of a namespace from outside the operator.
type podWatch struct {
	b     *testing.B
	store cache.Store

	mu     sync.Mutex
	times  map[string]podTimes
	events int
	latest time.Time
}

func watchPods(b *testing.B, s *harness.Space) *podWatch {
	informer := informers.NewSharedInformerFactoryWithOptions(s.Client, 0, informers.WithNamespace(s.Namespace)).Core().V1().Pods().Informer()
	w := &podWatch{b: b, store: informer.GetStore(), times: map[string]podTimes{}}
	_, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc: w.see, UpdateFunc: func(_, pod any) { w.see(pod) }, DeleteFunc: w.see,
	})
	require.NoError(b, err)
	ctx, stop := context.WithCancel(context.Background())
	b.Cleanup(stop)
	go informer.RunWithContext(ctx)
	require.True(b, cache.WaitForCacheSync(ctx.Done(), informer.HasSynced))
	return w
}

func (w *podWatch) see(object any) {
	pod, ok := object.(*corev1.Pod)
	if !ok {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.events, w.latest = w.events+1, time.Now()
	times := w.times[pod.Name]
	mark := func(at *time.Time, reached bool) {
		if reached && at.IsZero() {
			*at = w.latest
		}
	}
	mark(&times.created, true)
	mark(&times.bound, pod.Spec.NodeName != "")
	mark(&times.running, pod.Status.Phase == corev1.PodRunning)
	mark(&times.unschedulable, slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Reason == corev1.PodReasonUnschedulable
	}))
	w.times[pod.Name] = times
}

func (w *podWatch) of(pod string) podTimes {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.times[pod]
}

// creations returns the creation times of all pods so far, in order.
func (w *podWatch) creations() (times []time.Time) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, pod := range w.times {
		times = append(times, pod.created)
	}
	slices.SortFunc(times, time.Time.Compare)
	return times
}

// lastStart returns when the latest pod began to run.
func (w *podWatch) lastStart() (last time.Time) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, pod := range w.times {
		if pod.running.After(last) {
			last = pod.running
		}
	}
	return last
}

func (w *podWatch) activity() (events int, latest time.Time) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.events, w.latest
}

func (w *podWatch) pods() (pods []*corev1.Pod) {
	for _, object := range w.store.List() {
		pods = append(pods, object.(*corev1.Pod))
	}
	return pods
}

// running counts the running pods that pass a test.
func (w *podWatch) running(test func(*corev1.Pod) bool) int {
	return len(slices.DeleteFunc(w.pods(), func(pod *corev1.Pod) bool {
		return pod.Status.Phase != corev1.PodRunning || pod.DeletionTimestamp != nil || !test(pod)
	}))
}

func anyPod(*corev1.Pod) bool { return true }

func isTrainer(pod *corev1.Pod) bool { return pod.Labels[v1.LabelRole] == string(v1.RoleTrainer) }

func (w *podWatch) await(what string, condition func() bool) {
	w.b.Helper()
	require.Eventually(w.b, condition, 5*harness.Timeout, 50*time.Millisecond, what)
}

// awaitQuiet waits until no pod has changed for some time.
func (w *podWatch) awaitQuiet(period time.Duration) {
	w.b.Helper()
	w.await("the pods to stop changing", func() bool { _, latest := w.activity(); return time.Since(latest) > period })
}

// awaitLastWrite waits until a client has made no write in the namespace for 3 s, and
// returns those that it has made.
func awaitLastWrite(b *testing.B, s *harness.Space, agent string) (own []sandbox.Write) {
	for before := -1; len(own) != before; {
		time.Sleep(3 * time.Second)
		writes, err := s.Writes()
		require.NoError(b, err)
		before, own = len(own), slices.DeleteFunc(writes, func(w sandbox.Write) bool {
			return w.Namespace != s.Namespace || !strings.Contains(w.UserAgent+w.User, agent)
		})
	}
	return own
}

func median(values []float64) float64 { return quantile(0.5, values) }

// quantile is 0 for a benchmark that was not run.
func quantile(p float64, values []float64) float64 {
	if len(values) == 0 {
		return 0
	}
	return stat.Quantile(p, stat.Empirical, slices.Sorted(slices.Values(values)), nil)
}

// reportRatio reports a figure over its baseline's, unless one of the two was not run.
func reportRatio(b *testing.B, figure, baseline float64, unit string) {
	if figure > 0 && baseline > 0 {
		b.ReportMetric(figure/baseline, unit)
	}
}
