package webhook

import (
	"crypto/x509"
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-logr/logr"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"
	certutil "k8s.io/client-go/util/cert"
)

const (
	serviceHost = "ballast.system.svc"
	lifetime    = 4 * time.Minute
)

// apiServer holds the webhook's configuration. The tests run on synctest's fake clock.
type apiServer struct {
	*testing.T
	client *fake.Clientset
}

func newAPIServer(t *testing.T) apiServer {
	return apiServer{t, fake.NewSimpleClientset(&registrationv1.ValidatingWebhookConfiguration{
		ObjectMeta: metav1.ObjectMeta{Name: "ballast"},
		Webhooks: []registrationv1.ValidatingWebhook{{ClientConfig: registrationv1.WebhookClientConfig{
			Service:  &registrationv1.ServiceReference{Namespace: "system", Name: "ballast"},
			CABundle: []byte("a placeholder"),
		}}},
	})}
}

func (a apiServer) newIssuer() *issuer {
	configurations := a.client.AdmissionregistrationV1().ValidatingWebhookConfigurations()
	return &issuer{configurations: configurations, name: "ballast", lifetime: lifetime, log: logr.Discard()}
}

func (a apiServer) configuration() *registrationv1.ValidatingWebhookConfiguration {
	stored, err := a.client.AdmissionregistrationV1().ValidatingWebhookConfigurations().Get(a.Context(), "ballast", metav1.GetOptions{})
	require.NoError(a, err)
	return stored
}

func (a apiServer) bundle() []byte { return a.configuration().Webhooks[0].ClientConfig.CABundle }

func (a apiServer) edit(change func(*registrationv1.WebhookClientConfig)) {
	stored := a.configuration()
	change(&stored.Webhooks[0].ClientConfig)
	_, err := a.client.AdmissionregistrationV1().ValidatingWebhookConfigurations().Update(a.Context(), stored, metav1.UpdateOptions{})
	require.NoError(a, err)
}

// verify checks a replica's certificate as an API server that holds a bundle would.
func verify(replica *issuer, bundle []byte, host string) error {
	served, err := replica.getCertificate(nil)
	if err != nil {
		return err
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(bundle)
	_, err = served.Leaf.Verify(x509.VerifyOptions{Roots: roots, DNSName: host})
	return err
}

func TestALaggingAPIServerTrustsEveryRenewal(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		api := newAPIServer(t)
		replica := api.newIssuer()
		assert.Error(t, replica.ready(nil))
		go func() { assert.NoError(t, replica.Start(t.Context())) }()
		synctest.Wait()
		require.NoError(t, replica.ready(nil))

		first := replica.serving.Load()
		for end := time.Now().Add(lifetime + 2*checkInterval); time.Now().Before(end); {
			stale := api.bundle()
			time.Sleep(checkInterval)
			synctest.Wait()
			require.NoError(t, verify(replica, stale, serviceHost))
		}
		authorities, err := certutil.ParseCertsPEM(api.bundle())
		require.NoError(t, err)
		assert.False(t, slices.ContainsFunc(authorities, first.authority.Equal), "an expired authority is dropped")
	})
}

func TestReplicasShareABundleAndMendIt(t *testing.T) {
	api := newAPIServer(t)
	replicas := []*issuer{api.newIssuer(), api.newIssuer()}
	rotateAndVerify := func() {
		for _, replica := range replicas {
			require.NoError(t, replica.rotate(t.Context()))
		}
		for _, replica := range replicas {
			assert.NoError(t, verify(replica, api.bundle(), serviceHost))
		}
	}
	rotateAndVerify()
	api.edit(func(config *registrationv1.WebhookClientConfig) { config.CABundle = nil })
	rotateAndVerify()

	api.edit(func(config *registrationv1.WebhookClientConfig) {
		config.Service, config.URL = nil, new("https://webhook.example:9443/validate")
	})
	require.NoError(t, replicas[0].rotate(t.Context()))
	assert.NoError(t, verify(replicas[0], api.bundle(), "webhook.example"), "a new host gets a certificate at once")
}

func TestAnUntrustedOrExpiredCertificateIsNotServed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		api := newAPIServer(t)
		refuse := true
		api.client.PrependReactor("update", "*", func(clienttesting.Action) (bool, runtime.Object, error) {
			return refuse, nil, errors.New("forbidden")
		})
		replica := api.newIssuer()
		require.Error(t, replica.rotate(t.Context()))
		assert.Error(t, replica.ready(nil))

		refuse = false
		require.NoError(t, replica.rotate(t.Context()))
		assert.NoError(t, replica.ready(nil))

		api.client.ClearActions()
		require.NoError(t, replica.rotate(t.Context()))
		assert.Len(t, api.client.Actions(), 1, "a bundle that is up to date is only read")

		time.Sleep(lifetime + time.Second)
		assert.Error(t, replica.ready(nil))
	})
}

func TestAFullBundleMakesRoom(t *testing.T) {
	own, err := issue(serviceHost, lifetime)
	require.NoError(t, err)
	full, err := certutil.EncodeCertificates(slices.Repeat([]*x509.Certificate{own.Leaf}, maxAuthorities)...)
	require.NoError(t, err)
	bundle, err := bundleWith(full, []*certificate{own})
	require.NoError(t, err)
	authorities, err := certutil.ParseCertsPEM(bundle)
	require.NoError(t, err)
	assert.Len(t, authorities, maxAuthorities)
	assert.True(t, slices.ContainsFunc(authorities, own.authority.Equal))
}
