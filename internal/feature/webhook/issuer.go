package webhook

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	registrationclient "k8s.io/client-go/kubernetes/typed/admissionregistration/v1"
	certutil "k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/retry"
)

// maxAuthorities bounds a caBundle, to which each start of a replica adds one. A
// live replica whose authority is pushed out puts it back.
const maxAuthorities = 32

// issuer gives its replica certificates of its own, each with an authority that it
// adds to the configuration's caBundle. So no key leaves the process, and replicas
// share nothing that they could disagree on.
type issuer struct {
	configurations registrationclient.ValidatingWebhookConfigurationInterface
	name           string
	lifetime       time.Duration
	log            logr.Logger

	serving atomic.Pointer[issued]
	// next is trusted for a while before it is served, so that every API server has
	// seen its authority by then.
	next *issued
}

type issued struct {
	tls.Certificate
	authority *x509.Certificate
	host      string
	// trusted is when the authority was first in the caBundle.
	trusted time.Time
}

// NeedLeaderElection is false, since every replica serves.
func (*issuer) NeedLeaderElection() bool { return false }

// Start renews certificates, and mends a caBundle that was overwritten, until ctx ends.
func (i *issuer) Start(ctx context.Context) error {
	for {
		pause := min(i.lifetime/16, 10*time.Second)
		if err := retry.RetryOnConflict(retry.DefaultRetry, func() error { return i.step(ctx) }); err != nil && ctx.Err() == nil {
			i.log.Error(err, "Cannot have the webhook's certificate trusted", "configuration", i.name)
			pause = min(pause, 2*time.Second)
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(pause):
		}
	}
}

func (i *issuer) step(ctx context.Context) error {
	configuration, err := i.configurations.Get(ctx, i.name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	host, err := hostOf(configuration)
	if err != nil {
		return err
	}
	serving := i.serving.Load()
	if i.next == nil && !serving.lasts(host, i.lifetime*2/3) || i.next != nil && !i.next.lasts(host, 0) {
		if i.next, err = issue(host, i.lifetime); err != nil {
			return err
		}
	}
	if err := i.publish(ctx, configuration, serving, i.next); err != nil || i.next == nil {
		return err
	}
	if i.next.trusted.IsZero() {
		i.next.trusted = time.Now()
	}
	if !serving.lasts(host, 0) || time.Since(i.next.trusted) >= i.lifetime/8 {
		i.log.Info("Serving a new certificate", "host", host, "expires", i.next.Leaf.NotAfter)
		i.serving.Store(i.next)
		i.next = nil
	}
	return nil
}

// lasts reports whether a certificate, which may be nil, serves a host for some time yet.
func (c *issued) lasts(host string, margin time.Duration) bool {
	return c != nil && c.host == host && time.Until(c.Leaf.NotAfter) > margin
}

func issue(host string, lifetime time.Duration) (*issued, error) {
	// The library dates a certificate an hour back.
	chain, key, err := certutil.GenerateSelfSignedCertKeyWithOptions(certutil.SelfSignedCertKeyOptions{Host: host, MaxAge: lifetime + time.Hour})
	if err != nil {
		return nil, err
	}
	fresh := &issued{host: host}
	if fresh.Certificate, err = tls.X509KeyPair(chain, key); err != nil {
		return nil, err
	}
	fresh.authority, err = x509.ParseCertificate(fresh.Certificate.Certificate[1])
	return fresh, err
}

// publish adds authorities to each caBundle, and takes out those that have expired.
func (i *issuer) publish(ctx context.Context, configuration *registrationv1.ValidatingWebhookConfiguration, own ...*issued) (err error) {
	changed := false
	for n := range configuration.Webhooks {
		bundle := &configuration.Webhooks[n].ClientConfig.CABundle
		authorities, _ := certutil.ParseCertsPEM(*bundle) // It may be empty, or a placeholder.
		for _, c := range own {
			if c != nil && !slices.ContainsFunc(authorities, c.authority.Equal) {
				authorities = append(authorities, c.authority)
			}
		}
		authorities = slices.DeleteFunc(authorities, func(c *x509.Certificate) bool { return time.Now().After(c.NotAfter) })
		text, err := certutil.EncodeCertificates(authorities[max(0, len(authorities)-maxAuthorities):]...)
		if err != nil {
			return err
		}
		changed, *bundle = changed || !bytes.Equal(text, *bundle), text
	}
	if changed {
		_, err = i.configurations.Update(ctx, configuration, metav1.UpdateOptions{})
	}
	return err
}

// hostOf returns the name under which the API server calls the webhook.
func hostOf(configuration *registrationv1.ValidatingWebhookConfiguration) (string, error) {
	if len(configuration.Webhooks) == 0 {
		return "", errors.New("the configuration lists no webhook")
	}
	target := configuration.Webhooks[0].ClientConfig
	if target.Service != nil {
		return fmt.Sprintf("%s.%s.svc", target.Service.Name, target.Service.Namespace), nil
	}
	address, err := url.Parse(*target.URL)
	if err != nil {
		return "", err
	}
	return address.Hostname(), nil
}

func (i *issuer) certificate(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	serving := i.serving.Load()
	if serving == nil || time.Now().After(serving.Leaf.NotAfter) {
		return nil, fmt.Errorf("the ValidatingWebhookConfiguration %s trusts no certificate of this replica", i.name)
	}
	return &serving.Certificate, nil
}

func (i *issuer) ready(*http.Request) error {
	_, err := i.certificate(nil)
	return err
}
