package protocol

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
)

const (
	// Path is where an agent takes requests.
	Path = "/v1/sync"
	// MaxRequest bounds a request in bytes. It holds the largest generation twice over.
	MaxRequest = 2 << 20
	// MaxReport bounds an answer in bytes.
	MaxReport = 32 << 10
)

// ErrOtherPod means that the address no longer belongs to the pod.
var ErrOtherPod = errors.New("another pod answers at its address")

// ReadReport reads and bounds the answer of the pod with a UID.
func ReadReport(body io.Reader, uid string) (*Report, error) {
	data, err := io.ReadAll(io.LimitReader(body, MaxReport+1))
	if err != nil {
		return nil, err
	}
	if len(data) > MaxReport {
		return nil, fmt.Errorf("its answer is longer than %d bytes", MaxReport)
	}
	report := &Report{}
	if json.Unmarshal(data, report) != nil {
		return nil, errors.New("its answer is not a report")
	}
	if report.Pod != uid {
		return nil, ErrOtherPod
	}
	report.Bound()
	return report, nil
}
