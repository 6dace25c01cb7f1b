// Package jobdashboards gives the web page that a job serves a Service, and perhaps an
// Ingress, which follow the job's leader. The status names the leader, and a small
// controller brings the two objects in line with the status.
package jobdashboards

import (
	"strconv"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/ballast/ballast/internal/job/extension"
	v1 "github.com/ballast/ballast/pkg/apis/paddlepaddle/v1"
)

type dashboards struct {
	options Options
	client  client.Client
	// live reads past the cache, which holds only the Services of jobs.
	live client.Reader
	wake func(types.NamespacedName)
	// outcomes holds the latest outcome for each job's name.
	outcomes sync.Map
}

// outcome is what came of writing a job's objects.
type outcome struct {
	job          types.UID
	url, problem string
}

func (d *dashboards) OnChange(wake func(types.NamespacedName)) { d.wake = wake }

func (d *dashboards) Advise(job *v1.TrainingJob, pods []*corev1.Pod) extension.Advice {
	if job.Spec.Dashboard == nil {
		return extension.Advice{}
	}
	return extension.Advice{
		ShapePod: func(pod *corev1.Pod) {
			extension.AddEnv(pod,
				corev1.EnvVar{Name: "BALLAST_DASHBOARD_PORT", Value: strconv.Itoa(int(job.Spec.Dashboard.Port))},
				corev1.EnvVar{Name: "BALLAST_DASHBOARD_PATH", Value: d.options.Format.url(job).Path})
		},
		ShapeStatus: func(status *v1.TrainingJobStatus, _ extension.Decided) {
			pod := leader(&job.Spec, status, pods)
			if pod == "" && status.Phase.Finished() {
				status.Dashboard = nil
				return
			}
			if status.Dashboard == nil {
				status.Dashboard = &v1.DashboardStatus{}
			}
			status.Dashboard.Pod = pod
			if latest, ok := d.outcomes.Load(client.ObjectKeyFromObject(job)); ok && latest.(outcome).job == job.UID {
				status.Dashboard.URL, status.Dashboard.Problem = latest.(outcome).url, latest.(outcome).problem
			}
		},
	}
}
