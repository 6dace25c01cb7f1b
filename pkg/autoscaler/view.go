package autoscaler

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/ballast/ballast/internal/autoscale/ledger"
)

// View is the cluster as one pass saw it, and what it granted. It is shared, so
// it must not be changed.
type View struct {
	Settings Settings `json:"settings"`
	// Resources are sorted by name, and Jobs by age.
	Resources []ResourceView `json:"resources"`
	Jobs      []JobView      `json:"jobs"`
}

// ResourceView sums a resource over the ready, schedulable nodes, in cores,
// bytes or devices.
type ResourceView struct {
	Name        corev1.ResourceName `json:"name"`
	Allocatable float64             `json:"allocatable"`
	// Requested includes pods that are terminating.
	Requested float64 `json:"requested"`
	// Elastic is the part of Requested that trainers above their jobs' minimums hold.
	Elastic float64 `json:"elastic"`
	// Used is what all nodes really use, or nil if the metrics API does not say.
	Used   *float64 `json:"used,omitempty"`
	Target float64  `json:"target"`
}

// Load returns requests over allocatable.
func (r ResourceView) Load() float64 { return r.Requested / r.Allocatable }

// JobView is a job that has a grant.
type JobView struct {
	Namespace string    `json:"namespace"`
	Name      string    `json:"name"`
	UID       types.UID `json:"uid"`
	Min       int32     `json:"min"`
	Max       int32     `json:"max"`
	// Planned is the size that the plan aims at. The grant falls short of it
	// while pods are leaving, and does not follow it in a dry run.
	Planned int32 `json:"planned"`
	Grant   Grant `json:"grant"`
}

func (p *pass) viewOf(cluster ledger.Result) *View {
	view := &View{Settings: p.settings, Jobs: make([]JobView, 0, len(p.byAge))}
	for _, j := range p.byAge {
		if j.granted {
			view.Jobs = append(view.Jobs, JobView{
				Namespace: j.object.Namespace, Name: j.object.Name, UID: j.object.UID,
				Min: int32(j.needs.sizes.Min), Max: int32(j.needs.sizes.Max), Planned: int32(j.wanted), Grant: j.grant,
			})
		}
	}

	sums := make([]ResourceView, len(cluster.Resources))
	for n, node := range cluster.Nodes {
		for i := 0; cluster.Usable[n] && i < len(sums); i++ {
			sums[i].Allocatable += float64(node.Allocatable[i])
			sums[i].Requested += float64(node.Requested[i])
			if node.Leaving != nil {
				sums[i].Requested += float64(node.Leaving[i])
			}
		}
	}
	for i := range cluster.Jobs {
		j, extras := &cluster.Jobs[i], 0
		for _, t := range j.Trainers[min(j.Min, len(j.Trainers)):] {
			if cluster.Usable[t.Node] {
				extras++
			}
		}
		for _, a := range cluster.Shapes[j.Shape].Requests {
			sums[a.Of].Elastic += float64(a.Value) * float64(extras)
		}
	}
	for i, r := range cluster.Resources {
		if r.Target == 0 || sums[i].Allocatable == 0 {
			continue
		}
		name := corev1.ResourceName(r.Name)
		scale := ledger.Scale(name)
		sum := ResourceView{Name: name, Target: r.Target, Allocatable: sums[i].Allocatable / scale, Requested: sums[i].Requested / scale, Elastic: sums[i].Elastic / scale}
		if used, known := p.used[name]; known {
			sum.Used = new(used.AsApproximateFloat64())
		}
		view.Resources = append(view.Resources, sum)
	}
	return view
}
