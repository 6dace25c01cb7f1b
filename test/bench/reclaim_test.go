package bench

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/ballast/ballast/internal/dev/sandbox"
	v1 "github.com/ballast/ballast/pkg/apis/paddlepaddle/v1"
	"github.com/ballast/ballast/test/harness"
)

const reclaimNodes, reclaimJobs, reclaimCores = 20, 10, 8 * reclaimNodes

var reclaimJob = elasticJob(1, 32, "1")

func reclaimCluster(b *testing.B) (*harness.Space, *podWatch) {
	s := hollowCluster(b, sandbox.Options{Nodes: []sandbox.Node{harness.Nodes(sandbox.Hollow, reclaimNodes, "cpu=8")}})
	return s, watchPods(b, s)
}

// fillWithTrainers leaves no core free.
func fillWithTrainers(b *testing.B, s *harness.Space, watch *podWatch) {
	s.StartOperator(b, "-max_load_desired=1", "-loglevel=2")
	inParallel(b, reclaimJobs, func(i int) error { return s.TrySubmit(fmt.Sprint("job-", i), reclaimJob) })
	watch.await("the cluster to fill", func() bool { return watch.running(isTrainer) == reclaimCores })
	watch.awaitQuiet(time.Second)
}

// BenchmarkReclaim times from a pod turning unschedulable to its binding, for 100
// pods a round that arrive in turn on a full cluster whose pods exit at once.
func BenchmarkReclaim(b *testing.B) {
	var preempting, own []float64
	for range rounds {
		b.Run("preemption", func(b *testing.B) {
			s, watch := reclaimCluster(b)
			require.NoError(b, s.API.Create(b.Context(), &schedulingv1.PriorityClass{ObjectMeta: metav1.ObjectMeta{Name: "service"}, Value: 1}))
			// The victims are the pods that the operator makes, since a write costs by a pod's size.
			job := &v1.TrainingJob{ObjectMeta: metav1.ObjectMeta{Name: "job", Namespace: s.Namespace}}
			require.NoError(b, yaml.Unmarshal([]byte(strings.ReplaceAll(reclaimJob, "\t", " ")), &job.Spec))
			for i := range reclaimCores {
				pod := unownedTrainer(b, job, i)
				pod.Finalizers = nil
				s.Create(pod)
			}
			watch.await("the cluster to fill", func() bool { return watch.running(anyPod) == reclaimCores })
			preempting = append(preempting, measureReclaim(b, s, watch, "service")...)
		})
		b.Run("ballast", func(b *testing.B) {
			s, watch := reclaimCluster(b)
			fillWithTrainers(b, s, watch)
			own = append(own, measureReclaim(b, s, watch, "")...)
		})
	}
	b.Run("all-rounds", func(b *testing.B) {
		reportWaits(b, "preemption-", preempting)
		reportWaits(b, "", own)
		reportRatio(b, median(own), median(preempting), "median/preemption")
		reportRatio(b, quantile(0.99, own), quantile(0.99, preempting), "p99/preemption")
	})
}

func measureReclaim(b *testing.B, s *harness.Space, watch *podWatch, class string) (milliseconds []float64) {
	for i := range 100 {
		pod := plainPod(fmt.Sprint("service-", i), "1")
		pod.Spec.PriorityClassName = class
		s.Create(pod)
		watch.await("the pod to bind", func() bool { return !watch.of(pod.Name).bound.IsZero() })
		times := watch.of(pod.Name)
		// A pod may find room before the scheduler has written that it had none.
		if times.unschedulable.IsZero() {
			times.unschedulable = times.created
		}
		milliseconds = append(milliseconds, 1000*times.bound.Sub(times.unschedulable).Seconds())
		watch.awaitQuiet(100 * time.Millisecond)
	}
	reportWaits(b, "", milliseconds)
	return milliseconds
}

func reportWaits(b *testing.B, prefix string, milliseconds []float64) {
	b.ReportMetric(median(milliseconds), prefix+"median-ms")
	b.ReportMetric(quantile(0.99, milliseconds), prefix+"p99-ms")
}

// BenchmarkRegrow times from the deletion of a pod to the creation of a trainer.
// The baseline is the next tick of a 30 s poll, which is given no time to act.
func BenchmarkRegrow(b *testing.B) {
	const trials, period = 20, 30 * time.Second
	s, watch := reclaimCluster(b)
	var services []*corev1.Pod
	for i := range trials {
		services = append(services, plainPod(fmt.Sprint("service-", i), "1"))
	}
	fillWithTrainers(b, s, watch)
	for _, pod := range services {
		s.Create(pod)
	}
	watch.await("the services to run", func() bool {
		return watch.running(isTrainer) == reclaimCores-trials && watch.running(anyPod) == reclaimCores+reclaimJobs
	})
	watch.awaitQuiet(time.Second)

	var own, polled []float64
	start := time.Now()
	for i, pod := range services {
		// The trials are spread evenly over one period of the poll.
		time.Sleep(time.Until(start.Add(period * time.Duration(2*i+1) / (2 * trials))))
		before, freed := len(watch.creations()), time.Now()
		require.NoError(b, s.API.Delete(b.Context(), pod))
		watch.await("a new trainer", func() bool { return len(watch.creations()) > before })
		own = append(own, watch.creations()[before].Sub(freed).Seconds())
		polled = append(polled, (period - freed.Sub(start)%period).Seconds())
	}
	b.ReportMetric(1000*median(own), "median-ms")
	b.ReportMetric(1000*slices.Max(own), "max-ms")
	reportRatio(b, median(own), median(polled), "median/poll")
}
