package bench

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/ballast/ballast/internal/dev/sandbox"
	v1 "github.com/ballast/ballast/pkg/apis/paddlepaddle/v1"
	"github.com/ballast/ballast/test/harness"
)

const (
	launchJobs, launchSize = 200, 8
	launchPods             = launchJobs * launchSize
	// launchRate is the requests a second that each controller may make.
	launchRate = 500
	// launchWorkers is the operator's default, and the Job controller gets as many.
	launchWorkers = 10
	// launchWarmUp is how long the cluster idles before each round, for both controllers.
	// The API server holds back creations for a CRD that is under five seconds old.
	launchWarmUp = 6 * time.Second
)

// BenchmarkLaunch times from the first job's submission until every pod runs, with the
// scheduler and the nodes at work, beside Kubernetes' Job controller with the same pods.
func BenchmarkLaunch(b *testing.B) {
	baseline, own := launchFigures{}, launchFigures{}
	for range rounds {
		b.Run("job-controller", func(b *testing.B) {
			s := launchCluster(b)
			baseline.measure(b, s, "job-controller", func(job *v1.TrainingJob) client.Object { return asBatchJob(b, job) })
		})
		b.Run("ballast", func(b *testing.B) {
			s := launchCluster(b)
			s.StartOperator(b, fmt.Sprint("-kube-api-qps=", launchRate), fmt.Sprint("-kube-api-burst=", launchRate), "-loglevel=2")
			own.measure(b, s, "ballast/", func(job *v1.TrainingJob) client.Object { return job })
		})
	}
	b.Run("medians", func(b *testing.B) {
		for unit := range own {
			b.ReportMetric(median(own[unit]), "ballast-"+unit)
			b.ReportMetric(median(baseline[unit]), "baseline-"+unit)
			reportRatio(b, median(own[unit]), median(baseline[unit]), "ratio-"+unit)
		}
	})
}

func launchCluster(b *testing.B) *harness.Space {
	return hollowCluster(b, sandbox.Options{
		Nodes: []sandbox.Node{harness.Nodes(sandbox.Hollow, 20, "cpu=16")}, Audit: true,
		Flags: map[sandbox.Component][]string{sandbox.ControllerManager: {
			fmt.Sprint("--kube-api-qps=", launchRate),
			fmt.Sprint("--kube-api-burst=", launchRate),
			fmt.Sprint("--concurrent-job-syncs=", launchWorkers),
		}},
	})
}

// launchJob is the job whose pods both controllers create. It is old-style, since a
// hollow node has no agent that could answer the operator.
func launchJob(namespace string, i int) *v1.TrainingJob {
	job := &v1.TrainingJob{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: fmt.Sprint("job-", i)}}
	job.Spec.Image = "x"
	job.Spec.Trainer.MinInstance = launchSize
	job.Spec.Trainer.Resources.ResourceRequirements = plainPod("", "100m").Spec.Containers[0].Resources
	return job
}

// asBatchJob returns a Job of as many pods, each like the first trainer of a TrainingJob.
// Each controller adds its own owner and finalizer.
func asBatchJob(b *testing.B, job *v1.TrainingJob) *batchv1.Job {
	pod, size := unownedTrainer(b, job, 0), new(int32(launchSize))
	return &batchv1.Job{ObjectMeta: job.ObjectMeta, Spec: batchv1.JobSpec{
		Parallelism: size, Completions: size,
		Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: pod.Labels, Annotations: pod.Annotations}, Spec: pod.Spec},
	}}
}

// launchFigures holds one controller's figures by their unit, one for each round.
type launchFigures map[string][]float64

// measure submits the jobs in the form that convert gives them. The controller is the
// client with that text in its name.
func (f launchFigures) measure(b *testing.B, s *harness.Space, controller string, convert func(*v1.TrainingJob) client.Object) {
	var jobs []client.Object
	for i := range launchJobs {
		jobs = append(jobs, convert(launchJob(s.Namespace, i)))
	}
	watch := watchPods(b, s)
	time.Sleep(launchWarmUp)

	start := time.Now()
	inParallel(b, launchJobs, func(i int) error { return s.API.Create(b.Context(), jobs[i]) })
	watch.await("every pod to run", func() bool { return watch.running(anyPod) == launchPods })
	writes := awaitLastWrite(b, s, controller)
	creations := watch.creations()
	require.Len(b, creations, launchPods)

	var lastStatus time.Time
	for _, write := range writes {
		if write.Subresource == "status" && write.Time.After(lastStatus) {
			lastStatus = write.Time
		}
	}
	require.False(b, lastStatus.IsZero(), "the audit log shows no status written by %s", controller)

	for unit, figure := range map[string]float64{
		"s-until-all-run":     watch.lastStart().Sub(start).Seconds(),
		"writes/pod":          float64(len(writes)) / launchPods,
		"created-pods/s":      launchPods / creations[launchPods-1].Sub(start).Seconds(),
		"s-until-last-status": lastStatus.Sub(start).Seconds(),
	} {
		f[unit] = append(f[unit], figure)
		b.ReportMetric(figure, unit)
	}
	requireSamePods(b, s, watch.pods())
}

// requireSamePods holds a controller's pods of the first job against what the API server
// makes of that job's first trainer. A write costs by its size, so a controller with
// leaner pods would win unfairly.
func requireSamePods(b *testing.B, s *harness.Space, pods []*corev1.Pod) {
	want := unownedTrainer(b, launchJob(s.Namespace, 0), 0)
	want.Name = "reference"
	require.NoError(b, s.API.Create(b.Context(), want, client.DryRunAll))
	var compared int
	for _, pod := range pods {
		if pod.Labels[v1.LabelJobName] == want.Labels[v1.LabelJobName] {
			require.Equal(b, sharedSpec(want), sharedSpec(pod), pod.Name)
			require.GreaterOrEqual(b, len(pod.Labels), len(want.Labels), pod.Name)
			require.Len(b, pod.Finalizers, 1, pod.Name)
			compared++
		}
	}
	require.Equal(b, launchSize, compared)
}

// sharedSpec returns a pod's spec without what differs between the pods of one job.
func sharedSpec(pod *corev1.Pod) *corev1.PodSpec {
	const tokenVolume = "kube-api-access-"
	spec := pod.Spec.DeepCopy()
	spec.NodeName, spec.Hostname = "", ""
	spec.Volumes = slices.DeleteFunc(spec.Volumes, func(v corev1.Volume) bool { return strings.HasPrefix(v.Name, tokenVolume) })
	main := &spec.Containers[0]
	main.VolumeMounts = slices.DeleteFunc(main.VolumeMounts, func(m corev1.VolumeMount) bool { return strings.HasPrefix(m.Name, tokenVolume) })
	return spec
}
