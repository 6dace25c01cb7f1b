// Package federation pairs a job with its other half, which the operator of
// another organisation runs. The operators only read from each other, over gRPC
// with mutual TLS: each describes its halves as they are stored, and draws its own
// conclusions from the other's.
//
// A peer is such an organisation, a half is the job on either side, and a half's
// partner is the other half.
package federation

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net"
	"strconv"
	"time"

	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/certwatcher"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/ballast/ballast/internal/job/extension"
	"github.com/ballast/ballast/internal/job/podspec"
	v1 "github.com/ballast/ballast/pkg/apis/paddlepaddle/v1"
)

// pairIndex is an index of the cache. It finds jobs by PEER, and by PEER/NAME.
const pairIndex = "federation"

// federation is the controller's extension.
type federation struct {
	// pollers has one for each peer, by name.
	pollers map[string]*poller
	wake    func(types.NamespacedName)
}

// Setup adds a server at an address, and a poller for each peer, to a manager.
// Without a config it adds nothing, and the extension fails every federated job.
func Setup(ctx context.Context, mgr manager.Manager, config *Config, address string) (extension.Extension, error) {
	f := &federation{pollers: map[string]*poller{}}
	if config == nil {
		return f, nil
	}
	watcher, err := certwatcher.New(config.certificate, config.key)
	if err != nil {
		return nil, fmt.Errorf("certificate and key: %w", err)
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, err
	}
	for name, peer := range config.peers {
		f.pollers[name] = &poller{
			peer: peer,
			own:  watcher.GetCertificate,
			jobs: mgr.GetCache(),
			wake: func(job types.NamespacedName) { f.wake(job) },
			// Half of what the peer's server allows, so that no call is refused.
			limit:    rate.NewLimiter(callsPerSecond/2, concurrentCalls),
			contacts: map[types.UID]contact{},
		}
		if err := mgr.Add(f.pollers[name]); err != nil {
			return nil, err
		}
	}
	return f, errors.Join(
		mgr.Add(watcher),
		mgr.Add(newServer(config, watcher.GetCertificate, mgr.GetCache(), listener, mgr.GetLogger().WithName("federation"))),
		mgr.GetFieldIndexer().IndexField(ctx, &v1.TrainingJob{}, pairIndex, f.index))
}

// index returns the keys of a job in pairIndex. A job that cannot be paired has none, so no peer sees it.
func (f *federation) index(object client.Object) []string {
	job := object.(*v1.TrainingJob)
	if job.Spec.Federation == nil || job.Spec.ManagedElsewhere() {
		return nil
	}
	if reason, _ := f.refusal(job); reason != "" {
		return nil
	}
	return []string{job.Spec.Federation.Peer, job.Spec.Federation.Peer + "/" + pairName(job)}
}

// refusal returns why a federated job cannot be paired at all, if it cannot.
func (f *federation) refusal(job *v1.TrainingJob) (reason, message string) {
	spec := job.Spec.Federation
	count := trainerCount(job)
	poller := f.pollers[spec.Peer]
	switch {
	case len(f.pollers) == 0:
		return "FederationOff", "The job is federated, but the operator runs without -federation-peers."
	case poller == nil || !poller.peer.Allows(job.Namespace):
		return "UnknownPeer", fmt.Sprintf("The admin has given namespace %s no peer named %s.", job.Namespace, spec.Peer)
	case count > maxTrainers:
		return v1.ReasonInvalidSpec,
			fmt.Sprintf("The job is invalid: it has %d trainers, and a federated job can have %d.", count, maxTrainers)
	case spec.Port+count-1 > math.MaxUint16:
		return v1.ReasonInvalidSpec,
			fmt.Sprintf("The job is invalid: spec.federation.port: %d leaves no port for each of %d trainers.", spec.Port, count)
	}
	return "", ""
}

// OnChange implements extension.Extension.
func (f *federation) OnChange(wake func(types.NamespacedName)) { f.wake = wake }

// Advise holds a half's start until it is paired, and its success until its partner is done too.
func (f *federation) Advise(job *v1.TrainingJob, _ []*corev1.Pod) extension.Advice {
	spec := job.Spec.Federation
	if spec == nil {
		return extension.Advice{}
	}
	if reason, message := f.refusal(job); reason != "" {
		return extension.Advice{FailReason: reason, FailMessage: message, HoldSuccess: message}
	}
	d := decide(job, f.pollers[spec.Peer].contact(job.UID), time.Now())
	return extension.Advice{
		HoldStart:    d.holdStart,
		HoldSuccess:  d.holdSuccess,
		HoldDeletion: !bothEnded(job.Status.Phase, &d.status),
		FailReason:   d.failReason,
		FailMessage:  d.failMessage,
		ShapePod:     func(pod *corev1.Pod) { addPartnerEnv(pod, spec, d.status.PartnerAddresses) },
		ShapeStatus: func(status *v1.TrainingJobStatus, decided extension.Decided) {
			status.Federation = d.status.DeepCopy()
			// Done is never taken back, since the partner may already rely on it.
			status.Federation.Done = d.status.Done || decided.SuccessHeld
		},
	}
}

// addPartnerEnv tells a trainer of its partner. Addresses belong to an index, not to
// a pod, so they hold for a trainer's replacement too.
func addPartnerEnv(pod *corev1.Pod, spec *v1.Federation, partners []string) {
	variables := []corev1.EnvVar{{Name: "BALLAST_FEDERATION_ROLE", Value: string(spec.Role)}}
	slot, _, _ := podspec.Identify(pod)
	if slot.Role == v1.RoleTrainer && int(slot.Index) < len(partners) {
		variables = append(variables,
			corev1.EnvVar{Name: "BALLAST_FEDERATION_INDEX", Value: strconv.Itoa(int(slot.Index))},
			corev1.EnvVar{Name: "BALLAST_FEDERATION_PORT", Value: strconv.Itoa(int(spec.Port + slot.Index))},
			corev1.EnvVar{Name: "BALLAST_FEDERATION_PARTNER", Value: partners[slot.Index]})
	}
	extension.AddEnv(pod, variables...)
}
