// Package link is the operator's side of the agents. It keeps one call open to
// each, outside the reconcile workers, so that a slow pod delays nothing else.
package link

import (
	"bytes"
	"context"
	"errors"
	"net"
	"os"
	"sync"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/types"

	"github.com/ballast/ballast/internal/agent/client"
	"github.com/ballast/ballast/internal/agent/protocol"
)

const (
	// These limit the calls to an agent that always answers at once.
	callsPerSecond = 5
	callBurst      = 20
	// The wait after a failed call starts short, for an agent that is about to listen,
	// and grows by half with each further failure.
	minRetryDelay = 20 * time.Millisecond
	maxRetryDelay = 5 * time.Second
	// maxProblem is how many characters of an error reach a job's status.
	maxProblem = 120
)

// Links follows the agents of all jobs.
type Links struct {
	changed func(job types.NamespacedName)

	mu   sync.Mutex
	jobs map[types.NamespacedName]map[protocol.Endpoint]*link
}

// link is the calls to one agent, which a goroutine makes until stop is called.
type link struct {
	stop context.CancelFunc

	mu       sync.Mutex
	envelope *protocol.Envelope
	// interrupt ends the call under way, so that a new envelope goes out at once.
	interrupt context.CancelFunc
	contact   protocol.Contact
}

// New returns Links that call changed when an agent's state, or whether it
// answers, has changed. Progress alone is no change.
func New(changed func(job types.NamespacedName)) *Links {
	return &Links{changed: changed, jobs: map[types.NamespacedName]map[protocol.Endpoint]*link{}}
}

// Follow delivers an envelope to exactly these agents of a job, and goes on
// reading their reports until ctx ends. With no endpoints it forgets the job.
func (l *Links) Follow(ctx context.Context, job types.NamespacedName, envelope *protocol.Envelope, endpoints []protocol.Endpoint) {
	l.mu.Lock()
	defer l.mu.Unlock()
	previous := l.jobs[job]
	current := make(map[protocol.Endpoint]*link, len(endpoints))
	for _, endpoint := range endpoints {
		if existing, ok := previous[endpoint]; ok {
			existing.send(envelope)
			current[endpoint] = existing
		} else {
			current[endpoint] = startLink(ctx, endpoint, envelope, func() { l.changed(job) })
		}
	}
	for endpoint, unwanted := range previous {
		if current[endpoint] == nil {
			unwanted.stop()
		}
	}
	if len(current) == 0 {
		delete(l.jobs, job)
	} else {
		l.jobs[job] = current
	}
}

// Contacts returns what is known of a job's agents, by pod.
func (l *Links) Contacts(job types.NamespacedName) map[types.UID]protocol.Contact {
	l.mu.Lock()
	defer l.mu.Unlock()
	contacts := make(map[types.UID]protocol.Contact, len(l.jobs[job]))
	for endpoint, link := range l.jobs[job] {
		link.mu.Lock()
		contacts[endpoint.UID] = link.contact
		link.mu.Unlock()
	}
	return contacts
}

func startLink(ctx context.Context, endpoint protocol.Endpoint, envelope *protocol.Envelope, changed func()) *link {
	ctx, stop := context.WithCancel(ctx)
	l := &link{stop: stop, envelope: envelope, interrupt: func() {}}
	go l.run(ctx, endpoint, changed)
	return l
}

// send makes an envelope the one to deliver.
func (l *link) send(envelope *protocol.Envelope) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !bytes.Equal(l.envelope.Signature, envelope.Signature) {
		l.envelope = envelope
		l.interrupt()
	}
}

// run calls the agent again and again. The agent holds each answer until its report
// changes, or for protocol.HoldTime.
func (l *link) run(ctx context.Context, endpoint protocol.Endpoint, changed func()) {
	pod := protocol.Member{UID: string(endpoint.UID), IP: endpoint.IP}
	limiter := rate.NewLimiter(callsPerSecond, callBurst)
	retryDelay := minRetryDelay
	// revision is that of the latest report, or 0 to be answered at once.
	var revision int64
	for limiter.Wait(ctx) == nil {
		callCtx, interrupt := context.WithCancel(ctx)
		l.mu.Lock()
		request := protocol.Request{Envelope: l.envelope, After: revision}
		l.interrupt = interrupt
		l.mu.Unlock()

		report, err := client.Call(callCtx, pod, endpoint.Port, request)
		// A call that was interrupted says nothing about the agent.
		if callCtx.Err() == nil {
			if news := l.record(report, err); news {
				changed()
			}
		}
		if err == nil {
			revision = report.Revision
			retryDelay = minRetryDelay
		} else {
			revision = 0
			select {
			case <-callCtx.Done():
			case <-time.After(retryDelay):
				retryDelay = min(retryDelay*3/2, maxRetryDelay)
			}
		}
		interrupt()
	}
}

// record notes the outcome of a call, and returns whether it is news.
func (l *link) record(report *protocol.Report, err error) (news bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	before := l.contact
	now := time.Now()
	if err != nil {
		if before.Problem != "" {
			return false
		}
		l.contact.Problem = describe(err)
		l.contact.Since = now
		return true
	}
	l.contact = protocol.Contact{Report: report, Received: now, Since: before.Since}
	if !before.Answers() {
		l.contact.Since = now
		return true
	}
	return report.Revision != before.Report.Revision
}

// describe words an error for a job's status, in bounded length.
func describe(err error) string {
	if call, ok := errors.AsType[*os.SyscallError](err); ok {
		return call.Err.Error()
	}
	if network, ok := errors.AsType[net.Error](err); ok && network.Timeout() {
		return "timed out"
	}
	text := []rune(protocol.Tail(err.Error()))
	return string(text[:min(len(text), maxProblem)])
}
