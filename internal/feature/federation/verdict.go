package federation

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	v1 "github.com/ballast/ballast/pkg/apis/paddlepaddle/v1"
)

const (
	defaultPairingTimeout, defaultPeerTimeout = 3600, 300
	// deletionDelay is how long a half must be missing to count as deleted, since
	// one of the peer's replicas may be behind the others.
	deletionDelay = 3 * time.Second
)

// verdict is what follows for a half from what it knows of the other.
type verdict struct {
	status                  v1.FederationStatus
	holdStart, holdSuccess  string
	failReason, failMessage string
}

func (v *verdict) fail(reason, format string, args ...any) {
	v.failReason, v.failMessage = reason, fmt.Sprintf(format, args...)
}

func final(state v1.HalfState) bool {
	return slices.Contains([]v1.HalfState{v1.HalfSucceeded, v1.HalfFailed, v1.HalfDeleted, v1.HalfLost}, state)
}

// settled reports whether a job has ended, and no other half waits to learn how.
func settled(phase v1.Phase, status *v1.FederationStatus) bool {
	return phase.Finished() && (status.PartnerUID == "" || final(status.PartnerState))
}

// judge is pure. All that it must remember goes into the verdict's status, which
// the controller stores before it acts.
func judge(job *v1.TrainingJob, c contact, now time.Time) verdict {
	spec := job.Spec.Federation
	v := verdict{holdSuccess: fmt.Sprintf("The trainers have succeeded; the job waits for the half that peer %s runs.", spec.Peer)}
	if job.Status.Federation != nil {
		v.status = *job.Status.Federation.DeepCopy()
	}
	if settled(job.Status.Phase, &v.status) {
		return v
	}
	if c.asked() {
		v.status.Problem = c.problem
	}
	if v.status.PairedTime == nil && !job.Status.Phase.Finished() {
		v.pair(job, c, now)
	} else {
		v.follow(spec, c)
	}
	return v
}

// pair takes a half to its start. Its choice of partner stays open until the
// partner has chosen it too, and both have room.
func (v *verdict) pair(job *v1.TrainingJob, c contact, now time.Time) {
	spec, half, status := job.Spec.Federation, c.half, &v.status
	if half != nil {
		status.PartnerUID, status.PartnerState = types.UID(half.Uid), v1.HalfState(half.State)
	} else if c.missing.length() >= deletionDelay {
		status.PartnerUID, status.PartnerState = "", ""
	}
	switch {
	case status.Problem != "":
		v.holdStart = fmt.Sprintf("The operator of peer %s is out of reach: %s.", spec.Peer, status.Problem)
	case half == nil:
		v.holdStart = fmt.Sprintf("The job waits for peer %s to submit its half of %s.", spec.Peer, pairName(job))
	case half.Role == string(spec.Role):
		v.fail("HalvesDiffer", "Both this half and that of peer %s have the role %s.", spec.Peer, spec.Role)
	case len(half.Addresses) != int(trainers(job)):
		v.fail("HalvesDiffer", "The halves differ in their number of trainers: this one has %d, and that of peer %s has %d.", trainers(job), spec.Peer, len(half.Addresses))
	case status.PartnerState == v1.HalfFailed:
		v.partnerFailed(spec, c)
	case status.PartnerState == v1.HalfWaiting:
		v.holdStart = partnerWaits(spec)
	case half.PartnerUid != string(job.UID) || !admitted(job):
		v.holdStart = fmt.Sprintf("The job is being paired with the half that peer %s runs.", spec.Peer)
	default:
		status.PairedTime, status.PartnerAddresses = new(metav1.NewTime(now)), half.Addresses
	}

	since := job.CreationTimestamp.Time
	if suspended := meta.FindStatusCondition(job.Status.Conditions, v1.ConditionSuspended); suspended != nil {
		if since = suspended.LastTransitionTime.Time; suspended.Status == metav1.ConditionTrue {
			return
		}
	}
	// An operator that has just started asks the peer before it gives up.
	// A stored time is cut to whole seconds, and the wait may not end early.
	if limit := cmp.Or(spec.PairingTimeoutSeconds, defaultPairingTimeout); v.holdStart != "" && c.asked() && !job.Spec.Suspend && now.Sub(since) > seconds(limit)+time.Second {
		why := v.holdStart
		if !admitted(job) && status.PartnerState == v1.HalfReady {
			why = job.Status.Reason
		}
		v.fail("PairingTimeout", "The job was not paired within its pairingTimeoutSeconds of %d. %s", limit, why)
	}
}

// follow ties the end of a half to that of its partner.
func (v *verdict) follow(spec *v1.Federation, c contact) {
	status, limit := &v.status, cmp.Or(spec.PeerTimeoutSeconds, defaultPeerTimeout)
	partnerWasDone := status.PartnerState == v1.HalfDone
	seen := c.half != nil && c.half.Uid == string(status.PartnerUID)
	switch {
	case final(status.PartnerState):
	case c.missing.length() >= deletionDelay:
		status.PartnerState = v1.HalfDeleted
	case c.silent.length() >= seconds(limit):
		status.PartnerState = v1.HalfLost
	case seen && (!partnerWasDone || final(v1.HalfState(c.half.State))):
		status.PartnerState = v1.HalfState(c.half.State)
	case c.half != nil && !seen && status.PairedTime == nil:
		status.PartnerState = v1.HalfDeleted
	}

	// A half succeeds once its partner has stored that both are done. The partner
	// then succeeds too, even if it never hears from this half again.
	vanished := status.PartnerState == v1.HalfDeleted || status.PartnerState == v1.HalfLost
	switch state := status.PartnerState; {
	case status.Done && (state == v1.HalfSucceeded || state == v1.HalfDone && seen && c.half.KnowsDone || partnerWasDone && vanished):
		v.holdSuccess = ""
	case state == v1.HalfFailed:
		v.partnerFailed(spec, c)
	case state == v1.HalfDeleted:
		v.fail("PartnerDeleted", "Peer %s has deleted its half of the job.", spec.Peer)
	case state == v1.HalfLost:
		v.fail("PeerLost", "The operator of peer %s was out of reach for the job's peerTimeoutSeconds of %d: %s.", spec.Peer, limit, status.Problem)
	case state == v1.HalfWaiting:
		v.holdStart = partnerWaits(spec)
	}
}

func (v *verdict) partnerFailed(spec *v1.Federation, c contact) {
	v.fail("PartnerFailed", "The half that peer %s runs has failed (%s).", spec.Peer, cmp.Or(c.half.GetReason(), "no reason given"))
}

func partnerWaits(spec *v1.Federation) string {
	return fmt.Sprintf("The half that peer %s runs waits for room, or is suspended.", spec.Peer)
}

func seconds(n int32) time.Duration { return time.Duration(n) * time.Second }
