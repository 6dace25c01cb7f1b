// Package trainingjob reconciles TrainingJobs. A reconcile gathers facts, turns
// them into a decision with a pure function, stores the status, and then acts;
// ahead.go has the exceptions. Each policy has a file of its own.
package trainingjob

import (
	"context"
	"crypto/ed25519"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/ballast/ballast/internal/agent/link"
	"github.com/ballast/ballast/internal/agent/protocol"
	"github.com/ballast/ballast/internal/job/extension"
	"github.com/ballast/ballast/internal/job/podspec"
	v1 "github.com/ballast/ballast/pkg/apis/paddlepaddle/v1"
	"github.com/ballast/ballast/pkg/autoscaler"
)

// Options configures the controller.
type Options struct {
	// Grants says how many trainers each job may have.
	Grants autoscaler.Grants
	// Key signs generations.
	Key ed25519.PrivateKey
	// Pods shapes the pods. Its PublicKey is filled in from Key.
	Pods podspec.Options
	// Workers is how many jobs are reconciled at once.
	Workers int
	// RestartLimit is the number of restarts and pull errors at which a pserver fails its job.
	RestartLimit int32
	// RetryDelay is the wait after a job's first crash.
	RetryDelay time.Duration
	// AutoClean makes All the default cleanPodPolicy.
	AutoClean bool
	// Extensions are the optional features that are turned on.
	Extensions []extension.Extension
	// OnStatus, if set, is called after each status write.
	OnStatus func(before, after *v1.TrainingJob)
	// OnPause, if set, is called with the measured pause of each resize.
	OnPause func(time.Duration)
}

type reconciler struct {
	options Options
	client  client.Client
	// live reads past the cache.
	live     client.Reader
	recorder events.EventRecorder
	links    *link.Links
	memories memories
	// openNamespaces holds those in which pods have just been created.
	openNamespaces *cache.Expiring
	// leadership lasts as long as the controller runs.
	leadership   context.Context
	leadingSince time.Time
}

// Reconcile brings one job, and the pods of any earlier job of its name, up to date.
func (r *reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	name := request.NamespacedName
	job := &v1.TrainingJob{}
	if err := r.client.Get(ctx, name, job, client.UnsafeDisableDeepCopy); client.IgnoreNotFound(err) != nil {
		return reconcile.Result{}, err
	}
	if job.DeletionTimestamp != nil || job.Spec.ManagedElsewhere() {
		job = &v1.TrainingJob{}
	}
	memory := r.memories.of(name, job.UID)
	own, orphans, err := r.listPods(ctx, name, job.UID, memory)
	if err != nil {
		return reconcile.Result{}, err
	}
	orphansErr := r.dismissOrphans(ctx, name, orphans, memory)
	if job.UID == "" {
		r.links.Follow(r.leadership, name, nil, nil)
		if len(orphans) == 0 {
			r.memories.forget(name)
		}
		return reconcile.Result{}, orphansErr
	}

	job = memory.newest(job)
	facts := r.gather(job, own, orphans, memory)
	r.recordUnsaved(ctx, &facts, memory)
	decision := decide(facts)
	if wait := r.goAhead(ctx, job, &decision, memory); wait > 0 {
		return reconcile.Result{RequeueAfter: wait}, nil
	}
	if err := r.writeStatus(ctx, job, decision.status, memory); err != nil {
		if apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
			// The watch is about to bring the job's new version, or its deletion.
			return reconcile.Result{RequeueAfter: time.Second}, nil
		}
		// A job that was stored without a schema may break its rules, which then
		// allow only a status that says so.
		if namesField(err, "spec") {
			memory.refusal = refusal{message: err.Error(), final: true}
		}
		return reconcile.Result{}, err
	}
	if err := errors.Join(orphansErr, r.act(ctx, job, &decision, memory)); err != nil || decision.wake.IsZero() {
		return reconcile.Result{}, err
	}
	return reconcile.Result{RequeueAfter: max(time.Until(decision.wake), time.Millisecond), Priority: new(usualPriority)}, nil
}

// listPods returns the pods of the job with a UID, and those of others of its name.
func (r *reconciler) listPods(ctx context.Context, name types.NamespacedName, uid types.UID, memory *memory) (own, orphans []*corev1.Pod, err error) {
	list := &corev1.PodList{}
	if err := r.client.List(ctx, list, client.InNamespace(name.Namespace), client.MatchingFields{jobIndex: name.Name}, client.UnsafeDisableDeepCopy); err != nil {
		return nil, nil, err
	}
	cached := make([]*corev1.Pod, len(list.Items))
	for i := range list.Items {
		cached[i] = &list.Items[i]
	}
	for _, pod := range memory.withCreated(cached, time.Now()) {
		if owner := ownerOf(pod); owner != nil && owner.UID == uid {
			own = append(own, pod)
		} else {
			orphans = append(orphans, pod)
		}
	}
	return own, orphans, nil
}

func (r *reconciler) gather(job *v1.TrainingJob, own, orphans []*corev1.Pod, memory *memory) facts {
	f := facts{
		now: time.Now(), options: &r.options, job: job, pods: own,
		contacts:   r.links.Contacts(client.ObjectKeyFromObject(job)),
		toldToStop: r.memories.toldToStopAmong(own).Union(memory.removed),
		taken:      memory.taken.Clone(),
		refusal:    memory.refusal,
	}
	for _, orphan := range orphans {
		f.taken.Insert(orphan.Name)
	}
	if grant, ok := r.options.Grants.Grant(job.UID); ok && grant.JobGeneration >= job.Generation {
		f.grant = &grant
	}
	pause, fresh := memory.read(&job.Status, latestReports(own, f.contacts))
	if fresh {
		r.options.Grants.Observe(job.UID, *memory.progress.DeepCopy())
	}
	if pause > 0 && r.options.OnPause != nil {
		r.options.OnPause(pause)
	}
	f.progress = memory.progress
	for _, feature := range r.options.Extensions {
		f.advice = append(f.advice, feature.Advise(job, own))
	}
	return f
}

// writeStatus stores a status that has changed. The job's resourceVersion makes
// it fail if the decision was based on an old one.
func (r *reconciler) writeStatus(ctx context.Context, job *v1.TrainingJob, status v1.TrainingJobStatus, memory *memory) error {
	if equality.Semantic.DeepEqual(job.Status, status) {
		return nil
	}
	written := job.DeepCopy()
	written.Status = *status.DeepCopy()
	if err := r.client.Status().Update(ctx, written); err != nil {
		return err
	}
	memory.written = written
	r.record(ctx, written, transitions(&job.Status, &written.Status)...)
	if r.options.OnStatus != nil {
		r.options.OnStatus(job, written)
	}
	return nil
}

// act carries out a decision whose status is stored. Giving room back comes first.
func (r *reconciler) act(ctx context.Context, job *v1.TrainingJob, d *decision, memory *memory) error {
	var envelope *protocol.Envelope
	if len(d.agents) > 0 {
		envelope = protocol.Sign(r.options.Key, d.generation)
	}
	r.links.Follow(r.leadership, client.ObjectKeyFromObject(job), envelope, d.agents)
	if d.resized {
		memory.resize = d.generation.Number
	}
	return errors.Join(
		r.dismiss(ctx, d.release, d.remove, memory),
		r.createObjects(ctx, job, d, memory),
		r.deleteExpired(ctx, job, d.deleteJob),
	)
}
