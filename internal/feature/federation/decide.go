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

// The defaults of a job's spec.federation, in seconds.
const (
	defaultPairingTimeout = 3600
	defaultPeerTimeout    = 300
)

// deletionDelay is how long a half must be missing to count as deleted, since one of
// the peer's replicas may be behind the others.
const deletionDelay = 3 * time.Second

// decision is what follows for a half from what it knows of its partner. The fields
// after status mean what they do in an extension.Advice.
type decision struct {
	status      v1.FederationStatus
	holdStart   string
	holdSuccess string
	failReason  string
	failMessage string
}

// decide is pure. All that it must remember goes into the decision's status, which
// the controller stores before it acts.
func decide(job *v1.TrainingJob, contact contact, now time.Time) decision {
	spec := job.Spec.Federation
	d := decision{holdSuccess: fmt.Sprintf("The trainers have succeeded; the job waits for the half that peer %s runs.", spec.Peer)}
	if job.Status.Federation != nil {
		d.status = *job.Status.Federation.DeepCopy()
	}
	if bothEnded(job.Status.Phase, &d.status) {
		return d
	}
	if contact.asked() {
		d.status.Problem = contact.problem
	}
	if d.status.PairedTime == nil && !job.Status.Phase.Finished() {
		d.pair(job, contact, now)
		d.enforcePairingTimeout(job, contact, now)
	} else {
		d.followPartner(spec, contact)
	}
	return d
}

// isFinal reports whether a partner's state can no longer change.
func isFinal(state v1.HalfState) bool {
	return slices.Contains([]v1.HalfState{v1.HalfSucceeded, v1.HalfFailed, v1.HalfDeleted, v1.HalfLost}, state)
}

// bothEnded reports whether a job has ended, and no partner waits to learn how.
func bothEnded(phase v1.Phase, status *v1.FederationStatus) bool {
	return phase.Finished() && (status.PartnerUID == "" || isFinal(status.PartnerState))
}

// pair holds a half's start until it is paired. Its choice of partner stays open
// until the partner has chosen it too, and both have room.
func (d *decision) pair(job *v1.TrainingJob, contact contact, now time.Time) {
	spec := job.Spec.Federation
	status := &d.status
	partner := contact.half
	if partner != nil {
		status.PartnerUID = types.UID(partner.Uid)
		status.PartnerState = v1.HalfState(partner.State)
	} else if contact.missing.length() >= deletionDelay {
		status.PartnerUID = ""
		status.PartnerState = ""
	}

	switch {
	case status.Problem != "":
		d.holdStart = fmt.Sprintf("The operator of peer %s is out of reach: %s.", spec.Peer, status.Problem)
	case partner == nil:
		d.holdStart = fmt.Sprintf("The job waits for peer %s to submit its half of %s.", spec.Peer, pairName(job))
	case partner.Role == string(spec.Role):
		d.fail("HalvesDiffer", "Both this half and that of peer %s have the role %s.", spec.Peer, spec.Role)
	case len(partner.Addresses) != int(trainerCount(job)):
		d.fail("HalvesDiffer", "The halves differ in their number of trainers: this one has %d, and that of peer %s has %d.",
			trainerCount(job), spec.Peer, len(partner.Addresses))
	case status.PartnerState == v1.HalfFailed:
		d.failWithPartner(spec, contact)
	case status.PartnerState == v1.HalfWaiting:
		d.waitForPartnersRoom(spec)
	case partner.PartnerUid != string(job.UID) || !admitted(job):
		d.holdStart = fmt.Sprintf("The job is being paired with the half that peer %s runs.", spec.Peer)
	default:
		status.PairedTime = new(metav1.NewTime(now))
		status.PartnerAddresses = partner.Addresses
	}
}

