package federation

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"k8s.io/apimachinery/pkg/types"

	"github.com/ballast/ballast/internal/feature/federation/wire"
)

// maxProblemLength bounds what a peer can put into a job's status through an error.
const maxProblemLength = 300

// contact is what the latest calls to a peer have shown of a job's partner. It is
// kept only in memory: a new leader starts its timeouts afresh, so this operator's
// downtime is not held against the peer.
type contact struct {
	// half is the latest answer, or nil if there was none or the half is missing.
	half *wire.Half
	// missing is for how long the peer has said that it has no such half.
	missing streak
	// silent is for how long calls have failed, and problem says why.
	silent  streak
	problem string
	// announced is the decision that the controller was last woken for.
	announced decision
}

// streak spans consecutive calls with the same result. The zero value has none.
type streak struct{ first, last time.Time }

func (s streak) extendedTo(now time.Time) streak {
	return streak{first: cmp.Or(s.first, now), last: now}
}

func (s streak) length() time.Duration { return s.last.Sub(s.first) }

func (s streak) begun() bool { return !s.first.IsZero() }

// after returns the contact that follows from a call's answer or error.
func (c contact) after(half *wire.Half, err error, now time.Time) contact {
	if err == nil {
		err = checkHalf(half)
	}
	if err == nil {
		return contact{half: half, announced: c.announced}
	}
	if status.Code(err) == codes.NotFound {
		return contact{missing: c.missing.extendedTo(now), announced: c.announced}
	}
	c.silent = c.silent.extendedTo(now)
	c.missing = streak{}
	c.problem = problemToShow(c.problem, err)
	return c
}

// problemToShow picks the words in which a streak of failed calls is described; no
// decision depends on which they are. gRPC's wording differs from try to try, and
// each change costs a status write, so the first stays. But a refused handshake
// often shows first as a closed connection, and a word on the certificate helps more.
func problemToShow(shown string, err error) string {
	message := status.Convert(err).Message()
	saysMore := strings.Contains(message, "certificate") && !strings.Contains(shown, "certificate")
	if shown != "" && !saysMore {
		return shown
	}
	oneLine := strings.Join(strings.Fields(strings.ToValidUTF8(message, "?")), " ")
	return fmt.Sprintf("%.*s", maxProblemLength, cmp.Or(oneLine, status.Code(err).String()))
}

// asked reports whether any call has been made since this operator came to lead.
func (c contact) asked() bool { return c.half != nil || c.missing.begun() || c.silent.begun() }

// shows reports whether the latest answer describes the job with a UID.
func (c contact) shows(job types.UID) bool { return c.half != nil && c.half.Uid == string(job) }
