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

// The longest waits between two looks at the configuration.
const (
	checkInterval = 10 * time.Second
	retryInterval = 2 * time.Second
)

// issuer gives its replica certificates of its own, each with an authority that it
// adds to the configuration's caBundle. So no key leaves the process, and replicas
// share nothing that they could disagree on.
type issuer struct {
	configurations registrationclient.ValidatingWebhookConfigurationInterface
	name           string
	lifetime       time.Duration
	log            logr.Logger

	serving atomic.Pointer[certificate]
	// next is trusted for a while before it is served, so that every API server has
	// seen its authority by then.
	next *certificate
}

// certificate is a serving certificate, with the authority that was made to sign it.
type certificate struct {
	tls.Certificate
	authority *x509.Certificate
	host      string
	// trustedSince is when the authority was first in the caBundle.
	trustedSince time.Time
}

// renewalMargin is the time left at which a certificate's successor is issued. It is
// long, so that the certificate outlasts many failed tries to have the successor trusted.
func (i *issuer) renewalMargin() time.Duration { return i.lifetime * 2 / 3 }

// trustDelay is how long the successor is trusted before it is served.
func (i *issuer) trustDelay() time.Duration { return i.lifetime / 8 }

// NeedLeaderElection is false, since every replica serves.
func (*issuer) NeedLeaderElection() bool { return false }

// Start renews certificates, and mends a caBundle that was overwritten, until ctx ends.
func (i *issuer) Start(ctx context.Context) error {
	for {
		pause := min(i.trustDelay()/2, checkInterval)
		err := retry.RetryOnConflict(retry.DefaultRetry, func() error { return i.rotate(ctx) })
		if err != nil && ctx.Err() == nil {
			i.log.Error(err, "Cannot have the webhook's certificate trusted", "configuration", i.name)
			pause = min(pause, retryInterval)
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(pause):
		}
	}
}

// rotate takes the certificates as far through their cycle as is due.
func (i *issuer) rotate(ctx context.Context) error {
	configuration, err := i.configurations.Get(ctx, i.name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	host, err := hostOf(configuration)
	if err != nil {
		return err
	}
	serving := i.serving.Load()

	// 1. Issue the next certificate.
	renewalDue := i.next == nil && !serving.validFor(host, i.renewalMargin())
	nextUnusable := i.next != nil && !i.next.validFor(host, 0)
	if renewalDue || nextUnusable {
		if i.next, err = issue(host, i.lifetime); err != nil {
			return err
		}
	}

	// 2. Have both trusted.
	if err := i.publish(ctx, configuration, serving, i.next); err != nil {
		return err
	}
	if i.next == nil {
		return nil
	}
	if i.next.trustedSince.IsZero() {
		i.next.trustedSince = time.Now()
	}

	// 3. Serve the next one after the delay, or at once if there is nothing else to serve.
	if !serving.validFor(host, 0) || time.Since(i.next.trustedSince) >= i.trustDelay() {
		i.log.Info("Serving a new certificate", "host", host, "expires", i.next.Leaf.NotAfter)
		i.serving.Store(i.next)
		i.next = nil
	}
	return nil
}

// validFor reports whether a certificate, which may be nil, serves a host for longer than a margin.
func (c *certificate) validFor(host string, margin time.Duration) bool {
	return c != nil && c.host == host && time.Until(c.Leaf.NotAfter) > margin
}

func issue(host string, lifetime time.Duration) (*certificate, error) {
	// The library dates a certificate an hour back.
	options := certutil.SelfSignedCertKeyOptions{Host: host, MaxAge: lifetime + time.Hour}
	chain, key, err := certutil.GenerateSelfSignedCertKeyWithOptions(options)
	if err != nil {
		return nil, err
	}
	pair, err := tls.X509KeyPair(chain, key)
	if err != nil {
		return nil, err
	}
	// The chain holds the serving certificate, and then its authority.
	authority, err := x509.ParseCertificate(pair.Certificate[1])
	if err != nil {
		return nil, err
	}
	return &certificate{Certificate: pair, authority: authority, host: host}, nil
}

// publish brings each caBundle of the configuration up to date, and writes only if one changes.
func (i *issuer) publish(ctx context.Context, configuration *registrationv1.ValidatingWebhookConfiguration, own ...*certificate) error {
	changed := false
	for n := range configuration.Webhooks {
		clientConfig := &configuration.Webhooks[n].ClientConfig
		bundle, err := bundleWith(clientConfig.CABundle, own)
		if err != nil {
			return err
		}
		if !bytes.Equal(bundle, clientConfig.CABundle) {
			clientConfig.CABundle = bundle
			changed = true
		}
	}
	if !changed {
		return nil
	}
	_, err := i.configurations.Update(ctx, configuration, metav1.UpdateOptions{})
	return err
}

// bundleWith returns a caBundle with the authorities of some certificates, which may
// be nil, and without those that have expired.
func bundleWith(bundle []byte, own []*certificate) ([]byte, error) {
	authorities, _ := certutil.ParseCertsPEM(bundle) // It may be empty, or a placeholder.
	for _, c := range own {
		if c != nil && !slices.ContainsFunc(authorities, c.authority.Equal) {
			authorities = append(authorities, c.authority)
		}
	}
	authorities = slices.DeleteFunc(authorities, func(c *x509.Certificate) bool { return time.Now().After(c.NotAfter) })
	newest := authorities[max(0, len(authorities)-maxAuthorities):]
	return certutil.EncodeCertificates(newest...)
}

// hostOf returns the name under which the API server calls the webhook.
func hostOf(configuration *registrationv1.ValidatingWebhookConfiguration) (string, error) {
	if len(configuration.Webhooks) == 0 {
		return "", errors.New("the configuration lists no webhook")
	}
	clientConfig := configuration.Webhooks[0].ClientConfig
	if clientConfig.Service != nil {
		return fmt.Sprintf("%s.%s.svc", clientConfig.Service.Name, clientConfig.Service.Namespace), nil
	}
	address, err := url.Parse(*clientConfig.URL)
	if err != nil {
		return "", err
	}
	return address.Hostname(), nil
}

func (i *issuer) getCertificate(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	serving := i.serving.Load()
	if serving == nil || time.Now().After(serving.Leaf.NotAfter) {
		return nil, fmt.Errorf("the ValidatingWebhookConfiguration %s trusts no certificate of this replica", i.name)
	}
	return &serving.Certificate, nil
}

// ready is a readiness check, which keeps reviews away from a replica that is not trusted yet.
func (i *issuer) ready(*http.Request) error {
	_, err := i.getCertificate(nil)
	return err
}
