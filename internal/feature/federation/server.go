package federation

import (
	"context"
	"net"
	"time"

	"github.com/go-logr/logr"
	"golang.org/x/net/netutil"
	"golang.org/x/time/rate"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/keepalive"
	grpcpeer "google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/ballast/ballast/internal/feature/federation/wire"
	v1 "github.com/ballast/ballast/pkg/apis/paddlepaddle/v1"
)

// What a peer may ask of the server.
const (
	maxQueryBytes  = 4 << 10
	callsPerSecond = 100
	maxConnections = 1024
	// maxStreams leaves room for calls that the peer has given up, beside its concurrentCalls.
	maxStreams = 4 * concurrentCalls
	// A peer shows a renewed certificate only on a new connection, so none lasts longer than this.
	maxConnectionAge = 10 * time.Minute
)

// refusalLogInterval keeps strangers from flooding the log.
const refusalLogInterval = 10 * time.Second

// server answers peers from the cache of jobs, and writes nothing.
type server struct {
	wire.UnimplementedFederationServer
	config   *Config
	jobs     client.Reader
	listener net.Listener
	grpc     *grpc.Server
	// limits holds the rate of calls of each peer, by name.
	limits map[string]*rate.Limiter
}

func newServer(config *Config, own ownCertificate, jobs client.Reader, listener net.Listener, log logr.Logger) *server {
	s := &server{
		config:   config,
		jobs:     jobs,
		listener: netutil.LimitListener(listener, maxConnections),
		limits:   map[string]*rate.Limiter{},
	}
	for name := range config.peers {
		s.limits[name] = rate.NewLimiter(callsPerSecond, callsPerSecond)
	}
	seldom := &rate.Sometimes{Interval: refusalLogInterval}
	refused := func(err error) { seldom.Do(func() { log.Info("Refused a connection", "problem", err.Error()) }) }
	s.grpc = grpc.NewServer(
		grpc.Creds(credentials.NewTLS(config.serverTLS(own, refused))),
		grpc.ConnectionTimeout(callTimeout),
		grpc.MaxRecvMsgSize(maxQueryBytes),
		grpc.MaxHeaderListSize(maxHeaderBytes),
		grpc.MaxConcurrentStreams(maxStreams),
		grpc.KeepaliveParams(keepalive.ServerParameters{
			MaxConnectionIdle:     idleTimeout,
			MaxConnectionAge:      maxConnectionAge,
			MaxConnectionAgeGrace: callTimeout,
		}),
	)
	wire.RegisterFederationServer(s.grpc, s)
	return s
}

// NeedLeaderElection is false: a Service leads to every replica, and each has the
// stored jobs in its cache.
func (s *server) NeedLeaderElection() bool { return false }

// Start serves until ctx ends. A manager calls it once its caches are synced.
func (s *server) Start(ctx context.Context) error {
	context.AfterFunc(ctx, s.grpc.Stop)
	err := s.grpc.Serve(s.listener)
	if ctx.Err() != nil {
		return nil
	}
	return err
}

// Describe answers a peer with the partner of its half. The certificate is checked
// again for each call, since it may expire while its connection lasts.
func (s *server) Describe(ctx context.Context, query *wire.Query) (*wire.Half, error) {
	connection, _ := grpcpeer.FromContext(ctx)
	caller, err := s.config.identify(connection.AuthInfo.(credentials.TLSInfo).State.PeerCertificates)
	switch {
	case err != nil:
		return nil, status.Error(codes.Unauthenticated, "the certificate is no longer valid")
	case !s.limits[caller.Name].Allow():
		return nil, status.Errorf(codes.ResourceExhausted, "more than %d calls a second", callsPerSecond)
	case !uidPattern.MatchString(query.Uid):
		return nil, status.Error(codes.InvalidArgument, "the query has no valid UID")
	}
	list := &v1.TrainingJobList{}
	named := client.MatchingFields{pairIndex: caller.Name + "/" + query.Name}
	if err := s.jobs.List(ctx, list, named, client.UnsafeDisableDeepCopy); err != nil {
		return nil, status.Error(codes.Unavailable, "the jobs cannot be read")
	}
	job := choose(list.Items, query)
	if job == nil {
		return nil, status.Error(codes.NotFound, "no such job")
	}
	return caller.describe(job), nil
}
