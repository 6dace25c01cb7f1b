package federation

import (
	"cmp"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"path/filepath"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
	certutil "k8s.io/client-go/util/cert"

	"github.com/ballast/ballast/internal/job/podspec"
	"github.com/ballast/ballast/internal/operator/yamlfile"
	v1 "github.com/ballast/ballast/pkg/apis/paddlepaddle/v1"
)

// Config is the admin's file, checked.
type Config struct {
	// certificate and key are the paths of this operator's own.
	certificate, key string
	peers            map[string]*peer
}

type peersFile struct {
	Certificate string `yaml:"certificate"`
	Key         string `yaml:"key"`
	Peers       []peer `yaml:"peers"`
}

// peer is another organisation's operator.
type peer struct {
	yamlfile.Entry `yaml:",inline"`
	Address        string `yaml:"address"`
	// The peer's certificate holds the DNS name Identity, and is signed by CA.
	Identity string `yaml:"identity"`
	CA       string `yaml:"ca"`
	// TrainerAddress says how the peer's trainers reach ours.
	TrainerAddress string `yaml:"trainerAddress"`

	roots *x509.CertPool
}

// ReadConfig reads the admin's file. Paths in it start from its folder.
func ReadConfig(path string) (*Config, error) {
	var file peersFile
	if err := yamlfile.Read(path, &file); err != nil {
		return nil, err
	}
	resolve := func(name string) string {
		if filepath.IsAbs(name) {
			return name
		}
		return filepath.Join(filepath.Dir(path), name)
	}
	peerByIdentity := map[string]string{}
	peers, err := yamlfile.Index("peers", file.Peers, func(p *peer) (err error) {
		p.Identity = strings.ToLower(p.Identity)
		if err := p.check(); err != nil {
			return err
		}
		if other := peerByIdentity[p.Identity]; other != "" {
			return fmt.Errorf("identity: %s is also that of peer %s", p.Identity, other)
		}
		peerByIdentity[p.Identity] = p.Name
		if p.roots, err = certutil.NewPool(resolve(p.CA)); err != nil {
			return fmt.Errorf("ca: %w", err)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return &Config{
		certificate: resolve(cmp.Or(file.Certificate, "tls.crt")),
		key:         resolve(cmp.Or(file.Key, "tls.key")),
		peers:       peers,
	}, nil
}

func (p *peer) check() error {
	// The pattern of trainerAddress is checked by filling it in for some job.
	sample := &v1.TrainingJob{Spec: v1.TrainingJobSpec{Federation: &v1.Federation{Port: 1}}}
	sample.Name, sample.Namespace = "job", "namespace"
	switch {
	case !isAddress(p.Address):
		return fmt.Errorf("address: %q must be HOST:PORT", p.Address)
	case len(validation.IsDNS1123Subdomain(p.Identity)) > 0:
		return fmt.Errorf("identity: %q must be a DNS name in the peer's certificate", p.Identity)
	case p.CA == "":
		return errors.New("ca: must name the file of the authority that signs the peer's certificate")
	case !isAddress(p.trainerAddress(sample, 0)):
		return fmt.Errorf("trainerAddress: %q must be HOST:PORT, in which {hostname}, {job}, {namespace}, {index} and {port} are filled in",
			p.TrainerAddress)
	case p.trainerAddress(sample, 0) == p.trainerAddress(sample, 1):
		return fmt.Errorf("trainerAddress: %q must hold {hostname}, {index} or {port}, or all trainers would have one address",
			p.TrainerAddress)
	}
	return nil
}

// trainerAddress returns where the peer reaches one of our trainers.
func (p *peer) trainerAddress(job *v1.TrainingJob, index int32) string {
	return strings.NewReplacer(
		"{hostname}", podspec.Hostname(job.Name, podspec.Slot{Role: v1.RoleTrainer, Index: index}),
		"{job}", podspec.BaseName(job.Name),
		"{namespace}", job.Namespace,
		"{index}", strconv.Itoa(int(index)),
		"{port}", strconv.Itoa(int(job.Spec.Federation.Port+index)),
	).Replace(p.TrainerAddress)
}

// isAddress accepts HOST:PORT. It is strict, since what a peer sends ends up in a pod's environment.
func isAddress(text string) bool {
	host, port, err := net.SplitHostPort(text)
	if err != nil || len(port) > len("65535") {
		return false
	}
	if number, err := strconv.ParseUint(port, 10, 16); err != nil || number == 0 {
		return false
	}
	if ip, err := netip.ParseAddr(host); err == nil {
		return ip.Zone() == ""
	}
	return len(validation.IsDNS1123Subdomain(strings.ToLower(strings.TrimSuffix(host, ".")))) == 0
}
