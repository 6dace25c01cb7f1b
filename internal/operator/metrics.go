package operator

import (
	"context"
	"flag"

	"github.com/prometheus/client_golang/prometheus"
	toolscache "k8s.io/client-go/tools/cache"
	ctrlmetrics "sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/ballast/ballast/internal/feature/metrics"
	v1 "github.com/ballast/ballast/pkg/apis/paddlepaddle/v1"
	"github.com/ballast/ballast/pkg/autoscaler"
)

func init() { registered = append(registered, func() feature { return &metricsFeature{} }) }

type metricsFeature struct {
	prefix string
	labels []string
}

func (m *metricsFeature) addFlags(f *flag.FlagSet) {
	define(f, &m.prefix, "metrics-prefix", "ballast", "`word` that starts the name of each of Ballast's metrics", metrics.ParsePrefix)
	define(f, &m.labels, "metrics-labels", "", "`keys` of the job labels that a job's metrics carry, such as team,project", metrics.ParseLabels)
}

func (m *metricsFeature) setUp(ctx context.Context, a *assembly) error {
	collector := metrics.New(metrics.Options{
		Labels:       m.labels,
		RestartLimit: a.controller.RestartLimit,
		Jobs:         a.manager.GetCache(),
		Elected:      a.manager.Elected(),
		View:         func() *autoscaler.View { return a.scaler.View() },
	})
	a.autoscaler.OnPlan, a.autoscaler.OnReclaim = collector.OnPlan, collector.OnReclaim
	a.controller.OnStatus, a.controller.OnPause = collector.OnStatus, collector.OnPause

	jobs, err := a.manager.GetCache().GetInformer(ctx, &v1.TrainingJob{})
	if err != nil {
		return err
	}
	_, err = jobs.AddEventHandler(toolscache.ResourceEventHandlerFuncs{DeleteFunc: func(object any) {
		if gone, ok := object.(toolscache.DeletedFinalStateUnknown); ok {
			object = gone.Obj
		}
		if job, ok := object.(*v1.TrainingJob); ok {
			collector.Forget(job.UID)
		}
	}})
	if err != nil {
		return err
	}
	return prometheus.WrapRegistererWithPrefix(m.prefix, ctrlmetrics.Registry).Register(collector)
}
