package federation

import (
	"context"
	"fmt"
	"maps"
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
	// maxHalfBytes has room for the addresses of maxTrainers trainers.
	maxHalfBytes   = 256 << 10
	maxHeaderBytes = 16 << 10
	// pingInterval is the shortest that a gRPC server allows by default.
	pingInterval = 5 * time.Minute
	// idleTimeout is how long either end keeps a connection without calls.
	idleTimeout = time.Minute
)

// poller asks one peer about the partners of the jobs that name it.
type poller struct {
	peer  *peer
	own   ownCertificate
	jobs  client.Reader
	wake  func(types.NamespacedName)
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
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: pingInterval, Timeout: 2 * callTimeout}),
		grpc.WithIdleTimeout(idleTimeout),
		grpc.WithMaxHeaderListSize(maxHeaderBytes),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(maxHalfBytes)))
	if err != nil {
		return fmt.Errorf("peer %s: %w", p.peer.Name, err)
	}
	remote := wire.NewFederationClient(connection)
	wait.UntilWithContext(ctx, func(ctx context.Context) { p.askAboutAll(ctx, remote) }, pollInterval)
	return connection.Close()
}

// askAboutAll makes one call for each job that still depends on its partner, and forgets the other jobs.
func (p *poller) askAboutAll(ctx context.Context, remote wire.FederationClient) {
	list := &v1.TrainingJobList{}
	if err := p.jobs.List(ctx, list, client.MatchingFields{pairIndex: p.peer.Name}, client.UnsafeDisableDeepCopy); err != nil {
		return // Reading the cache fails only on shutdown.
	}
	asked := map[types.UID]bool{}
	var calls errgroup.Group
	calls.SetLimit(concurrentCalls)
	for i := range list.Items {
		job := &list.Items[i]
		if job.Status.Federation == nil || bothEnded(job.Status.Phase, job.Status.Federation) {
			continue
		}
		if err := p.limit.Wait(ctx); err != nil {
			break
		}
		asked[job.UID] = true
		calls.Go(func() error {
			p.ask(ctx, remote, job)
			return nil
		})
	}
	_ = calls.Wait() // No call returns an error.

	p.mu.Lock()
	defer p.mu.Unlock()
	maps.DeleteFunc(p.contacts, func(job types.UID, _ contact) bool { return !asked[job] })
}

// ask calls the peer about one job's partner, and wakes the controller if the answer changes what to do.
func (p *poller) ask(ctx context.Context, remote wire.FederationClient, job *v1.TrainingJob) {
	stored := job.Status.Federation
	callCtx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	half, err := remote.Describe(callCtx, &wire.Query{Name: pairName(job), Uid: string(job.UID), PartnerUid: string(stored.PartnerUID)})
	if ctx.Err() != nil {
		return
	}
	if err == nil && stored.PairedTime != nil && half.Uid != string(stored.PartnerUID) {
		err = status.Error(codes.NotFound, "another job has taken its name")
	}

	now := time.Now()
	before := p.contact(job.UID)
	after := before.after(half, err, now)
	after.announced = decide(job, after, now)
	p.mu.Lock()
	p.contacts[job.UID] = after
	p.mu.Unlock()
	if !reflect.DeepEqual(before.announced, after.announced) {
		p.wake(client.ObjectKeyFromObject(job))
	}
}

func (p *poller) contact(job types.UID) contact {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.contacts[job]
}
