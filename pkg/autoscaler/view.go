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

func (s *state) view(snapshot ledger.Result) *View {
	view := &View{Settings: s.settings, Resources: s.resourceViews(snapshot), Jobs: make([]JobView, 0, len(s.active))}
	for _, j := range s.active {
		if !j.granted {
			continue
		}
		view.Jobs = append(view.Jobs, JobView{
			Namespace: j.object.Namespace,
			Name:      j.object.Name,
			UID:       j.object.UID,
			Min:       int32(j.needs.Sizes.Min),
			Max:       int32(j.needs.Sizes.Max),
			Planned:   int32(j.desired),
			Grant:     j.grant,
		})
	}
	return view
}

func (s *state) resourceViews(snapshot ledger.Result) []ResourceView {
	surplus := surplusRequests(snapshot)
	var views []ResourceView
	for i, resource := range snapshot.Resources[:snapshot.NodeResources] {
		allocatable, requested := sumOverUsableNodes(snapshot, i)
		if allocatable == 0 {
			continue
		}
		name := corev1.ResourceName(resource.Name)
		scale := ledger.Scale(name)
		view := ResourceView{
			Name:        name,
			Allocatable: allocatable / scale,
			Requested:   requested / scale,
			Elastic:     surplus[i] / scale,
			Target:      resource.Target,
		}
		if used, known := s.used[name]; known {
			view.Used = new(used.AsApproximateFloat64())
		}
		views = append(views, view)
	}
	return views
}

func sumOverUsableNodes(snapshot ledger.Result, resource int) (allocatable, requested float64) {
	for i := range snapshot.Nodes {
		if !snapshot.Usable[i] {
			continue
		}
		node := &snapshot.Nodes[i]
		allocatable += float64(node.Allocatable[resource])
		requested += float64(node.Requested[resource])
		if node.Leaving != nil {
			requested += float64(node.Leaving[resource])
		}
	}
	return allocatable, requested
}

// surplusRequests returns how much of each resource the trainers above their jobs'
// minimums hold on usable nodes.
func surplusRequests(snapshot ledger.Result) []float64 {
	sums := make([]float64, len(snapshot.Resources))
	for i := range snapshot.Jobs {
		j := &snapshot.Jobs[i]
		surplus := 0
		for _, trainer := range j.Trainers[min(j.Min, len(j.Trainers)):] {
			if snapshot.Usable[trainer.Node] {
				surplus++
			}
		}
		for _, request := range snapshot.Shapes[j.Shape].Requests {
			sums[request.Of] += float64(request.Value) * float64(surplus)
		}
	}
	return sums
}
