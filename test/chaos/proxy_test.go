package chaos

import (
	"bytes"
	"errors"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
)

// proxy stands between one operator and the API server, which it calls as the
// chart's service account. All replicas share that account, so the proxy adds its
// replica's name to the user agent, which the audit log keeps.
type proxy struct {
	*httptest.Server
	forward http.Handler

	mu     sync.Mutex
	tricks []*trick
	// stalls holds, by resource, until when its watches deliver nothing.
	stalls map[string]time.Time
}

// trick is played on the next request that it fits.
type trick struct {
	fits   func(*http.Request) bool
	play   func(w http.ResponseWriter, request *http.Request, forward http.Handler)
	played chan struct{}
}

// startProxy returns a proxy that calls renewed when its operator has written the Lease.
func (r *run) startProxy(name string, renewed func()) *proxy {
	config := r.OperatorConfig(r.t)
	transport, err := rest.TransportFor(config)
	require.NoError(r.t, err)
	target, err := url.Parse(config.Host)
	require.NoError(r.t, err)

	p, quiet := &proxy{stalls: map[string]time.Time{}}, log.New(io.Discard, "", 0)
	p.forward = &httputil.ReverseProxy{
		Rewrite: func(request *httputil.ProxyRequest) {
			request.SetURL(target)
			request.Out.Header.Set("User-Agent", request.In.UserAgent()+" "+name)
		},
		Transport: transport, FlushInterval: -1, ErrorLog: quiet,
		ErrorHandler: func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) },
		ModifyResponse: func(response *http.Response) error {
			if response.StatusCode == http.StatusForbidden {
				return r.noteDenial(response)
			}
			if at := response.Request.URL; at.Query().Get("watch") == "true" {
				response.Body = stallingBody{response.Body, p, path.Base(at.Path)}
			} else if onLease(response.Request) && response.Request.Method != http.MethodGet && response.StatusCode < 300 {
				renewed()
			}
			return nil
		},
	}
	p.Server = httptest.NewUnstartedServer(p)
	p.TLS, p.EnableHTTP2, p.Config.ErrorLog = r.ServerTLS(), true, quiet
	p.StartTLS()
	return p
}

// noteDenial keeps the message of a refusal, and leaves the response as it was.
func (r *run) noteDenial(response *http.Response) error {
	body, err := io.ReadAll(response.Body)
	if err := errors.Join(err, response.Body.Close()); err != nil {
		return err
	}
	response.Body = io.NopCloser(bytes.NewReader(body))
	status := &metav1.Status{}
	if _, _, err := scheme.Codecs.UniversalDeserializer().Decode(body, nil, status); err != nil {
		status.Message = string(body)
	}
	r.denials.add(status.Message, 1)
	return nil
}

func onLease(request *http.Request) bool { return strings.Contains(request.URL.Path, "/leases") }

func (p *proxy) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	if t := p.take(func(t *trick) bool { return t.fits(request) }); t != nil {
		close(t.played)
		t.play(w, request, p.forward)
		return
	}
	p.forward.ServeHTTP(w, request)
}

func (p *proxy) take(wanted func(*trick) bool) *trick {
	p.mu.Lock()
	defer p.mu.Unlock()
	i := slices.IndexFunc(p.tricks, wanted)
	if i < 0 {
		return nil
	}
	t := p.tricks[i]
	p.tricks = slices.Delete(p.tricks, i, i+1)
	return t
}

// offer reports whether a request came for a trick within a second.
func (p *proxy) offer(t *trick) bool {
	t.played = make(chan struct{})
	p.mu.Lock()
	p.tricks = append(p.tricks, t)
	p.mu.Unlock()
	select {
	case <-t.played:
	case <-time.After(time.Second):
	}
	return p.take(func(other *trick) bool { return other == t }) == nil
}

func (p *proxy) stall(resource string, period time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.stalls[resource] = time.Now().Add(period)
}

type stallingBody struct {
	io.ReadCloser
	proxy    *proxy
	resource string
}

func (b stallingBody) Read(into []byte) (int, error) {
	n, err := b.ReadCloser.Read(into)
	b.proxy.mu.Lock()
	until := b.proxy.stalls[b.resource]
	b.proxy.mu.Unlock()
	time.Sleep(time.Until(until))
	return n, err
}
