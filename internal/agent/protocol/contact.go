package protocol

import (
	"time"

	"k8s.io/apimachinery/pkg/types"
)

// Endpoint is where the agent of one pod listens.
type Endpoint struct {
	UID  types.UID
	IP   string
	Port int32
}

// Contact is what the operator knows of an agent.
type Contact struct {
	// Report is its latest answer, if any, and Received when that came.
	Report   *Report
	Received time.Time
	// Problem is empty if the latest call succeeded. Otherwise it says why calls began to fail.
	Problem string
	// Since is when it began to answer, or to fail.
	Since time.Time
}

// Answers reports whether the latest call succeeded.
func (c Contact) Answers() bool { return c.Report != nil && c.Problem == "" }
