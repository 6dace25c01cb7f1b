package trainingjob

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/ballast/ballast/internal/agent/protocol"
	"github.com/ballast/ballast/internal/job/extension"
	"github.com/ballast/ballast/internal/job/podspec"
	v1 "github.com/ballast/ballast/pkg/apis/paddlepaddle/v1"
	"github.com/ballast/ballast/pkg/autoscaler"
)

// facts is all that a decision depends on.
type facts struct {
	now     time.Time
	options *Options
	job     *v1.TrainingJob
	pods    []*corev1.Pod
	// grant is nil until the autoscaler has planned this version of the job.
	grant    *autoscaler.Grant
	contacts map[types.UID]protocol.Contact
	// progress is newer than the status, if not nil.
	progress *v1.Progress
	// toldToStop holds the pods that the controller has deleted, or has seen being
	// deleted while they still ran.
	toldToStop sets.Set[types.UID]
	// taken holds pod names that belong to something else.
	taken sets.Set[string]
	// refusal is why the API server refused the latest pod or Service, if it did.
	refusal refusal
	advice  []extension.Advice
}

// decision is what to do about a job. Its status is the record of all the rest, so
// only what goAhead allows may be done before that is stored.
type decision struct {
	status v1.TrainingJobStatus
	// yield holds the trainers to delete whose room the autoscaler has taken back.
	yield  []*corev1.Pod
	create []*corev1.Pod
	remove []*corev1.Pod
	// release holds the pods whose finalizer can go.
	release []*corev1.Pod
	// service is the job's Service, while it needs one.
	service *corev1.Service
	// generation goes to agents.
	generation protocol.Generation
	agents     []protocol.Endpoint
	// resized is true if the generation is new and follows straight on another.
	resized   bool
	deleteJob bool
	// wake is when to decide again if nothing happens, or zero.
	wake time.Time
}

func (d *decision) wakeBy(at time.Time) {
	if d.wake.IsZero() || at.Before(d.wake) {
		d.wake = at
	}
}

// pass works out one decision.
type pass struct {
	facts
	decision
	// builder and spec, which has defaults, are nil for an invalid job.
	builder *podspec.Builder
	spec    *v1.TrainingJobSpec
	sizes   []int32
	all     []*pod
	// successHeld is why a job that is done has not succeeded yet.
	successHeld string
	// unsettled is true while a crash waits to be counted.
	unsettled bool
}

// decide is pure: it reads no clock and makes no call.
func decide(f facts) decision {
	p := &pass{facts: f, decision: decision{status: *f.job.Status.DeepCopy()}}
	p.indexPods()

	var err error
	if p.builder, err = podspec.New(f.job, f.options.Pods); err == nil {
		p.spec, p.sizes = p.builder.Spec, p.builder.Spec.Sizes()
	} else if !p.finished() {
		p.failAsInvalid(err.Error())
	}
	for _, step := range []func(){
		p.failOnInvalidPod,
		p.countOutcomes,
		p.checkSuccess,
		p.failOnAdvice,
		p.judgeGeneration,
		p.checkRestartLimit,
		p.checkDeadlines,
		p.checkProgressDeadline,
		p.applySuspension,
		p.applyGrant,
		p.regroup,
		p.fillSlots,
		p.describe,
	} {
		if !p.finished() {
			step()
		}
	}
	p.cleanUp()
	p.addressAgents()
	p.summarize()
	return p.decision
}

func (p *pass) finished() bool { return p.status.Phase.Finished() }

// due reports whether a time has come, and otherwise asks for a pass at that time.
func (p *pass) due(at time.Time) bool {
	if !p.now.Before(at) {
		return true
	}
	p.wakeBy(at)
	return false
}

// elapsed is due for a wait that began at a stored time. Stored times are cut
// to whole seconds, and no wait may end early.
func (p *pass) elapsed(since time.Time, wait time.Duration) bool {
	return p.due(since.Truncate(time.Second).Add(time.Second + wait))
}

func seconds(n int32) time.Duration { return time.Duration(n) * time.Second }
