package federation

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/ballast/ballast/internal/feature/federation/wire"
)

// contact is what the latest calls have shown of a job's other half.
type contact struct {
	// half is the latest that was seen, or nil.
	half *wire.Half
	// missing is for how long the peer has said that it has no such half.
	missing stretch
	// silent is for how long calls have failed, and problem why. Only this
	// operator's own tries count, so its downtime is not held against the peer.
	silent  stretch
	problem string
	// verdict is what the controller was last woken for.
	verdict verdict
}

// stretch spans a run of calls with the same result.
type stretch struct{ first, last time.Time }

func (s stretch) until(now time.Time) stretch { return stretch{cmp.Or(s.first, now), now} }

func (s stretch) length() time.Duration { return s.last.Sub(s.first) }

// after returns the contact that follows from a call.
func (c contact) after(half *wire.Half, err error, now time.Time) contact {
	if err == nil {
		err = checkHalf(half)
	}
	switch {
	case err == nil:
		return contact{half: half, verdict: c.verdict}
	case status.Code(err) == codes.NotFound:
		return contact{missing: c.missing.until(now), verdict: c.verdict}
	}
	c.silent, c.missing = c.silent.until(now), stretch{}
	// The wording differs from try to try, and each change costs a status write.
	// A refused handshake often shows first as a closed connection.
	const telling = "certificate"
	if text := status.Convert(err).Message(); c.problem == "" || strings.Contains(text, telling) && !strings.Contains(c.problem, telling) {
		c.problem = fmt.Sprintf("%.300s", cmp.Or(strings.Join(strings.Fields(strings.ToValidUTF8(text, "?")), " "), status.Code(err).String()))
	}
	return c
}

// asked reports whether any call has been made since this operator came to lead.
func (c contact) asked() bool { return c.half != nil || !c.missing.first.IsZero() || c.problem != "" }
