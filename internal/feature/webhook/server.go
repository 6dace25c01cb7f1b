// Package webhook is the admission webhook. It warns of what a job need not say,
// and refuses what could never run but the CRD's schema cannot see.
package webhook

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"path/filepath"
	"strconv"
	"time"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	ctrlwebhook "sigs.k8s.io/controller-runtime/pkg/webhook"
)

// path is where the API server sends both jobs and schedules.
const path = "/validate"

// requestTimeout bounds a call to the API server, so that a review is answered before the API server gives it up.
const requestTimeout = 3 * time.Second

// Options configures the webhook.
type Options struct {
	// Address is the [HOST]:PORT to listen at.
	Address string
	// CertDir, if set, holds tls.crt and tls.key, which are read again when they change.
	CertDir string
	// Configuration is the ValidatingWebhookConfiguration that is otherwise made to
	// trust certificates that last for Lifetime.
	Configuration string
	Lifetime      time.Duration
	// EnforceQuota refuses a job whose minimum passes a ResourceQuota.
	EnforceQuota bool
	// Namespace, if set, is the only one whose jobs are reviewed.
	Namespace string
}

// Setup has a manager serve the webhook whether or not it leads, so config must
// be able to write on any replica.
func Setup(mgr manager.Manager, config *rest.Config, options Options) error {
	host, portText, _ := net.SplitHostPort(options.Address)
	port, _ := strconv.Atoi(portText)
	if port == 0 {
		return fmt.Errorf("the webhook's address %q needs a port above 0", options.Address)
	}
	// A user waits for each answer, which must not queue behind the controller's
	// requests. The API server bounds how many reviews are under way.
	config = rest.CopyConfig(config)
	config.RateLimiter = nil
	config.QPS = -1 // No limit.
	config.Timeout = requestTimeout
	client, err := kubernetes.NewForConfig(config)
	if err != nil {
		return err
	}
	handler, err := newValidator(client, options)
	if err != nil {
		return err
	}

	serving := ctrlwebhook.Options{Host: host, Port: port, CertDir: options.CertDir}
	if options.CertDir != "" {
		// Fail at the start, with an error that names the folder.
		_, err := tls.LoadX509KeyPair(filepath.Join(options.CertDir, "tls.crt"), filepath.Join(options.CertDir, "tls.key"))
		if err != nil {
			return fmt.Errorf("reading the webhook's certificate from %s: %w", options.CertDir, err)
		}
	} else {
		issuer := &issuer{
			configurations: client.AdmissionregistrationV1().ValidatingWebhookConfigurations(),
			name:           options.Configuration,
			lifetime:       options.Lifetime,
			log:            mgr.GetLogger().WithName("webhook"),
		}
		serving.TLSOpts = append(serving.TLSOpts, func(c *tls.Config) { c.GetCertificate = issuer.getCertificate })
		if err := errors.Join(mgr.Add(issuer), mgr.AddReadyzCheck("webhook-certificate", issuer.ready)); err != nil {
			return err
		}
	}
	server := ctrlwebhook.NewServer(serving)
	server.Register(path, &ctrlwebhook.Admission{Handler: handler})
	return errors.Join(mgr.Add(server), mgr.AddReadyzCheck("webhook", server.StartedChecker()))
}
