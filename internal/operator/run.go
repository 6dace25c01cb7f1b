package operator

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/util/flowcontrol"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/ballast/ballast/internal/job/crd"
	"github.com/ballast/ballast/internal/job/podspec"
	"github.com/ballast/ballast/internal/operator/version"
	v1 "github.com/ballast/ballast/pkg/apis/paddlepaddle/v1"
	"github.com/ballast/ballast/pkg/autoscaler"
	"github.com/ballast/ballast/pkg/controller/trainingjob"
)

func run(ctx context.Context, c *config, logger logr.Logger) (err error) {
	a := &assembly{config: c}
	if a.unfenced, err = c.restConfig(); err != nil {
		return err
	}
	if err := crd.Install(ctx, a.unfenced, "trainingjobs"); err != nil {
		return err
	}
	if c.controller.Key, err = loadKey(ctx, a.unfenced, c.keySecret); err != nil {
		return err
	}
	if a.manager, err = c.newManager(a.unfenced, logger); err != nil {
		return err
	}
	for _, feature := range c.features {
		if err := feature.setUp(ctx, a); err != nil {
			return err
		}
	}

	c.autoscaler.Namespace = c.namespace
	if a.scaler, err = autoscaler.New(a.manager, c.autoscaler); err != nil {
		return err
	}
	c.controller.Grants = a.scaler
	if err := trainingjob.Setup(ctx, a.manager, c.controller); err != nil {
		return err
	}
	if err := addProbes(ctx, a.manager); err != nil {
		return err
	}
	return a.manager.Start(ctx)
}

func (c *config) restConfig() (config *rest.Config, err error) {
	if c.inCluster {
		config, err = rest.InClusterConfig()
	} else {
		rules := clientcmd.NewDefaultClientConfigLoadingRules()
		rules.ExplicitPath = c.kubeconfig
		overrides := &clientcmd.ConfigOverrides{}
		overrides.ClusterInfo.Server = c.master
		config, err = clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, overrides).ClientConfig()
	}
	if clientcmd.IsEmptyConfig(err) {
		return nil, errors.New("no cluster to connect to: give -kubeconfig, -master or -incluster, or set KUBECONFIG")
	}
	if err != nil {
		return nil, fmt.Errorf("finding the cluster: %w", err)
	}
	config.UserAgent = "ballast/" + version.Version
	// Without a limiter of its own, each kind of object would get the whole rate.
	config.RateLimiter = flowcontrol.NewTokenBucketRateLimiter(float32(c.qps), c.burst)
	return config, nil
}

func (c *config) newManager(config *rest.Config, logger logr.Logger) (manager.Manager, error) {
	scheme := runtime.NewScheme()
	if err := errors.Join(clientgoscheme.AddToScheme(scheme), v1.AddToScheme(scheme)); err != nil {
		return nil, err
	}
	ofJobs, err := labels.Parse(v1.LabelJobUID)
	if err != nil {
		return nil, err
	}
	options := manager.Options{
		Scheme: scheme,
		Logger: logger,
		Cache: cache.Options{
			DefaultTransform: cache.TransformStripManagedFields(),
			// The autoscaler reads all other pods, into a far smaller form.
			ByObject: map[client.Object]cache.ByObject{&corev1.Pod{}: {Label: ofJobs, Transform: podspec.Trim}, &corev1.Service{}: {Label: ofJobs}},
		},
		Metrics:                metricsserver.Options{BindAddress: c.metricsAddress},
		HealthProbeBindAddress: c.healthAddress,
		PprofBindAddress:       c.pprofAddr,
	}
	if c.namespace != "" {
		options.Cache.DefaultNamespaces = map[string]cache.Config{c.namespace: {}}
	}
	if config, err = c.election.apply(&options, config); err != nil {
		return nil, err
	}
	return manager.New(config, options)
}

// addProbes makes a replica ready once its caches are synced. A standby fills
// them too, so that it takes over quickly.
func addProbes(ctx context.Context, mgr manager.Manager) error {
	for _, object := range []client.Object{&v1.TrainingJob{}, &corev1.Pod{}, &corev1.Service{}} {
		if _, err := mgr.GetCache().GetInformer(ctx, object); err != nil {
			return err
		}
	}
	return errors.Join(
		mgr.AddHealthzCheck("ping", healthz.Ping),
		mgr.AddReadyzCheck("caches", func(r *http.Request) error {
			ctx, cancel := context.WithTimeout(r.Context(), 200*time.Millisecond)
			defer cancel()
			if !mgr.GetCache().WaitForCacheSync(ctx) {
				return errors.New("the caches are not synced")
			}
			return nil
		}),
	)
}
