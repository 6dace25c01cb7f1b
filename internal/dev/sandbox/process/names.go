package process

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/ballast/ballast/internal/dev/sandbox/podstatus"
)

// nameRecord is one answer of cluster DNS, for name.namespace.svc.cluster.local.
type nameRecord struct {
	name, namespace, ip string
}

// records lists what cluster DNS would serve. With no proxy behind cluster IPs,
// every Service's name leads straight to its pods.
func (r *Runtime) records() []nameRecord {
	var records []nameRecord
	services, _ := r.services.List(labels.Everything())
	for _, service := range services {
		if service.Namespace == "default" && service.Name == "kubernetes" {
			records = append(records, nameRecord{service.Name, service.Namespace, r.cfg.Addresses.Host()})
		}
		if len(service.Spec.Selector) == 0 {
			continue
		}
		pods, _ := r.pods.Pods(service.Namespace).List(labels.SelectorFromSet(service.Spec.Selector))
		for _, pod := range pods {
			ready := podstatus.Ready(pod) && pod.DeletionTimestamp == nil
			published := ready || service.Spec.PublishNotReadyAddresses
			if pod.Status.PodIP == "" || podstatus.Terminal(pod) || !published {
				continue
			}
			records = append(records, nameRecord{service.Name, service.Namespace, pod.Status.PodIP})
			if service.Spec.ClusterIP == corev1.ClusterIPNone && pod.Spec.Hostname != "" && pod.Spec.Subdomain == service.Name {
				records = append(records, nameRecord{pod.Spec.Hostname + "." + service.Name, service.Namespace, pod.Status.PodIP})
			}
		}
	}
	slices.SortFunc(records, func(a, b nameRecord) int {
		return cmp.Or(cmp.Compare(a.namespace, b.namespace), cmp.Compare(a.name, b.name), cmp.Compare(a.ip, b.ip))
	})
	return records
}

// serveNames keeps every pod's /etc/hosts in step with the cluster.
func (r *Runtime) serveNames() {
	// The pause turns a burst of changes into one update.
	for sleep(r.ctx, 50*time.Millisecond) {
		select {
		case <-r.ctx.Done():
			return
		case <-r.namesChanged:
		}
		workers := r.allWorkers()
		if len(workers) == 0 {
			continue
		}
		records := r.records()
		for _, w := range workers {
			if err := w.writeHosts(records); err != nil && !errors.Is(err, os.ErrNotExist) {
				r.cfg.Log.Warn("updating /etc/hosts failed", "pod", w.pod.Name, "err", err)
			}
		}
	}
}

// prepareNames leaves a pod no way to resolve a name but its hosts file. A
// resolver that ignores nsswitch.conf is sent to a loopback address.
func (w *podWorker) prepareNames() error {
	defer w.runtime.namesChanged.raise()
	return errors.Join(
		os.WriteFile(filepath.Join(w.dir, "hostname"), []byte(w.hostname()+"\n"), 0o644),
		os.WriteFile(filepath.Join(w.dir, "nsswitch.conf"), []byte("passwd: files\ngroup: files\nhosts: files\n"), 0o644),
		os.WriteFile(filepath.Join(w.dir, "resolv.conf"), []byte("nameserver "+w.runtime.cfg.Addresses.Host()+"\n"), 0o644),
		w.writeHosts(w.runtime.records()),
	)
}

func (w *podWorker) writeHosts(records []nameRecord) error {
	own := w.hostname()
	if subdomain := w.pod.Spec.Subdomain; subdomain != "" {
		own = fmt.Sprintf("%s.%s.%s.svc.cluster.local %[1]s", own, subdomain, w.pod.Namespace)
	}
	hosts := fmt.Appendf(nil, "127.0.0.1 localhost\n%s %s\n", w.ip, own)
	for _, alias := range w.pod.Spec.HostAliases {
		hosts = fmt.Appendf(hosts, "%s %s\n", alias.IP, strings.Join(alias.Hostnames, " "))
	}
	for _, r := range records {
		hosts = fmt.Appendf(hosts, "%s %[2]s.svc.cluster.local %[2]s.svc.cluster.local. %[2]s.svc %[2]s", r.ip, r.name+"."+r.namespace)
		if r.namespace == w.pod.Namespace {
			hosts = append(hosts, " "+r.name...)
		}
		hosts = append(hosts, '\n')
	}

	w.hostsMu.Lock()
	defer w.hostsMu.Unlock()
	// A mounted file cannot be replaced, and truncating it would fail lookups for
	// a moment. So it is overwritten in one call, and never gets shorter.
	hosts = append(hosts, bytes.Repeat([]byte{'\n'}, max(0, len(w.hosts)-len(hosts)))...)
	if bytes.Equal(hosts, w.hosts) {
		return nil
	}
	f, err := os.OpenFile(filepath.Join(w.dir, "hosts"), os.O_CREATE|os.O_WRONLY, 0o644)
	if err != nil {
		return err
	}
	if _, err = f.Write(hosts); err == nil {
		w.hosts = hosts
	}
	// This cuts only what was left from before the node lost power.
	return errors.Join(err, f.Truncate(int64(len(hosts))), f.Close())
}
