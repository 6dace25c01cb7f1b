package ledger

import (
	"context"
	"fmt"
	"os"
	"runtime"
	"runtime/metrics"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	apiruntime "k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/yaml"

	"github.com/ballast/ballast/internal/job/podspec"
)

// podSource decodes each pod afresh, as a client does, so that none shares memory.
type podSource struct {
	encoded []byte
	count   int
}

func (s podSource) pod(i int) *corev1.Pod {
	pod := &corev1.Pod{}
	if err := pod.Unmarshal(s.encoded); err != nil {
		panic(err)
	}
	pod.Namespace, pod.Name, pod.Spec.NodeName = fmt.Sprint("shop-", i%200), fmt.Sprint(pod.GenerateName, i), fmt.Sprint("node-", i%5000)
	return pod
}

func (s podSource) List(_ context.Context, options metav1.ListOptions) (*corev1.PodList, error) {
	from, _ := strconv.Atoi(options.Continue)
	list, to := &corev1.PodList{}, s.count
	if next := from + int(options.Limit); options.Limit > 0 && next < to {
		to, list.Continue = next, strconv.Itoa(next)
	}
	list.Items = make([]corev1.Pod, to-from)
	for i := range list.Items {
		list.Items[i] = *s.pod(from + i)
	}
	return list, nil
}

func (s podSource) Watch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	events := make(chan watch.Event)
	go func() {
		for i := 0; options.SendInitialEvents != nil && i <= s.count; i++ {
			event := watch.Event{Type: watch.Added, Object: s.pod(i)}
			if i == s.count {
				event.Type = watch.Bookmark
				event.Object.(*corev1.Pod).Annotations[metav1.InitialEventsAnnotationKey] = "true"
			}
			select {
			case events <- event:
			case <-ctx.Done():
				return
			}
		}
	}()
	return watch.NewProxyWatcher(events), nil
}

// cannotStream stands for an API server from which a reflector must list.
type cannotStream struct{ *cache.ListWatch }

func (cannotStream) IsWatchListSemanticsUnSupported() bool { return true }

func heapBytes() float64 {
	sample := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
	metrics.Read(sample)
	return float64(sample[0].Value.Uint64())
}

// measureHeap returns the live heap once filled, and the peak on the way there,
// garbage included.
func measureHeap(run func(context.Context), filled func() bool) (live, peak float64) {
	runtime.GC()
	before := heapBytes()
	ctx, stop := context.WithCancel(context.Background())
	var running sync.WaitGroup
	defer running.Wait()
	defer stop()
	running.Go(func() { run(ctx) })
	for done := false; !done; time.Sleep(time.Millisecond) {
		done, peak = filled(), max(peak, heapBytes())
	}
	runtime.GC()
	return heapBytes() - before, peak - before
}

// BenchmarkHeap compares the operator's memory for 150,000 pods with that of an
// informer's cache, whether the pods are streamed or listed. The informer
// streams, which gives it its lower peak. A fifth of the pods stand for those of
// jobs, which the controller caches too.
func BenchmarkHeap(b *testing.B) {
	text, err := os.ReadFile("testdata/pod.yaml")
	require.NoError(b, err)
	var pod corev1.Pod
	require.NoError(b, yaml.UnmarshalStrict(text, &pod))
	source := podSource{count: 150_000}
	source.encoded, err = pod.Marshal()
	require.NoError(b, err)

	listWatch := func(from podSource) *cache.ListWatch {
		return &cache.ListWatch{
			ListWithContextFunc:  func(ctx context.Context, o metav1.ListOptions) (apiruntime.Object, error) { return from.List(ctx, o) },
			WatchFuncWithContext: from.Watch,
		}
	}
	informer := func(from cache.ListerWatcher, count int, transform cache.TransformFunc) (live, peak float64) {
		pods := cache.NewSharedInformer(from, &corev1.Pod{}, 0)
		require.NoError(b, pods.SetTransform(transform))
		defer func() { require.Len(b, pods.GetStore().ListKeys(), count) }()
		return measureHeap(pods.RunWithContext, pods.HasSynced)
	}
	ledger := func(from cache.ListerWatcher) (live, peak float64) {
		s := &store{ledger: New(func(bool) {}), kind: &corev1.Pod{}, filled: make(chan struct{})}
		defer func() { require.Len(b, s.ledger.pods, source.count) }()
		return measureHeap(cache.NewReflector(from, s.kind, s, 0).RunWithContext, func() bool {
			select {
			case <-s.filled:
				return true
			default:
				return false
			}
		})
	}
	for b.Loop() {
		streamed := sourceOf(&corev1.Pod{}, source).ListWatch
		live, streamPeak := ledger(streamed)
		_, listPeak := ledger(cannotStream{streamed})
		ofJobs := podSource{source.encoded, source.count / 5}
		ownLive, ownStreamPeak := informer(listWatch(ofJobs), ofJobs.count, podspec.Trim)
		_, ownListPeak := informer(cannotStream{listWatch(ofJobs)}, ofJobs.count, podspec.Trim)
		plainLive, plainPeak := informer(listWatch(source), source.count, nil)
		b.ReportMetric(live/(1<<20), "ledger-MiB")
		b.ReportMetric(ownLive/(1<<20), "controller-MiB")
		b.ReportMetric(plainLive/(1<<20), "informer-MiB")
		b.ReportMetric((live+ownLive)/plainLive, "x-informer")
		b.ReportMetric((streamPeak+ownStreamPeak)/plainPeak, "x-informer-peak-streamed")
		b.ReportMetric((listPeak+ownListPeak)/plainPeak, "x-informer-peak-listed")
	}
}
