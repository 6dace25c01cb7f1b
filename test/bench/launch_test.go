package bench

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/ballast/ballast/internal/dev/sandbox"
	v1 "github.com/ballast/ballast/pkg/apis/paddlepaddle/v1"
	"github.com/ballast/ballast/test/harness"
)

const (
	launchJobs, launchSize = 200, 8
	launchRate             = 500
	// launchWorkers is the operator's default. The Job controller gets as many, and the
	// bare client as many calls as they can have under way.
	launchWorkers = 10
)

// launchJob is the job whose pods all three clients create.
func launchJob(namespace string, i int) *v1.TrainingJob {
	job := &v1.TrainingJob{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: fmt.Sprint("job-", i)}}
	job.Spec.Image, job.Spec.Trainer.MinInstance = "x", launchSize
	job.Spec.Trainer.Resources.ResourceRequirements = plainPod("", "100m").Spec.Containers[0].Resources
	return job
}

// BenchmarkLaunch times from the first submission to the last pod's creation, with
// the scheduler and the nodes at work. Writes count until the client has no more to make.
func BenchmarkLaunch(b *testing.B) {
	var limit, builtIn, own launches
	for range rounds {
		b.Run("bare-client", func(b *testing.B) { limit.measure(b, "bare", launchBare) })
		b.Run("job-controller", func(b *testing.B) { builtIn.measure(b, "job-controller", launchBuiltIn) })
		b.Run("ballast", func(b *testing.B) { own.measure(b, "ballast/", launchOwn) })
	}
	b.Run("medians", func(b *testing.B) {
		reportRatio(b, median(own.rates), median(builtIn.rates), "rate/job-controller")
		reportRatio(b, median(own.rates), median(limit.rates), "rate/limit")
		reportRatio(b, median(own.writes), median(builtIn.writes), "writes/job-controller")
		reportRatio(b, median(own.seconds), median(builtIn.seconds), "time-to-settle/job-controller")
	})
}

func launchBare(b *testing.B, s *harness.Space) (submit func()) {
	config, err := s.ConfigFor("bare")
	require.NoError(b, err)
	config.QPS, config.Burst, config.RateLimiter, config.UserAgent = launchRate, launchRate, nil, "bare"
	pods := kubernetes.NewForConfigOrDie(config).CoreV1().Pods(s.Namespace)
	return func() {
		inParallelUpTo(b, launchWorkers*launchSize, launchJobs*launchSize, func(i int) error {
			_, err := pods.Create(b.Context(), unownedTrainer(b, launchJob(s.Namespace, i/launchSize), i%launchSize), metav1.CreateOptions{})
			return err
		})
	}
}

func launchBuiltIn(b *testing.B, s *harness.Space) (submit func()) {
	return func() {
		inParallel(b, launchJobs, func(i int) error {
			pod, size := unownedTrainer(b, launchJob(s.Namespace, i), 0), new(int32(launchSize))
			return s.API.Create(b.Context(), &batchv1.Job{ObjectMeta: launchJob(s.Namespace, i).ObjectMeta, Spec: batchv1.JobSpec{
				Parallelism: size, Completions: size,
				Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: pod.Labels, Annotations: pod.Annotations}, Spec: pod.Spec},
			}})
		})
	}
}

func launchOwn(b *testing.B, s *harness.Space) (submit func()) {
	s.StartOperator(b, fmt.Sprint("-kube-api-qps=", launchRate), fmt.Sprint("-kube-api-burst=", launchRate), "-loglevel=2")
	// The API server holds back creations for a CRD that is seconds old.
	time.Sleep(6 * time.Second)
	return func() {
		inParallel(b, launchJobs, func(i int) error { return s.API.Create(b.Context(), launchJob(s.Namespace, i)) })
	}
}

// launches holds one client's figures for each round. Seconds are until every pod runs
// and the client has made its last write.
type launches struct{ rates, writes, seconds []float64 }

func (l *launches) measure(b *testing.B, agent string, prepare func(*testing.B, *harness.Space) (submit func())) {
	const pods = launchJobs * launchSize
	s := hollowCluster(b, sandbox.Options{
		Nodes: []sandbox.Node{harness.Nodes(sandbox.Hollow, 20, "cpu=16")}, Audit: true,
		Flags: map[sandbox.Component][]string{sandbox.ControllerManager: {
			fmt.Sprint("--kube-api-qps=", launchRate), fmt.Sprint("--kube-api-burst=", launchRate), fmt.Sprint("--concurrent-job-syncs=", launchWorkers),
		}},
	})
	note := func(figures *[]float64, figure float64, unit string) {
		*figures = append(*figures, figure)
		b.ReportMetric(figure, unit)
	}
	submit, watch := prepare(b, s), watchPods(b, s)
	start := time.Now()
	submit()
	watch.await("every pod to run", func() bool { return watch.running(anyPod) == pods })
	running := time.Now()
	writes := awaitLastWrite(b, s, agent)
	note(&l.seconds, max(running.Sub(start), writes[len(writes)-1].Time.Sub(start)).Seconds(), "s-to-settle")
	note(&l.rates, pods/watch.creations()[pods-1].Sub(start).Seconds(), "pods/s")
	note(&l.writes, float64(len(writes))/pods, "writes/pod")
}
