package operator

import (
	"context"
	"errors"
	"io"
	"net/http"
	"sync/atomic"
	"time"

	"k8s.io/client-go/tools/leaderelection/resourcelock"
)

var errNotLeader = errors.New("this replica does not hold the Lease")

// fence is a Lease lock that knows until when the Lease is surely held. Leader
// election alone is not enough: a process that was frozen past that time still
// believes that it leads, until its next renewal fails.
type fence struct {
	resourcelock.Interface
	// validity is how long the Lease is surely held after a renewal was begun.
	validity time.Duration
	// until is nil before the Lease is taken, and after it is given up.
	until atomic.Pointer[time.Time]
}

func (f *fence) Create(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return f.write(record, func() error { return f.Interface.Create(ctx, record) })
}

func (f *fence) Update(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return f.write(record, func() error { return f.Interface.Update(ctx, record) })
}

// write stores a record that takes, renews or gives up the Lease, and moves the fence to match.
func (f *fence) write(record resourcelock.LeaderElectionRecord, store func() error) error {
	if record.HolderIdentity != f.Identity() {
		// client-go gives up the Lease without a look at who holds it by now.
		wasHeld := f.held()
		f.until.Store(nil)
		if !wasHeld {
			return errNotLeader
		}
		return store()
	}
	until := time.Now().Add(f.validity)
	if err := store(); err != nil {
		return err
	}
	f.until.Store(&until)
	return nil
}

func (f *fence) held() bool {
	until := f.until.Load()
	return until != nil && time.Now().Before(*until)
}

// fencedTransport lets reads pass, and writes only while the Lease is held.
type fencedTransport struct {
	fence *fence
	next  http.RoundTripper
}

func (t fencedTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Method == http.MethodGet {
		return t.next.RoundTrip(request)
	}
	if !t.fence.held() {
		if request.Body != nil {
			_ = request.Body.Close() // A RoundTripper must, even when it fails.
		}
		return nil, errNotLeader
	}
	fenced := *request
	if request.Body != nil && request.Body != http.NoBody {
		fenced.Body = fencedBody{t.fence, request.Body}
		if request.GetBody != nil {
			// The transport sends a second copy if an API server that shuts down refuses the first.
			fenced.GetBody = func() (io.ReadCloser, error) {
				again, err := request.GetBody()
				return fencedBody{t.fence, again}, err
			}
		}
	}
	return t.next.RoundTrip(&fenced)
}

// fencedBody checks the fence again as the bytes go out, since a process can also
// be frozen while a request waits for its connection.
type fencedBody struct {
	fence *fence
	io.ReadCloser
}

func (b fencedBody) Read(into []byte) (int, error) {
	if !b.fence.held() {
		return 0, errNotLeader
	}
	return b.ReadCloser.Read(into)
}
