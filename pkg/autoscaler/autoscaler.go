package autoscaler

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/events"
	metricsv1beta1 "k8s.io/metrics/pkg/client/clientset/versioned/typed/metrics/v1beta1"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/ballast/ballast/internal/autoscale/ledger"
	v1 "github.com/ballast/ballast/pkg/apis/paddlepaddle/v1"
)

// +kubebuilder:rbac:groups="",resources=pods;nodes;resourcequotas;limitranges,verbs=list;watch
// +kubebuilder:rbac:groups=scheduling.k8s.io,resources=priorityclasses,verbs=list;watch
// +kubebuilder:rbac:groups=metrics.k8s.io,resources=pods;nodes,verbs=list
// +kubebuilder:rbac:groups=events.k8s.io,resources=events,verbs=create;patch

// Autoscaler watches a cluster and grants trainers while its manager leads.
type Autoscaler struct {
	options  Options
	client   kubernetes.Interface
	metrics  metricsv1beta1.MetricsV1beta1Interface
	cache    cache.Cache
	recorder events.EventRecorder
	log      logr.Logger
	onChange []func(types.NamespacedName)

	inbox inbox
	last  atomic.Pointer[published]
}

// published is the result of a pass, for other goroutines to read.
type published struct {
	view *View
	// index finds a job in the view.
	index map[types.UID]int
}

var _ Grants = (*Autoscaler)(nil)

// New makes an autoscaler and adds it to a manager, whose scheme must hold
// TrainingJobs.
func New(mgr manager.Manager, options Options) (*Autoscaler, error) {
	if err := options.Settings.Validate(); err != nil {
		return nil, err
	}
	config := rest.CopyConfig(mgr.GetConfig())
	config.ContentType = runtime.ContentTypeProtobuf
	config.AcceptContentTypes = runtime.ContentTypeProtobuf + "," + runtime.ContentTypeJSON
	client, err := kubernetes.NewForConfigAndClient(config, mgr.GetHTTPClient())
	if err != nil {
		return nil, err
	}
	metrics, err := metricsv1beta1.NewForConfigAndClient(config, mgr.GetHTTPClient())
	if err != nil {
		return nil, err
	}
	a := &Autoscaler{
		options: options, client: client, metrics: metrics, cache: mgr.GetCache(),
		recorder: mgr.GetEventRecorder("ballast-autoscaler"), log: mgr.GetLogger().WithName("autoscaler"),
		inbox: inbox{ring: make(chan struct{}, 1)},
	}
	// A runnable that does not say otherwise runs on the leader alone.
	return a, mgr.Add(manager.RunnableFunc(a.run))
}

// run grants nothing until it has read the whole cluster.
func (a *Autoscaler) run(ctx context.Context) error {
	var running sync.WaitGroup
	defer running.Wait()
	defer a.last.Store(nil)

	jobsRead, err := a.watchJobs(ctx)
	if err != nil {
		if ctx.Err() != nil {
			return nil
		}
		return err
	}
	s := newState(a.options, ledger.New(a.inbox.wake))
	s.growthDelay = growthDelay
	clusterRead := make(chan struct{})
	running.Go(func() { s.ledger.Watch(ctx, a.client, clusterRead) })
	running.Go(func() { a.pollUsage(ctx) })
	read := []toolscache.InformerSynced{jobsRead}
	if a.options.ConfigMap.Name != "" {
		settings := a.settingsInformer()
		running.Go(func() { settings.RunWithContext(ctx) })
		read = append(read, settings.HasSynced)
	}
	select {
	case <-clusterRead:
	case <-ctx.Done():
	}
	if toolscache.WaitForCacheSync(ctx.Done(), read...) {
		a.loop(ctx, s)
	}
	return nil
}

// Grant implements Grants.
func (a *Autoscaler) Grant(job types.UID) (Grant, bool) {
	if last := a.last.Load(); last != nil {
		if i, ok := last.index[job]; ok {
			return last.view.Jobs[i].Grant, true
		}
	}
	return Grant{}, false
}

// OnChange implements Grants.
func (a *Autoscaler) OnChange(notify func(job types.NamespacedName)) {
	a.onChange = append(a.onChange, notify)
}

// Observe implements Grants.
func (a *Autoscaler) Observe(job types.UID, progress v1.Progress) {
	own := progress.DeepCopy()
	a.post(false, func(s *state) bool { return s.jobs[job] != nil && s.jobs[job].learn(own) })
}

// View returns the latest pass. It is nil on a replica that does not lead, and
// until the cluster has been read.
func (a *Autoscaler) View() *View {
	if last := a.last.Load(); last != nil {
		return last.view
	}
	return nil
}