// enforcePairingTimeout fails a half whose start has been held for too long since it
// was created or last resumed.
func (d *decision) enforcePairingTimeout(job *v1.TrainingJob, contact contact, now time.Time) {
	suspended := job.Spec.Suspend || meta.IsStatusConditionTrue(job.Status.Conditions, v1.ConditionSuspended)
	// An operator that has just started asks the peer before it gives up.
	if d.holdStart == "" || suspended || !contact.asked() {
		return
	}
	since := job.CreationTimestamp.Time
	if resumed := meta.FindStatusCondition(job.Status.Conditions, v1.ConditionSuspended); resumed != nil {
		since = resumed.LastTransitionTime.Time
	}
	timeout := cmp.Or(job.Spec.Federation.PairingTimeoutSeconds, defaultPairingTimeout)
	// A stored time is cut to whole seconds, so one more keeps the wait from ending early.
	if now.Sub(since) <= seconds(timeout)+time.Second {
		return
	}
	why := d.holdStart
	if !admitted(job) && d.status.PartnerState == v1.HalfReady {
		// It is this half that lacks room, and its status says why.
		why = job.Status.Reason
	}
	d.fail("PairingTimeout", "The job was not paired within its pairingTimeoutSeconds of %d. %s", timeout, why)
}

// followPartner ties the end of a half to that of its partner.
func (d *decision) followPartner(spec *v1.Federation, contact contact) {
	status := &d.status
	peerTimeout := cmp.Or(spec.PeerTimeoutSeconds, defaultPeerTimeout)
	partnerWasDone := status.PartnerState == v1.HalfDone
	status.PartnerState = partnerState(status, contact, seconds(peerTimeout))
	state := status.PartnerState

	// A half succeeds once its partner has stored that both are done. The partner
	// then succeeds too, even if it never hears from this half again.
	partnerKnowsBothDone := state == v1.HalfDone && contact.shows(status.PartnerUID) && contact.half.KnowsDone
	vanishedWhenDone := partnerWasDone && (state == v1.HalfDeleted || state == v1.HalfLost)
	switch {
	case status.Done && (state == v1.HalfSucceeded || partnerKnowsBothDone || vanishedWhenDone):
		d.holdSuccess = ""
	case state == v1.HalfFailed:
		d.failWithPartner(spec, contact)
	case state == v1.HalfDeleted:
		d.fail("PartnerDeleted", "Peer %s has deleted its half of the job.", spec.Peer)
	case state == v1.HalfLost:
		d.fail("PeerLost", "The operator of peer %s was out of reach for the job's peerTimeoutSeconds of %d: %s.",
			spec.Peer, peerTimeout, status.Problem)
	case state == v1.HalfWaiting:
		d.waitForPartnersRoom(spec)
	}
}

// partnerState returns the chosen partner's state, from the stored one and the latest calls.
func partnerState(status *v1.FederationStatus, contact contact, peerTimeout time.Duration) v1.HalfState {
	stored := status.PartnerState
	switch {
	case isFinal(stored):
		return stored
	case contact.missing.length() >= deletionDelay:
		return v1.HalfDeleted
	case contact.silent.length() >= peerTimeout:
		return v1.HalfLost
	case contact.shows(status.PartnerUID):
		reported := v1.HalfState(contact.half.State)
		if stored == v1.HalfDone && !isFinal(reported) {
			// A replica of the peer that is behind cannot take Done back.
			return stored
		}
		return reported
	case contact.half != nil && status.PairedTime == nil:
		// This half ended before it was paired, and another job has taken its partner's name.
		return v1.HalfDeleted
	}
	return stored
}

func (d *decision) fail(reason, format string, args ...any) {
	d.failReason = reason
	d.failMessage = fmt.Sprintf(format, args...)
}

func (d *decision) failWithPartner(spec *v1.Federation, contact contact) {
	reason := cmp.Or(contact.half.GetReason(), "no reason given")
	d.fail("PartnerFailed", "The half that peer %s runs has failed (%s).", spec.Peer, reason)
}

func (d *decision) waitForPartnersRoom(spec *v1.Federation) {
	d.holdStart = fmt.Sprintf("The half that peer %s runs waits for room, or is suspended.", spec.Peer)
}

func seconds(n int32) time.Duration { return time.Duration(n) * time.Second }
