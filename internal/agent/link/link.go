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

// Links follows the agents of all jobs.
type Links struct {
	changed func(job types.NamespacedName)

	mu   sync.Mutex
	jobs map[types.NamespacedName]map[protocol.Endpoint]*link
}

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
	old, kept := l.jobs[job], make(map[protocol.Endpoint]*link, len(endpoints))
	for _, endpoint := range endpoints {
		one, ok := old[endpoint]
		if ok {
			one.send(envelope)
			delete(old, endpoint)
		} else {
			linkCtx, stop := context.WithCancel(ctx)
			one = &link{stop: stop, envelope: envelope, interrupt: func() {}}
			go one.run(linkCtx, endpoint, func() { l.changed(job) })
		}
		kept[endpoint] = one
	}
	for _, one := range old {
		one.stop()
	}
	if l.jobs[job] = kept; len(kept) == 0 {
		delete(l.jobs, job)
	}
}

// Contacts returns what is known of a job's agents, by pod.
func (l *Links) Contacts(job types.NamespacedName) map[types.UID]protocol.Contact {
	l.mu.Lock()
	defer l.mu.Unlock()
	contacts := make(map[types.UID]protocol.Contact, len(l.jobs[job]))
	for endpoint, one := range l.jobs[job] {
		one.mu.Lock()
		contacts[endpoint.UID] = one.contact
		one.mu.Unlock()
	}
	return contacts
}

func (k *link) send(envelope *protocol.Envelope) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if !bytes.Equal(k.envelope.Signature, envelope.Signature) {
		k.envelope = envelope
		k.interrupt()
	}
}

func (k *link) run(ctx context.Context, endpoint protocol.Endpoint, changed func()) {
	// An agent that answers at once, for ever, gets no more than this.
	limit := rate.NewLimiter(5, 20)
	const firstRetry, lastRetry = 20 * time.Millisecond, 5 * time.Second
	retry := firstRetry
	var after int64
	for limit.Wait(ctx) == nil {
		call, interrupt := context.WithCancel(ctx)
		k.mu.Lock()
		request := protocol.Request{Envelope: k.envelope, After: after}
		k.interrupt = interrupt
		k.mu.Unlock()

		report, err := client.Call(call, protocol.Member{UID: string(endpoint.UID), IP: endpoint.IP}, endpoint.Port, request)
		after = 0
		if call.Err() == nil && k.record(report, err) {
			changed()
		}
		if err == nil {
			after, retry = report.Revision, firstRetry
		} else {
			select {
			case <-call.Done():
			case <-time.After(retry):
				retry = min(retry*3/2, lastRetry)
			}
		}
		interrupt()
	}
}

// record notes the outcome of a call, and returns whether it is news.
func (k *link) record(report *protocol.Report, err error) bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	before, now := k.contact, time.Now()
	if err != nil {
		if before.Problem != "" {
			return false
		}
		k.contact.Problem, k.contact.Since = describe(err), now
		return true
	}
	k.contact = protocol.Contact{Report: report, Received: now, Since: before.Since}
	if !before.Answers() {
		k.contact.Since = now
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
	text := protocol.Tail(err.Error())
	return string([]rune(text)[:min(len([]rune(text)), 120)])
}
