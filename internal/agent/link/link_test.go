package link_test

import (
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/types"

	"github.com/ballast/ballast/internal/agent/link"
	"github.com/ballast/ballast/internal/agent/protocol"
)

func TestPodsThatMisbehaveAreNamedAndDelayNobody(t *testing.T) {
	var redirected, calls atomic.Int32
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { redirected.Add(1) }))
	defer elsewhere.Close()
	answer := func(text string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, text) }
	}
	pods := map[string]struct {
		handler http.HandlerFunc
		problem string
	}{
		"honest":   {answer(`{"pod":"honest","revision":1}`), ""},
		"restless": {func(w http.ResponseWriter, r *http.Request) { calls.Add(1); answer(`{"pod":"restless"}`)(w, r) }, ""},
		"huge":     {answer(strings.Repeat(" ", 2*protocol.MaxReport)), "longer than"},
		"garbled":  {answer(`<html>`), "not a report"},
		"impostor": {answer(`{"pod":"honest"}`), "another pod"},
		"redirect": {http.RedirectHandler(elsewhere.URL, http.StatusTemporaryRedirect).ServeHTTP, "307"},
		"slow": {func(w http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body)
			w.(http.Flusher).Flush()
			<-r.Context().Done()
		}, "timed out"},
	}

	start, links := time.Now(), link.New(func(types.NamespacedName) {})
	for name, pod := range pods {
		server := httptest.NewServer(pod.handler)
		t.Cleanup(server.Close)
		address := server.Listener.Addr().(*net.TCPAddr)
		links.Follow(t.Context(), types.NamespacedName{Name: name}, &protocol.Envelope{}, []protocol.Endpoint{{UID: types.UID(name), IP: address.IP.String(), Port: int32(address.Port)}})
	}
	contact := func(name string) protocol.Contact {
		return links.Contacts(types.NamespacedName{Name: name})[types.UID(name)]
	}
	for name, pod := range pods {
		require.EventuallyWithT(t, func(c *assert.CollectT) {
			assert.Equal(c, pod.problem == "", contact(name).Answers())
			assert.Contains(c, contact(name).Problem, pod.problem)
		}, time.Minute, 10*time.Millisecond, name)
	}
	assert.True(t, contact("honest").Since.Before(contact("slow").Since))
	assert.Zero(t, redirected.Load())
	assert.LessOrEqual(t, float64(calls.Load()), 21+5*time.Since(start).Seconds(), "calls to one agent are rate-limited")

	links.Follow(t.Context(), types.NamespacedName{Name: "honest"}, nil, nil)
	assert.Empty(t, links.Contacts(types.NamespacedName{Name: "honest"}))
}
