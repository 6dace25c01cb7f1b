package operator

import (
	"context"
	"errors"
	"flag"
	"time"

	"github.com/ballast/ballast/internal/feature/webhook"
)

func init() { registered = append(registered, func() feature { return &admission{} }) }

// admission serves the admission webhook.
type admission struct{ options webhook.Options }

func (w *admission) addFlags(f *flag.FlagSet) {
	define(f, &w.options.Address, "webhook-bind-address", "0", "`address` of the admission webhook, or 0 for none", bindAddress)
	f.StringVar(&w.options.Configuration, "webhook-configuration", "ballast", "`name` of the ValidatingWebhookConfiguration that is to trust the certificates that the operator issues")
	define(f, &w.options.Lifetime, "webhook-cert-lifetime", "24h", "how `long` such a certificate lasts", duration(10*time.Second, 365*24*time.Hour))
	f.StringVar(&w.options.CertDir, "webhook-cert-dir", "", "`folder` with tls.crt and tls.key, such as cert-manager's; the operator then issues no certificates")
	f.BoolVar(&w.options.EnforceQuota, "enforce-quota", false, "have the webhook refuse a job whose minimum can never fit its namespace's ResourceQuotas")
}

func (w *admission) setUp(_ context.Context, a *assembly) error {
	if w.options.Address != "0" {
		w.options.Namespace = a.namespace
		return webhook.Setup(a.manager, a.unfenced, w.options)
	}
	if w.options.EnforceQuota {
		return errors.New("-enforce-quota needs the webhook: give -webhook-bind-address")
	}
	return nil
}
