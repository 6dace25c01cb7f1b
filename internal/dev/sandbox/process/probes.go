package process

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"iter"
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

// probeAll runs a container's probes until ctx ends. It calls unhealthy, which must end
// ctx, when the startup or the liveness probe fails.
func (w *podWorker) probeAll(ctx context.Context, t *task, process *container.Container, unhealthy func()) {
	for ok := range w.verdicts(ctx, t, process, "Startup", t.Spec.StartupProbe) {
		if ok {
			break
		}
		unhealthy()
	}
	if ctx.Err() != nil {
		return
	}
	w.markStarted(t)

	var liveness sync.WaitGroup
	liveness.Go(func() {
		for ok := range w.verdicts(ctx, t, process, "Liveness", t.Spec.LivenessProbe) {
			if !ok {
				unhealthy()
			}
		}
	})
	for ok := range w.verdicts(ctx, t, process, "Readiness", t.Spec.ReadinessProbe) {
		w.change(func() { t.Status.Ready = ok })
	}
	liveness.Wait()
}

// verdicts runs a probe until ctx ends, and yields its result whenever enough tries in a
// row agree. A nil probe yields nothing.
func (w *podWorker) verdicts(ctx context.Context, t *task, process *container.Container, kind string, p *corev1.Probe) iter.Seq[bool] {
	return func(yield func(ok bool) bool) {
		if p == nil {
			return
		}
		var successes, failures int32
		for delay := p.InitialDelaySeconds; sleep(ctx, time.Duration(delay)*time.Second); delay = p.PeriodSeconds {
			try, cancel := context.WithTimeout(ctx, time.Duration(p.TimeoutSeconds)*time.Second)
			err := w.runHandler(try, t, process, p.ProbeHandler)
			cancel()
			if ctx.Err() != nil {
				return
			}
			if err == nil {
				successes++
				failures = 0
			} else {
				successes = 0
				failures++
				w.warn("Unhealthy", fmt.Errorf("%s probe failed: %w", kind, err))
			}
			if successes < p.SuccessThreshold && failures < p.FailureThreshold {
				continue
			}
			if !yield(err == nil) {
				return
			}
		}
	}
}

// runHandler performs a probe or hook. Network ones always go to the pod's own address.
func (w *podWorker) runHandler(ctx context.Context, t *task, process *container.Container, h corev1.ProbeHandler) error {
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

func (w *podWorker) address(t *task, port intstr.IntOrString) string {
	number := port.IntVal
	for _, named := range t.Spec.Ports {
		if port.Type == intstr.String && named.Name == port.StrVal {
			number = named.ContainerPort
		}
	}
	return net.JoinHostPort(w.ip, strconv.Itoa(int(number)))
}
