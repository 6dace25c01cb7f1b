package operator

import (
	"context"
	"flag"

	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/ballast/ballast/internal/feature/publicsettings"
)

func init() { registered = append(registered, func() feature { return bulletinFeature{} }) }

type bulletinFeature struct{}

func (bulletinFeature) addFlags(*flag.FlagSet) {}

func (bulletinFeature) setUp(_ context.Context, a *assembly) error {
	client, err := kubernetes.NewForConfigAndClient(a.manager.GetConfig(), a.manager.GetHTTPClient())
	if err != nil {
		return err
	}
	return a.manager.Add(manager.RunnableFunc(func(ctx context.Context) error {
		publicsettings.Publish(ctx, client, a.autoscaler, a.scaler.View, a.manager.GetLogger())
		return nil
	}))
}
