package controlplane

import (
	"context"
	"fmt"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// AdminUser is who Kubeconfig authenticates as.
const AdminUser = "sandbox-admin"

// Kubeconfig is the path of an administrator's kubeconfig.
func (c *ControlPlane) Kubeconfig() string { return c.path("kubeconfig") }

// ConfigFor returns an unthrottled client configuration with all rights, under
// a name that sets its requests apart in the audit log.
func (c *ControlPlane) ConfigFor(user string) (*rest.Config, error) {
	certPEM, keyPEM, err := c.ca.issue(user, c.opts.Host)
	if err != nil {
		return nil, err
	}
	return &rest.Config{
		Host:            c.url(c.apiPort),
		QPS:             -1,
		TLSClientConfig: rest.TLSClientConfig{CAData: c.ca.pem, CertData: certPEM, KeyData: keyPEM},
	}, nil
}

// ServiceAccountKubeconfig writes a kubeconfig with only the rights of an
// existing service account, and returns its path.
func (c *ControlPlane) ServiceAccountKubeconfig(ctx context.Context, namespace, name string) (string, error) {
	// The token is never renewed, so it must outlast the sandbox.
	const lifetime = 30 * 24 * time.Hour
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(lifetime.Seconds()))}}
	token, err := c.client.CoreV1().ServiceAccounts(namespace).CreateToken(ctx, name, request, metav1.CreateOptions{})
	if err != nil {
		return "", fmt.Errorf("requesting a token for %s/%s: %w", namespace, name, err)
	}
	path := c.path(namespace + "_" + name + ".kubeconfig")
	return path, c.writeKubeconfig(path, namespace, &clientcmdapi.AuthInfo{Token: token.Status.Token})
}
