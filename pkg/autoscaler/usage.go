package autoscaler

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/ballast/ballast/internal/autoscale/batch"
	v1 "github.com/ballast/ballast/pkg/apis/paddlepaddle/v1"
)

const (
	// A job is idle once its trainers have used less than idleShare of their CPU request
	// in readingsUntilIdle readings in a row. It stays so until they use busyShare, so
	// that a job near the bound does not change sides with every reading.
	idleShare         = 0.1
	busyShare         = 0.2
	readingsUntilIdle = 2

	// usageTimeout keeps a metrics API that hangs from ending the readings for good.
	usageTimeout = time.Minute
)

// usage is one reading of the metrics API.
type usage struct {
	nodes corev1.ResourceList
	// cores is the mean use of each job's trainers.
	cores map[types.UID]float64
}

// pollUsage reads real usage until ctx ends. It is the autoscaler's only polling, as
// the metrics API cannot be watched. An outage is logged, and posted, only once.
func (a *Autoscaler) pollUsage(ctx context.Context) {
	available := true
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		reading, err := a.readUsage(ctx)
		if ctx.Err() != nil {
			return
		}
		if err != nil && available {
			a.log.Info("Real usage is unknown without metrics-server, so idle trainers go unnoticed", "cause", err.Error())
		}
		if err == nil || available {
			a.inbox.post(func(s *state) batch.Urgency { return s.setUsage(reading) })
		}
		available = err == nil
	}, a.options.Patience)
}

func (a *Autoscaler) readUsage(ctx context.Context) (usage, error) {
	ctx, cancel := context.WithTimeout(ctx, usageTimeout)
	defer cancel()
	nodes, err := a.metrics.NodeMetricses().List(ctx, metav1.ListOptions{})
	if err != nil {
		return usage{}, err
	}
	ofTrainers := metav1.ListOptions{LabelSelector: v1.LabelRole + "=" + string(v1.RoleTrainer)}
	pods, err := a.metrics.PodMetricses(a.options.Namespace).List(ctx, ofTrainers)
	if err != nil {
		return usage{}, err
	}
	reading := usage{nodes: corev1.ResourceList{}, cores: map[types.UID]float64{}}
	for _, node := range nodes.Items {
		for resource, used := range node.Usage {
			used.Add(reading.nodes[resource])
			reading.nodes[resource] = used
		}
	}
	trainers := map[types.UID]float64{}
	for _, pod := range pods.Items {
		job := types.UID(pod.Labels[v1.LabelJobUID])
		trainers[job]++
		for _, container := range pod.Containers {
			reading.cores[job] += container.Usage.Cpu().AsApproximateFloat64()
		}
	}
	for job := range reading.cores {
		reading.cores[job] /= trainers[job]
	}
	return reading, nil
}

// setUsage takes in a reading, which is empty if the metrics API has failed.
func (s *state) setUsage(reading usage) batch.Urgency {
	s.used = reading.nodes
	for uid, j := range s.jobs {
		if cores, measured := reading.cores[uid]; measured && cores < j.idleBelow() {
			j.idleReadings++
		} else {
			j.idleReadings = 0
		}
	}
	return batch.Routine
}

// idleBelow returns the cores under which a trainer of the job counts as idle. That is
// 0 for one that works on a device, or whose request is unknown.
func (j *job) idleBelow() float64 {
	switch {
	case j.needs == nil || j.needs.Trainer() == nil:
		return 0
	case j.idle():
		return busyShare * j.needs.Trainer().CPUs()
	}
	return idleShare * j.needs.Trainer().CPUs()
}

func (j *job) idle() bool { return j.idleReadings >= readingsUntilIdle }
