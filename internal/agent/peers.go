package agent

import (
	"context"
	"errors"
	"sync"
	"syscall"
	"time"

	"github.com/ballast/ballast/internal/agent/client"
	"github.com/ballast/ballast/internal/agent/protocol"
)

const retryInterval = 100 * time.Millisecond

// question is something to wait for from each of some peers.
type question struct {
	peers []protocol.Member
	// stop and crashed are passed on as in protocol.Request.
	stop    int64
	crashed bool
	// settled tells whether a report is the awaited one.
	settled func(*protocol.Report) bool
	// unreachable, if set, is told of each failed call, and the peer is called
	// again. Otherwise a failed call ends the wait for that peer.
	unreachable func(protocol.Member)
}

// ask follows the peers' reports until each has settled. It returns them, and
// whether all did. Each call also passes on the newest generation, so one that
// reached any member reaches all.
func (a *agent) ask(ctx context.Context, q question) (reports []*protocol.Report, all bool) {
	var mu sync.Mutex
	var calls sync.WaitGroup
	all = true
	for _, peer := range q.peers {
		if peer.UID == a.UID {
			continue
		}
		calls.Go(func() {
			report := a.follow(ctx, peer, q)
			mu.Lock()
			defer mu.Unlock()
			if report == nil {
				all = false
			} else {
				reports = append(reports, report)
			}
		})
	}
	calls.Wait()
	return reports, all
}

func (a *agent) follow(ctx context.Context, peer protocol.Member, q question) *protocol.Report {
	request := protocol.Request{Stop: q.stop, Crashed: q.crashed}
	for failures := 0; ctx.Err() == nil; {
		a.mu.Lock()
		request.Envelope = a.envelope
		a.mu.Unlock()
		report, err := client.Call(ctx, peer, a.Config.Port, request)
		if err == nil {
			if q.settled(report) {
				return report
			}
			request.After, failures = report.Revision, 0
			continue
		}
		request.After = 0
		failures++
		// One failure may be a connection that had gone stale.
		gone := failures > 1 || errors.Is(err, syscall.ECONNREFUSED) || errors.Is(err, protocol.ErrOtherPod)
		if !gone || ctx.Err() != nil {
			continue
		}
		if q.unreachable == nil {
			return nil
		}
		q.unreachable(peer)
		select {
		case <-ctx.Done():
		case <-time.After(retryInterval):
		}
	}
	return nil
}
