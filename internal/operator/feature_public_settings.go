package operator

import (
	"context"
	"flag"
	"time"

	"k8s.io/client-go/kubernetes"

	"github.com/ballast/ballast/internal/feature/publicsettings"
)

// publicSettingsFeature copies the autoscaler's settings to where kubectl ballast reads them.
type publicSettingsFeature struct{}

func (*publicSettingsFeature) addFlags(*flag.FlagSet) {}

func (*publicSettingsFeature) setUp(_ context.Context, a *assembly) error {
	client, err := kubernetes.NewForConfigAndClient(a.manager.GetConfig(), a.manager.GetHTTPClient())
	if err != nil {
		return err
	}
	options := a.autoscaler
	options.Namespace = a.namespace
	publisher := publicsettings.NewPublisher(client, options, a.latestView, a.manager.GetLogger())
	a.afterEachPlan(func(time.Duration) { publisher.Wake() })
	return a.manager.Add(publisher)
}
