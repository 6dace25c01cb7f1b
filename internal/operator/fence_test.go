package operator

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
)

func TestAWriteIsNotSentIfTheLeaseLapsesWhileItConnects(t *testing.T) {
	for _, left := range []time.Duration{time.Hour, -time.Second} {
		var arrived atomic.Bool
		server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, request *http.Request) {
			_, err := io.ReadAll(request.Body)
			arrived.Store(err == nil)
		}))
		guard := &fence{}
		guard.until.Store(new(time.Now().Add(time.Hour)))
		slow := &http.Transport{DialContext: func(_ context.Context, network, address string) (net.Conn, error) {
			guard.until.Store(new(time.Now().Add(left)))
			return net.Dial(network, address)
		}}
		response, err := (&http.Client{Transport: fencedTransport{guard, slow}}).Post(server.URL, "application/json", strings.NewReader("{}"))
		if err == nil {
			_ = response.Body.Close()
		}
		server.Close()
		assert.Equal(t, left > 0, err == nil, "%v", err)
		assert.Equal(t, left > 0, arrived.Load())
	}
}

// resender is a transport that sends the second copy of a request's body, after a pause.
type resender struct{ pause func() }

func (r resender) RoundTrip(request *http.Request) (*http.Response, error) {
	r.pause()
	body, err := request.GetBody()
	if err == nil {
		_, err = io.ReadAll(body)
	}
	return nil, err
}

func TestAWriteCanBeSentAgainButOnlyUnderTheLease(t *testing.T) {
	for left, want := range map[time.Duration]error{time.Hour: nil, -time.Second: errNotLeader} {
		guard := &fence{}
		guard.until.Store(new(time.Now().Add(time.Hour)))
		request, err := http.NewRequest(http.MethodPost, "http://localhost", strings.NewReader("{}"))
		assert.NoError(t, err)
		_, err = fencedTransport{guard, resender{func() { guard.until.Store(new(time.Now().Add(left))) }}}.RoundTrip(request)
		assert.Equal(t, want, err)
	}
}

func TestOnlyItsHolderReleasesTheLease(t *testing.T) {
	for _, left := range []time.Duration{time.Hour, -time.Second} {
		guard := &fence{Interface: &resourcelock.LeaseLock{LockConfig: resourcelock.ResourceLockConfig{Identity: "own"}}}
		guard.until.Store(new(time.Now().Add(left)))
		var released bool
		err := guard.write(resourcelock.LeaderElectionRecord{}, func() error { released = true; return nil })
		assert.Equal(t, left > 0, released)
		assert.Equal(t, left > 0, err == nil)
		assert.False(t, guard.held())
	}
}
