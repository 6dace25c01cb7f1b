package autoscaler

import (
	"time"

	"github.com/ballast/ballast/internal/autoscale/ledger"
	"github.com/ballast/ballast/internal/autoscale/planner"
	"github.com/ballast/ballast/internal/autoscale/sharing"
	"github.com/ballast/ballast/internal/autoscale/speedup"
	"github.com/ballast/ballast/internal/job/podspec"
	v1 "github.com/ballast/ballast/pkg/apis/paddlepaddle/v1"
)

// job is what the autoscaler remembers of an active job.
type job struct {
	object *v1.TrainingJob
	needs  *needs
	belief sharing.Belief
	// lessons counts the changes to the belief.
	lessons int
	// idlePolls counts the latest readings of usage that found its trainers idle.
	idlePolls int

	grant Grant
	// granted is false until the job's first pass.
	granted bool
	// limit is what the grant's reason was made from.
	limit planner.LimitKind
	// wanted is the size that the latest plan aims at.
	wanted  int
	resized time.Time
	attempt attempt
	// growing, deferred and reworded time a wish to grow, a wait for pods that
	// are leaving, and a change of reason alone.
	growing, deferred, reworded stopwatch

	// roster is rebuilt by each pass, in the same memory.
	roster roster
}

// learn reports whether progress has changed what the policy is told.
func (j *job) learn(progress *v1.Progress) bool {
	if progress == nil {
		return false
	}
	report := sharing.Report{Done: float64(progress.Done), Total: float64(progress.Total), Pause: progress.PauseSeconds}
	for _, s := range progress.Speeds {
		report.Samples = append(report.Samples, speedup.Sample{Trainers: int(s.Trainers), Rate: s.Speed})
	}
	if !j.belief.Learn(report) {
		return false
	}
	j.lessons++
	return true
}

// needs is what one generation of a job's spec asks for.
type needs struct {
	generation int64
	defaults   int
	// invalid is the controller's to report. refused is why pods cannot be created.
	invalid bool
	refused error

	sizes   sharing.Job
	trainer demand
	others  []other
}

// other is a pod of a job that is not a trainer.
type other struct {
	podspec.Slot
	demand
}

// demand is what a kind of pod asks for, as corrected by the latest such pod.
type demand struct {
	*ledger.Demand
	// like is that pod. Its record never changes, so it need be read only once.
	like *ledger.Pod
}

func (d *demand) follow(pod *ledger.Pod) {
	if pod != d.like {
		d.Demand, d.like = d.Like(pod), pod
	}
}

func (j *job) refreshNeeds(r *ledger.Reading) {
	if n := j.needs; n != nil && n.generation == j.object.Generation && n.defaults == r.Defaults() {
		return
	}
	n := &needs{generation: j.object.Generation, defaults: r.Defaults()}
	j.needs = n
	// The operator's options change commands and images, which take no room.
	pods, err := podspec.New(j.object, podspec.Options{})
	if n.invalid = err != nil; n.invalid {
		return
	}
	sizes := pods.Spec.Sizes()
	n.sizes.Min, n.sizes.Max = int(sizes[0]), int(sizes[len(sizes)-1])
	if len(sizes) <= n.sizes.Max-n.sizes.Min {
		for _, size := range sizes {
			n.sizes.Sizes = append(n.sizes.Sizes, int(size))
		}
	}
	for _, role := range v1.Roles() {
		replicas := pods.Spec.Replicas(role)
		if replicas == 0 {
			continue
		}
		asked, err := r.Demand(pods.Pod(podspec.Slot{Role: role}, 0))
		if n.refused = err; err != nil {
			return
		}
		if replicas > 1 && pods.Spec.Framework.Type == v1.TypePS {
			// Ports that depend on the index keep no two of the role's pods apart.
			if second, err := r.Demand(pods.Pod(podspec.Slot{Role: role, Index: 1}, 0)); err == nil {
				asked = asked.Common(second)
			}
		}
		if role == v1.RoleTrainer {
			n.trainer.Demand = asked
			continue
		}
		for index := range replicas {
			n.others = append(n.others, other{podspec.Slot{Role: role, Index: index}, demand{Demand: asked}})
		}
	}
}
