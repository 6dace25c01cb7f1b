package process

import (
	"bytes"
	"fmt"
	"io"
	"math"
	"net/http"
	"os"
	"strconv"
	"time"
)

// ServeLogs answers the API server's request to a kubelet for
// /containerLogs/{namespace}/{pod}/{container}.
func (r *Runtime) ServeLogs(out http.ResponseWriter, request *http.Request) {
	query := request.URL.Query()
	namespace, pod, container := request.PathValue("namespace"), request.PathValue("pod"), request.PathValue("container")
	log, done, err := r.openLog(namespace, pod, container, query.Get("previous") == "true")
	if err != nil {
		http.Error(out, err.Error(), http.StatusBadRequest)
		return
	}
	defer func() { _ = log.Close() }()
	rest := &io.LimitedReader{R: log, N: math.MaxInt64}
	if limit, err := strconv.ParseInt(query.Get("limitBytes"), 10, 64); err == nil {
		rest.N = limit
	}
	if n, err := strconv.Atoi(query.Get("tailLines")); err == nil {
		written, _ := io.ReadAll(log)
		rest.R = io.MultiReader(bytes.NewReader(lastLines(written, n)), log)
	}
	out.Header().Set("Content-Type", "text/plain")
	follow := query.Get("follow") == "true" && done != nil
	for {
		_, err := io.Copy(out, rest)
		if err != nil || !follow || rest.N == 0 {
			return
		}
		rest.R = log
		_ = http.NewResponseController(out).Flush()
		select {
		case <-request.Context().Done():
			return
		case <-done:
			// One more round copies the container's last output.
			follow = false
		case <-time.After(100 * time.Millisecond):
		}
	}
}

// openLog also returns a channel that closes when the log stops growing, or nil
// if it has.
func (r *Runtime) openLog(namespace, pod, container string, previous bool) (*os.File, <-chan struct{}, error) {
	w, t, err := r.find(namespace, pod, container)
	if err != nil {
		return nil, nil, err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	restart := t.Status.RestartCount
	waiting := t.Status.State.Waiting
	restarted := t.Status.LastTerminationState.Terminated != nil
	var done <-chan struct{}
	switch {
	case previous && !restarted:
		return nil, nil, fmt.Errorf("previous terminated container %q in pod %q not found", container, pod)
	case waiting != nil && !restarted:
		return nil, nil, fmt.Errorf("container %q in pod %q is waiting to start: %s", container, pod, waiting.Reason)
	case previous && waiting == nil:
		restart--
	case t.process != nil:
		done = t.process.Done()
	}
	log, err := os.Open(w.logPath(t, restart))
	return log, done, err
}

func lastLines(text []byte, n int) []byte {
	start := len(text)
	for ; n > 0 && start > 0; n-- {
		start = bytes.LastIndexByte(text[:start-1], '\n') + 1
	}
	return text[start:]
}
