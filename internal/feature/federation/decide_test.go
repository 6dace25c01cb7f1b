package federation

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"pgregory.net/rapid"

	"github.com/ballast/ballast/internal/dev/proptest"
	"github.com/ballast/ballast/internal/feature/federation/wire"
	v1 "github.com/ballast/ballast/pkg/apis/paddlepaddle/v1"
)

func TestMain(m *testing.M) { proptest.Run(m, 1000) }

var epoch = time.Unix(1e9, 0)

func newHalf(name string, role v1.FederationRole) *v1.TrainingJob {
	return &v1.TrainingJob{
		ObjectMeta: metav1.ObjectMeta{Name: name, Namespace: "default", UID: types.UID(name), CreationTimestamp: metav1.NewTime(epoch)},
		Spec:       v1.TrainingJobSpec{Federation: &v1.Federation{Role: role, Port: 9000}},
	}
}

// side is a half, with as much of an operator as pairing depends on.
type side struct {
	job     *v1.TrainingJob
	contact contact
	// started says that pods were created, and trained that they have succeeded.
	started, trained, deleted bool
}

func (s *side) setCondition(kind, reason string) {
	meta.SetStatusCondition(&s.job.Status.Conditions, metav1.Condition{Type: kind, Status: metav1.ConditionTrue, Reason: reason})
}

func (s *side) fail(reason string) {
	if !s.job.Status.Phase.Finished() {
		s.job.Status.Phase = v1.PhaseFailed
		s.setCondition(v1.ConditionFailed, reason)
	}
}

func (s *side) reconcile(now time.Time) {
	v := decide(s.job, s.contact, now)
	switch {
	case s.deleted:
		return
	case s.job.Status.Phase.Finished():
	case s.trained && v.holdSuccess == "":
		s.job.Status.Phase = v1.PhaseSucceeded
	case v.failReason != "":
		s.fail(v.failReason)
	default:
		v.status.Done = s.trained
		s.started = s.started || admitted(s.job) && v.holdStart == ""
	}
	s.job.Status.Federation = &v.status
}

func (s *side) ask(other *side, now time.Time) {
	if s.job.Status.Federation == nil {
		return
	}
	query := &wire.Query{Uid: string(s.job.UID), PartnerUid: string(s.job.Status.Federation.PartnerUID)}
	if job := choose([]v1.TrainingJob{*other.job}, query); job != nil && !other.deleted {
		s.contact = s.contact.after((&peer{TrainerAddress: "h:{port}"}).describe(job), nil, now)
	} else {
		s.contact = s.contact.after(nil, status.Error(codes.NotFound, ""), now)
	}
}

// TestHalvesEndAlike interleaves the steps of two operators with restarts, failed
// calls, crashes, and the deletion of a half as soon as it has ended.
func TestHalvesEndAlike(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		sides, now := [2]*side{{job: newHalf("a", v1.FederationLeader)}, {job: newHalf("b", v1.FederationFollower)}}, epoch
		mayCrash, crashed := rapid.Bool().Draw(t, "mayCrash"), false
		step := func(who, action int) {
			s, other := sides[who], sides[1-who]
			now = now.Add(time.Second / 4)
			switch action {
			case 0:
				s.setCondition(v1.ConditionAdmitted, "Admitted")
			case 1:
				s.trained = s.started && !s.job.Status.Phase.Finished() || s.trained
			case 2:
				s.ask(other, now)
			case 3:
				s.reconcile(now)
			case 4:
				s.contact = contact{}
			case 5:
				s.contact = s.contact.after(nil, status.Error(codes.Unavailable, "down"), now)
			case 6:
				s.deleted = s.job.Status.Phase.Finished()
			case 7:
				if mayCrash && s.started && !s.trained {
					crashed = true
					s.fail("Crashed")
				}
			}
			require.True(t, !s.started || admitted(other.job), "a half started alone")
			require.True(t, s.job.Status.Phase != v1.PhaseSucceeded || other.trained, "a half succeeded alone")
		}
		for _, n := range rapid.SliceOfN(rapid.SampledFrom([]int{2, 3, 0, 1, 2, 3, 2, 3, 4, 5, 6, 7}), 100, 300).Draw(t, "actions") {
			step(rapid.IntRange(0, 1).Draw(t, "who"), n)
		}
		for i := range 200 {
			step(i%2, i/2%4)
		}

		for _, s := range sides {
			switch {
			case !crashed:
				require.Equal(t, v1.PhaseSucceeded, s.job.Status.Phase)
			case s.started:
				require.Equal(t, v1.PhaseFailed, s.job.Status.Phase)
			}
		}
	})
}
