package federation

import (
	"testing"

	"github.com/stretchr/testify/assert"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/ballast/ballast/internal/feature/federation/wire"
	"github.com/ballast/ballast/internal/job/extension"
	v1 "github.com/ballast/ballast/pkg/apis/paddlepaddle/v1"
)

func TestAHalfIsDoneWhenTheControllerSaysThatItsSuccessIsHeld(t *testing.T) {
	shop := &poller{peer: &peer{TrainerAddress: "h:{port}"}, contacts: map[types.UID]contact{}}
	f := &federation{pollers: map[string]*poller{"shop": shop}}
	job := newHalf("a", v1.FederationLeader)
	job.Spec.Federation.Peer = "shop"
	job.Status.Federation = &v1.FederationStatus{PartnerUID: "b", PartnerState: v1.HalfReady, PairedTime: new(metav1.NewTime(epoch))}
	reconcile := func(decided extension.Decided) (holdsSuccess bool) {
		advice := f.Advise(job, nil)
		advice.ShapeStatus(&job.Status, decided)
		return advice.HoldSuccess != ""
	}

	job.Status.Reason = f.Advise(job, nil).HoldSuccess
	assert.True(t, reconcile(extension.Decided{}))
	assert.False(t, job.Status.Federation.Done, "the sentence in the status decides nothing")

	job.Status.Reason = "Any other sentence."
	assert.True(t, reconcile(extension.Decided{SuccessHeld: true}))
	assert.EqualValues(t, v1.HalfDone, shop.peer.describe(job).State)

	assert.True(t, reconcile(extension.Decided{}))
	assert.True(t, job.Status.Federation.Done, "it is never taken back")

	shop.contacts[job.UID] = contact{half: &wire.Half{Uid: "b", State: string(v1.HalfDone)}}
	assert.True(t, reconcile(extension.Decided{SuccessHeld: true}), "the partner has yet to store that both are done")
	shop.contacts[job.UID].half.KnowsDone = true
	assert.False(t, reconcile(extension.Decided{SuccessHeld: true}))
}
