package outside

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net/url"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	certutil "k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"

	"github.com/ballast/ballast/internal/dev/sandbox"
	"github.com/ballast/ballast/test/harness"
)

// authority is one organisation's certificate authority.
type authority struct {
	certificate *x509.Certificate
	key         *ecdsa.PrivateKey
}

func newKey(t *testing.T) *ecdsa.PrivateKey {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	return key
}

func newAuthority(t *testing.T, name string) authority {
	key := newKey(t)
	certificate, err := certutil.NewSelfSignedCACert(certutil.Config{CommonName: name, NotBefore: time.Now().Add(-time.Hour)}, key)
	require.NoError(t, err)
	return authority{certificate, key}
}

func (a authority) issue(t *testing.T, identity string) tls.Certificate {
	key := newKey(t)
	der, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{
		DNSNames: []string{identity}, NotBefore: a.certificate.NotBefore, NotAfter: a.certificate.NotAfter,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth, x509.ExtKeyUsageServerAuth},
	}, a.certificate, key.Public(), a.key)
	require.NoError(t, err)
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}
}

// site is one organisation. One without a cluster is only a name in others' files.
type site struct {
	*harness.Cluster
	authority
	name, address, dir string
	operator           *harness.Operator
}

func newSite(t *testing.T, name string) *site {
	return &site{authority: newAuthority(t, name), name: name, address: harness.FreeAddress(t), dir: t.TempDir()}
}

func (s *site) identity() string { return "ballast." + s.name + ".example" }

// gateway is the address at which the site's trainers listen.
func (s *site) gateway() string {
	server, _ := url.Parse(s.Config.Host)
	return server.Hostname()
}

func (s *site) startCluster(t *testing.T, python string) {
	s.Cluster = harness.Start(t, sandbox.Options{
		Nodes:     []sandbox.Node{harness.Nodes(sandbox.Process, 1, "cpu=4,memory=16Gi"), harness.Nodes(sandbox.Hollow, 1, "cpu=8,memory=16Gi")},
		Images:    map[string]sandbox.Image{"federated": {Path: python, Mounts: map[string]string{harness.Path("example/federated"): "/workspace"}}},
		NoMetrics: true,
	})
}

func (s *site) writeCertificate(t *testing.T, file string, der []byte) {
	text, err := certutil.EncodeCertificates(&x509.Certificate{Raw: der})
	require.NoError(t, err)
	harness.WriteFile(t, filepath.Join(s.dir, file), string(text))
}

// present gives the site's operator a certificate.
func (s *site) present(t *testing.T, certificate tls.Certificate) {
	key, err := keyutil.MarshalPrivateKeyToPEM(certificate.PrivateKey)
	require.NoError(t, err)
	harness.WriteFile(t, filepath.Join(s.dir, "tls.key"), string(key))
	s.writeCertificate(t, "tls.crt", certificate.Certificate[0])
}

// trust writes the site's files, with one more peer that only another namespace may use.
func (s *site) trust(t *testing.T, peers ...*site) {
	s.present(t, s.issue(t, s.identity()))
	text := "peers:\n"
	add := func(p *site, more string) {
		s.writeCertificate(t, p.name+".crt", p.certificate.Raw)
		text += fmt.Sprintf("  - {name: %s, address: %q, identity: %s, ca: %[1]s.crt, trainerAddress: '%[4]s:{port}'%s}\n", p.name, p.address, p.identity(), s.gateway(), more)
	}
	for _, p := range peers {
		add(p, "")
	}
	add(newSite(t, "private"), ", namespaces: [other]")
	harness.WriteFile(t, filepath.Join(s.dir, "peers.yaml"), text)
}

// restart kills the site's operator, if it has one, and starts another. Its short
// patience makes the autoscaler take back the room of a half that waits.
func (s *site) restart(t *testing.T, flags ...string) {
	if s.operator != nil {
		s.operator.Kill()
	}
	s.operator = s.StartOperator(t, append([]string{
		"-federation-peers", filepath.Join(s.dir, "peers.yaml"), "-federation-bind-address", s.address, "-autoscaler-patience=1500ms",
	}, flags...)...)
}
