// Package client calls an agent over HTTP, for the operator and for other agents.
package client

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"time"

	"github.com/ballast/ballast/internal/agent/protocol"
)

// callTimeout bounds a call, apart from the time for which the agent may hold its answer.
const callTimeout = 3 * time.Second

var errUnknownSignature = errors.New("it asks for the whole generation")

// A bare transport follows no redirect and uses no proxy, so that a pod cannot
// send a call anywhere else.
var transport = &http.Transport{
	DialContext:            (&net.Dialer{Timeout: callTimeout}).DialContext,
	IdleConnTimeout:        30 * time.Second,
	MaxResponseHeaderBytes: 4 << 10,
	DisableCompression:     true,
}

// Call sends a request to the agent of a pod, and returns its bounded report.
// An agent that knows a newer generation ignores the request but still reports.
func Call(ctx context.Context, pod protocol.Member, port int32, request protocol.Request) (*protocol.Report, error) {
	timeout := callTimeout
	if request.After != 0 {
		timeout += protocol.HoldTime
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()

	// The generation grows with the job and the agent usually has it, so the
	// first try carries only its signature.
	signatureOnly := request
	signatureOnly.Envelope = &protocol.Envelope{Signature: request.Envelope.Signature}
	report, err := post(ctx, pod, port, signatureOnly)
	if errors.Is(err, errUnknownSignature) {
		return post(ctx, pod, port, request)
	}
	return report, err
}

func post(ctx context.Context, pod protocol.Member, port int32, request protocol.Request) (*protocol.Report, error) {
	body, err := json.Marshal(request)
	if err != nil {
		return nil, err
	}
	url := "http://" + net.JoinHostPort(pod.IP, strconv.Itoa(int(port))) + protocol.Path
	call, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	response, err := transport.RoundTrip(call)
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	switch response.StatusCode {
	case http.StatusOK, http.StatusConflict:
		return protocol.ReadReport(response.Body, pod.UID)
	case http.StatusPreconditionRequired:
		return nil, errUnknownSignature
	}
	return nil, fmt.Errorf("it answers with HTTP status %d", response.StatusCode)
}
