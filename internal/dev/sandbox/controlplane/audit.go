package controlplane

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"time"
)

// NodeUser is who the stand-in nodes authenticate as.
const NodeUser = "sandbox-nodes"

const auditPolicy = `apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules:
- level: None
  users: [` + NodeUser + `]
  resources: [{group: coordination.k8s.io}]
- level: Metadata
  verbs: [create, update, patch, delete, deletecollection]
`

// Write is one request to change something, whether or not it succeeded.
type Write struct {
	Time                                   time.Time
	User, UserAgent, Verb                  string
	Resource, Subresource, Namespace, Name string
	Code                                   int
}

// Writes returns the audit log so far, oldest first, without node heartbeats.
func (c *ControlPlane) Writes() ([]Write, error) {
	if !c.opts.Audit {
		return nil, errors.New("the audit log is off: set Options.Audit")
	}
	log, err := os.ReadFile(c.path("audit.log"))
	if err != nil {
		return nil, err
	}
	var writes []Write
	// The API server may be part of the way through the last line.
	for line := range bytes.Lines(log[:bytes.LastIndexByte(log, '\n')+1]) {
		var e struct {
			RequestReceivedTimestamp time.Time
			Verb, UserAgent          string
			User                     struct{ Username string }
			ObjectRef                struct{ Resource, Subresource, Namespace, Name string }
			ResponseStatus           struct{ Code int }
		}
		if err := json.Unmarshal(line, &e); err != nil {
			return nil, fmt.Errorf("reading the audit log: %w", err)
		}
		writes = append(writes, Write{
			Time: e.RequestReceivedTimestamp, User: e.User.Username, UserAgent: e.UserAgent, Verb: e.Verb,
			Resource: e.ObjectRef.Resource, Subresource: e.ObjectRef.Subresource,
			Namespace: e.ObjectRef.Namespace, Name: e.ObjectRef.Name, Code: e.ResponseStatus.Code,
		})
	}
	return writes, nil
}
