package operator

import (
	"errors"
	"flag"
	"net/http"
	"os"
	"time"

	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	"sigs.k8s.io/controller-runtime/pkg/manager"
)

// election holds the flags of leader election.
type election struct {
	enabled bool
	// namespace and name are those of the Lease.
	namespace string
	name      string

	leaseDuration time.Duration
	renewDeadline time.Duration
	retryPeriod   time.Duration
}

func (e *election) addFlags(f *flag.FlagSet) {
	timing := duration(100*time.Millisecond, time.Hour)
	f.BoolVar(&e.enabled, "leader-elect", true, "act only while holding a Lease, so that several replicas can run")
	define(f, &e.namespace, "leader-elect-resource-namespace", "kube-system", "`namespace` of the Lease", dnsLabel)
	define(f, &e.name, "leader-elect-resource-name", "trainingjob-controller", "`name` of the Lease", dnsLabel)
	define(f, &e.leaseDuration, "leader-elect-lease-duration", "15s", "how `long` a standby waits for a silent leader",
		duration(time.Second, time.Hour))
	define(f, &e.renewDeadline, "leader-elect-renew-deadline", "5s", "how `long` the leader tries to renew before it exits",
		timing)
	define(f, &e.retryPeriod, "leader-elect-retry-period", "3s", "`wait` between tries to take or renew the Lease", timing)
}

// validate makes client-go's own checks early, so that the error names the flags.
func (e *election) validate() error {
	longestRetry := leaderelection.JitterFactor * float64(e.retryPeriod)
	if e.leaseDuration <= e.renewDeadline || float64(e.renewDeadline) <= longestRetry {
		return errors.New("-leader-elect-renew-deadline must be below -leader-elect-lease-duration, " +
			"and above 1.2 times -leader-elect-retry-period")
	}
	return nil
}

// apply turns election on in a manager's options, and returns a configuration
// whose clients write only while the Lease is held.
func (e *election) apply(options *manager.Options, config *rest.Config) (*rest.Config, error) {
	if !e.enabled {
		return config, nil
	}
	host, err := os.Hostname()
	if err != nil {
		return nil, err
	}
	// Renewals must not queue behind other requests.
	unlimited := rest.CopyConfig(config)
	unlimited.RateLimiter = nil
	identity := resourcelock.ResourceLockConfig{Identity: host + "_" + string(uuid.NewUUID())}
	lock, err := resourcelock.NewFromKubeconfig(resourcelock.LeasesResourceLock, e.namespace, e.name, identity, unlimited,
		e.renewDeadline)
	if err != nil {
		return nil, err
	}
	// The Lease keeps whole seconds. A tenth is left as a margin, since the clocks of two nodes drift apart.
	guard := &fence{Interface: lock, validity: e.leaseDuration.Truncate(time.Second) * 9 / 10}

	options.LeaderElection = true
	options.LeaderElectionReleaseOnCancel = true
	options.LeaderElectionID = e.name
	options.LeaderElectionResourceLockInterface = guard
	options.LeaseDuration = &e.leaseDuration
	options.RenewDeadline = &e.renewDeadline
	options.RetryPeriod = &e.retryPeriod

	fenced := rest.CopyConfig(config)
	fenced.Wrap(func(next http.RoundTripper) http.RoundTripper { return fencedTransport{guard, next} })
	return fenced, nil
}
