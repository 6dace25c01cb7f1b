package federation

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// identify returns the one peer whose certificate a client has shown. Each peer
// has its own authority, which cannot vouch for another peer.
func (c *Config) identify(chain []*x509.Certificate) (*peer, error) {
	if len(chain) == 0 {
		return nil, errors.New("no certificate")
	}
	leaf := chain[0]
	options := x509.VerifyOptions{Intermediates: x509.NewCertPool(), KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}}
	for _, certificate := range chain[1:] {
		options.Intermediates.AddCert(certificate)
	}

	var found *peer
	whyNone := errors.New("the certificate holds no peer's identity")
	for _, p := range c.peers {
		// Names are compared here and not by Verify, since a wildcard is no identity.
		if !slices.ContainsFunc(leaf.DNSNames, func(name string) bool { return strings.EqualFold(name, p.Identity) }) {
			continue
		}
		options.Roots = p.roots
		if _, err := leaf.Verify(options); err != nil {
			whyNone = fmt.Errorf("the certificate is not valid for peer %s: %w", p.Name, err)
			continue
		}
		if found != nil {
			return nil, errors.New("the certificate holds the identities of several peers")
		}
		found = p
	}
	if found == nil {
		return nil, whyNone
	}
	return found, nil
}

// ownCertificate returns this operator's present certificate.
type ownCertificate func(*tls.ClientHelloInfo) (*tls.Certificate, error)

func (c *Config) serverTLS(own ownCertificate, refused func(error)) *tls.Config {
	return &tls.Config{
		MinVersion:     tls.VersionTLS13,
		GetCertificate: own,
		// VerifyConnection does the checking, since the authority depends on the peer.
		ClientAuth: tls.RequireAnyClientCert,
		VerifyConnection: func(state tls.ConnectionState) error {
			_, err := c.identify(state.PeerCertificates)
			if err != nil {
				refused(err)
			}
			return err
		},
	}
}

func (p *peer) clientTLS(own ownCertificate) *tls.Config {
	return &tls.Config{
		MinVersion:           tls.VersionTLS13,
		RootCAs:              p.roots,
		ServerName:           p.Identity,
		GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return own(nil) },
	}
}
