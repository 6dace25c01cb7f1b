package operator

import (
	"context"
	"errors"
	"flag"
	"time"

	"github.com/ballast/ballast/internal/feature/webhook"
)

// webhookFeature serves the admission webhook.
type webhookFeature struct{ options webhook.Options }

func (f *webhookFeature) addFlags(flags *flag.FlagSet) {
	define(flags, &f.options.Address, "webhook-bind-address", noAddress,
		"`address` of the admission webhook, or 0 for none", bindAddress)
	flags.StringVar(&f.options.Configuration, "webhook-configuration", "ballast",
		"`name` of the ValidatingWebhookConfiguration that is to trust the certificates that the operator issues")
	define(flags, &f.options.Lifetime, "webhook-cert-lifetime", "24h",
		"how `long` such a certificate lasts", duration(10*time.Second, 365*24*time.Hour))
	flags.StringVar(&f.options.CertDir, "webhook-cert-dir", "",
		"`folder` with tls.crt and tls.key, such as cert-manager's; the operator then issues no certificates")
	flags.BoolVar(&f.options.EnforceQuota, "enforce-quota", false,
		"have the webhook refuse a job whose minimum can never fit its namespace's ResourceQuotas")
}

func (f *webhookFeature) setUp(_ context.Context, a *assembly) error {
	if f.options.Address == noAddress {
		if f.options.EnforceQuota {
			return errors.New("-enforce-quota needs the webhook: give -webhook-bind-address")
		}
		return nil
	}
	f.options.Namespace = a.namespace
	return webhook.Setup(a.manager, a.unfenced, f.options)
}
