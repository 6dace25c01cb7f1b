package process

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/ballast/ballast/internal/dev/sandbox/container"
)

// Like the kubelet's, this client checks no certificate. It follows no redirect,
// which could lead off the machine.
var probeClient = &http.Client{
	Transport:     &http.Transport{DisableKeepAlives: true, TLSClientConfig: &tls.Config{InsecureSkipVerify: true}},
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

// probeAll runs a container's probes until ctx ends, which unhealthy brings about.
func (w *worker) probeAll(ctx context.Context, t *task, process *container.Container, unhealthy func()) {
	// probe calls verdict whenever a threshold is met, until verdict returns false.
	probe := func(kind string, p *corev1.Probe, verdict func(ok bool) bool) {
		if p == nil {
			return
		}
		var successes, failures int32
		for delay := p.InitialDelaySeconds; sleep(ctx, time.Duration(delay)*time.Second); delay = p.PeriodSeconds {
			attempt, cancel := context.WithTimeout(ctx, time.Duration(p.TimeoutSeconds)*time.Second)
			err := w.act(attempt, t, process, p.ProbeHandler)
			cancel()
			if ctx.Err() != nil {
				return
			}
			if err == nil {
				successes, failures = successes+1, 0
			} else {
				successes, failures = 0, failures+1
				w.warn("Unhealthy", fmt.Errorf("%s probe failed: %w", kind, err))
			}
			if (successes >= p.SuccessThreshold || failures >= p.FailureThreshold) && !verdict(err == nil) {
				return
			}
		}
	}
	mustPass := func(ok bool) bool {
		if !ok {
			unhealthy()
		}
		return ok
	}
	probe("Startup", t.Spec.StartupProbe, func(ok bool) bool { mustPass(ok); return false })
	if ctx.Err() != nil {
		return
	}
	w.markStarted(t)
	var liveness sync.WaitGroup
	liveness.Go(func() { probe("Liveness", t.Spec.LivenessProbe, mustPass) })
	probe("Readiness", t.Spec.ReadinessProbe, func(ok bool) bool {
		w.change(func() { t.Status.Ready = ok })
		return true
	})
	liveness.Wait()
}

// act performs a probe or hook. Network ones always go to the pod's own address.
func (w *worker) act(ctx context.Context, t *task, process *container.Container, h corev1.ProbeHandler) error {
	switch {
	case h.Exec != nil:
		return process.Exec(ctx, h.Exec.Command)
	case h.TCPSocket != nil:
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", w.address(t, h.TCPSocket.Port))
		if err != nil {
			return err
		}
		return conn.Close()
	case h.HTTPGet != nil:
		url := fmt.Sprintf("%s://%s/%s", strings.ToLower(string(cmp.Or(h.HTTPGet.Scheme, corev1.URISchemeHTTP))),
			w.address(t, h.HTTPGet.Port), strings.TrimPrefix(h.HTTPGet.Path, "/"))
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
		if err != nil {
			return err
		}
		for _, header := range h.HTTPGet.HTTPHeaders {
			request.Header.Add(header.Name, header.Value)
		}
		response, err := probeClient.Do(request)
		if err != nil {
			return err
		}
		_ = response.Body.Close()
		if response.StatusCode >= http.StatusBadRequest {
			return fmt.Errorf("HTTP status %d", response.StatusCode)
		}
		return nil
	}
	return errors.New("the sandbox runs only exec, httpGet and tcpSocket handlers")
}

func (w *worker) address(t *task, port intstr.IntOrString) string {
	number := port.IntVal
	for _, named := range t.Spec.Ports {
		if port.Type == intstr.String && named.Name == port.StrVal {
			number = named.ContainerPort
		}
	}
	return net.JoinHostPort(w.ip, strconv.Itoa(int(number)))
}
