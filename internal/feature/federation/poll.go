package federation

import (
	"context"
	"fmt"
	"reflect"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/time/rate"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/status"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/ballast/ballast/internal/feature/federation/wire"
	v1 "github.com/ballast/ballast/pkg/apis/paddlepaddle/v1"
)

const (
	pollInterval    = time.Second
	callTimeout     = 5 * time.Second
	concurrentCalls = 16
	maxHalfBytes    = 256 << 10
)

// poller asks one peer about the other halves of the jobs that name it.
type poller struct {
	*federation
	peer  *peer
	own   ownCertificate
	jobs  client.Reader
	limit *rate.Limiter

	mu       sync.Mutex
	contacts map[types.UID]contact
}

// Start polls for as long as this replica leads. Without jobs it makes no connection.
func (p *poller) Start(ctx context.Context) error {
	retries := backoff.DefaultConfig
	retries.MaxDelay = 2 * pollInterval
	connection, err := grpc.NewClient("passthrough:///"+p.peer.Address,
		grpc.WithTransportCredentials(credentials.NewTLS(p.peer.clientTLS(p.own))),
		grpc.WithConnectParams(grpc.ConnectParams{Backoff: retries, MinConnectTimeout: callTimeout}),
		// This also makes the kernel give up a connection whose other end has vanished.
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: 5 * time.Minute, Timeout: 2 * callTimeout}),
		grpc.WithIdleTimeout(time.Minute),
		grpc.WithMaxHeaderListSize(16<<10),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(maxHalfBytes)))
	if err != nil {
		return fmt.Errorf("peer %s: %w", p.peer.Name, err)
	}
	remote := wire.NewFederationClient(connection)
	wait.UntilWithContext(ctx, func(ctx context.Context) { p.round(ctx, remote) }, pollInterval)
	return connection.Close()
}

func (p *poller) round(ctx context.Context, remote wire.FederationClient) {
	list := &v1.TrainingJobList{}
	if err := p.jobs.List(ctx, list, client.MatchingFields{pairIndex: p.peer.Name}, client.UnsafeDisableDeepCopy); err != nil {
		return // Reading the cache fails only on shutdown.
	}
	open := map[types.UID]bool{}
	var calls errgroup.Group
	calls.SetLimit(concurrentCalls)
	for i := range list.Items {
		if job := &list.Items[i]; job.Status.Federation != nil && !settled(job.Status.Phase, job.Status.Federation) && p.limit.Wait(ctx) == nil {
			open[job.UID] = true
			calls.Go(func() error { p.ask(ctx, remote, job); return nil })
		}
	}
	_ = calls.Wait()
	p.mu.Lock()
	defer p.mu.Unlock()
	for uid := range p.contacts {
		if !open[uid] {
			delete(p.contacts, uid)
		}
	}
}

func (p *poller) ask(ctx context.Context, remote wire.FederationClient, job *v1.TrainingJob) {
	call, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	half, err := remote.Describe(call, &wire.Query{Name: pairName(job), Uid: string(job.UID), PartnerUid: string(job.Status.Federation.PartnerUID)})
	if ctx.Err() != nil {
		return
	}
	if paired := job.Status.Federation; err == nil && paired.PairedTime != nil && half.Uid != string(paired.PartnerUID) {
		err = status.Error(codes.NotFound, "another job has taken its name")
	}
	before, now := p.contact(job.UID), time.Now()
	after := before.after(half, err, now)
	after.verdict = judge(job, after, now)
	p.mu.Lock()
	p.contacts[job.UID] = after
	p.mu.Unlock()
	if !reflect.DeepEqual(before.verdict, after.verdict) {
		p.wake(client.ObjectKeyFromObject(job))
	}
}

func (p *poller) contact(job types.UID) contact {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.contacts[job]
}
