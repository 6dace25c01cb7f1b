package bench

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/stat"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/ballast/ballast/internal/dev/sandbox"
	v1 "github.com/ballast/ballast/pkg/apis/paddlepaddle/v1"
	"github.com/ballast/ballast/test/harness"
)

// The cluster and the job of the two experiments that Paddle's EDL project published.
// They give only the sum of the nodes' cores, so the nodes are as even as can be.
const (
	edlCores, edlTrainerCores, edlMaxTrainers = 2348, 5, 60
	edlTarget                                 = 0.97
	edlJob                                    = `{image: x, fault_tolerant: true,
		master: {resources: {requests: {cpu: 1}}, template: {spec: {containers: [{name: etcd, image: etcd}]}}},
		pserver: {min-instance: 10, resources: {requests: {cpu: 4, memory: 5Gi}}},
		trainer: {min-instance: 2, max-instance: 60, resources: {requests: {cpu: 5, memory: 8Gi}}}}`
	// edlCompression divides the experiments' intervals. The cluster is no faster for it.
	edlCompression = 6
)

type edl struct {
	*harness.Space
	watch *podWatch
	cores map[string]float64
	jobs  int
}

// BenchmarkEDL replays both experiments with each policy. Hollow pods start at once,
// so its figures compare the policies with each other, and not with the published ones.
func BenchmarkEDL(b *testing.B) {
	for _, policy := range []string{"fulfilment", "throughput"} {
		b.Run("arrivals/"+policy, func(b *testing.B) { startEDL(b, policy).arrivals(b) })
		b.Run("service/"+policy, func(b *testing.B) { startEDL(b, policy).service(b) })
	}
}

func startEDL(b *testing.B, policy string) *edl {
	s := hollowCluster(b, sandbox.Options{Nodes: []sandbox.Node{
		harness.Nodes(sandbox.Hollow, 87, "cpu=18,memory=128Gi"), harness.Nodes(sandbox.Hollow, 46, "cpu=17,memory=128Gi"),
	}})
	s.StartOperator(b, "-policy", policy, "-loglevel=2")
	e := &edl{Space: s, watch: watchPods(b, s), cores: map[string]float64{}}
	nodes, err := s.Client.CoreV1().Nodes().List(b.Context(), metav1.ListOptions{})
	require.NoError(b, err)
	for _, node := range nodes.Items {
		e.cores[node.Name] = node.Status.Allocatable.Cpu().AsApproximateFloat64()
	}
	return e
}

func (e *edl) submit() {
	e.Submit(fmt.Sprint("job-", e.jobs), edlJob)
	e.jobs++
}

// load returns the CPUs' load, and what it would be with every further trainer that
// the target, the nodes' free cores and the jobs' maximums allow.
func (e *edl) load() (held, allowed float64) {
	used, trainers := map[string]float64{}, 0
	for _, pod := range e.watch.pods() {
		if pod.Spec.NodeName == "" || pod.Status.Phase == corev1.PodFailed {
			continue
		}
		requests := resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{})
		used[pod.Spec.NodeName] += requests.Cpu().AsApproximateFloat64()
		held += requests.Cpu().AsApproximateFloat64()
		if isTrainer(pod) {
			trainers++
		}
	}
	fit := 0
	for node, cores := range e.cores {
		fit += int((cores - used[node]) / edlTrainerCores)
	}
	more := max(0, min(fit, e.jobs*edlMaxTrainers-trainers, int((edlTarget*edlCores-held)/edlTrainerCores)))
	return 100 * held / edlCores, 100 * (held + float64(more*edlTrainerCores)) / edlCores
}

// phases samples the load through a series of equal spans.
type phases struct{ loads, gaps []float64 }

// play lets a span pass, and notes how far below what is allowed it ends.
func (p *phases) play(e *edl, span time.Duration) {
	var held, allowed float64
	for end := time.Now().Add(span / edlCompression); time.Now().Before(end); {
		time.Sleep(min(250*time.Millisecond, time.Until(end)))
		held, allowed = e.load()
		p.loads = append(p.loads, held)
	}
	p.gaps = append(p.gaps, allowed-held)
}

// arrivals submits 20 jobs, 10 s apart.
func (e *edl) arrivals(b *testing.B) {
	var submitted []time.Time
	var run phases
	for range 20 {
		submitted = append(submitted, time.Now())
		e.submit()
		run.play(e, 10*time.Second)
	}
	var waits []float64
	for i, at := range submitted {
		name := fmt.Sprint("job-", i)
		e.Await(name, func(status *v1.TrainingJobStatus) bool { return status.StartTime != nil })
		// A job has waited until the last pod of its minimum was bound.
		var trainers, others []float64
		for _, pod := range e.Pods(name) {
			if bound := e.watch.of(pod.Name).bound; !bound.IsZero() && isTrainer(&pod) {
				trainers = append(trainers, bound.Sub(at).Seconds())
			} else if !isTrainer(&pod) {
				others = append(others, bound.Sub(at).Seconds())
			}
		}
		waits = append(waits, max(quantile(1, others), quantile(1.5/float64(len(trainers)), trainers)))
	}
	e.watch.awaitQuiet(2 * time.Second)
	held, allowed := e.load()
	b.ReportMetric(stat.Mean(waits, nil), "mean-wait-s")
	b.ReportMetric(stat.Mean(run.loads[len(run.loads)/2:], nil), "second-half-load-%")
	b.ReportMetric(held, "final-load-%")
	b.ReportMetric(allowed-held, "points-below-allowed")
}

// service runs six jobs beside a service that changes by 100 pods every 90 s.
func (e *edl) service(b *testing.B) {
	isService := func(pod *corev1.Pod) bool { return pod.Labels["app"] == "service" }
	e.Deploy("service", 400, "cpu=3")
	e.AwaitDeployment("service", 400)
	for range 6 {
		e.submit()
	}
	var run phases
	var unplaced int
	for _, replicas := range []int{400, 300, 200, 100, 200, 300, 400} {
		e.Deploy("service", int32(replicas), "cpu=3")
		run.play(e, 90*time.Second)
		unplaced += max(0, replicas-e.watch.running(isService))
	}
	b.ReportMetric(stat.Mean(run.loads, nil), "mean-load-%")
	b.ReportMetric(quantile(1, run.gaps), "worst-points-below-allowed")
	b.ReportMetric(float64(unplaced), "service-pods-unplaced")
}
