package outside

import (
	"crypto/tls"
	"crypto/x509"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/status"

	"github.com/ballast/ballast/internal/feature/federation/wire"
)

// describe asks a site's operator about a job, as the owner of a certificate.
func describe(t *testing.T, server *site, certificate tls.Certificate, name, uid string) (*wire.Half, error) {
	config := &tls.Config{RootCAs: x509.NewCertPool(), ServerName: server.identity(), Certificates: []tls.Certificate{certificate}}
	config.RootCAs.AddCert(server.certificate)
	connection, err := grpc.NewClient("passthrough:///"+server.address, grpc.WithTransportCredentials(credentials.NewTLS(config)))
	require.NoError(t, err)
	defer func() { _ = connection.Close() }()
	return wire.NewFederationClient(connection).Describe(t.Context(), &wire.Query{Name: name, Uid: uid})
}

func testServer(t *testing.T, bank, shop, third *site) {
	s := bank.Space(t)
	s.Submit("for-shop", hollowJob(1), leads)
	s.Submit("ordinary", hollowJob(1))
	s.AwaitReason("for-shop", "waits for peer shop")
	s.AwaitSize("ordinary", 1)

	asShop := shop.issue(t, shop.identity())
	half, err := describe(t, bank, asShop, "for-shop", "caller")
	require.NoError(t, err)
	assert.Equal(t, []string{bank.gateway() + ":9000"}, half.Addresses)

	for name, c := range map[string]struct {
		certificate tls.Certificate
		job         string
		want        codes.Code
	}{
		"a job that is not federated":         {asShop, "ordinary", codes.NotFound},
		"a query that is too large":           {asShop, strings.Repeat("x", 5000), codes.ResourceExhausted},
		"another peer":                        {third.issue(t, third.identity()), "for-shop", codes.NotFound},
		"another peer's authority":            {third.issue(t, shop.identity()), "for-shop", codes.Unavailable},
		"another name from the same signer":   {shop.issue(t, "intern.shop.example"), "for-shop", codes.Unavailable},
		"a wildcard that covers the identity": {shop.issue(t, "*.shop.example"), "for-shop", codes.Unavailable},
		"no certificate":                      {tls.Certificate{}, "for-shop", codes.Unavailable},
	} {
		_, err := describe(t, bank, c.certificate, c.job, "caller")
		assert.Equal(t, c.want, status.Code(err), "%s: %v", name, err)
	}
}
