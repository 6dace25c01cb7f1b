package v1

import (
	"bytes"
	"encoding/json"
	"errors"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	kjson "sigs.k8s.io/json"
)

// SecretReferences is a list of Secrets. In a manifest a list of one may be
// written as that one {name} alone.
type SecretReferences struct {
	Items []corev1.LocalObjectReference `json:"-"`
	// Malformed is the JSON of a value in neither form. The schema can refuse no edit
	// of this field, so a bad one must leave the rest of the spec readable.
	Malformed Opaque `json:"-"`
}

// ErrPullSecrets is the error of a spec whose only fault is malformed SecretReferences.
var ErrPullSecrets = errors.New("must be {name: SECRET} or a list of them")

// UnmarshalJSON accepts both forms, and keeps any other.
func (r *SecretReferences) UnmarshalJSON(data []byte) error {
	list := data
	if bytes.HasPrefix(data, []byte("{")) {
		list = []byte("[" + string(data) + "]")
	}
	*r = SecretReferences{}
	unknown, err := kjson.UnmarshalStrict(list, &r.Items)
	if err != nil || len(unknown) > 0 {
		*r = SecretReferences{Malformed: bytes.Clone(data)}
	}
	return nil
}

// MarshalJSON writes a list, or what was kept.
func (r SecretReferences) MarshalJSON() ([]byte, error) {
	if r.Malformed != nil {
		return r.Malformed, nil
	}
	return json.Marshal(r.Items)
}

// Resources is a container's resources that encode as they were written, for as
// long as their values are unchanged. The schema can compare quantities only as
// text, so writing 0.5 back as 500m would be refused as an edit.
type Resources struct {
	corev1.ResourceRequirements `json:",inline"`
	// Written is the JSON from which the resources were decoded, if they were.
	Written Opaque `json:"-"`
}

// UnmarshalJSON remembers its input.
func (r *Resources) UnmarshalJSON(data []byte) error {
	*r = Resources{Written: bytes.Clone(data)}
	return kjson.UnmarshalCaseSensitivePreserveInts(data, &r.ResourceRequirements)
}

// MarshalJSON writes the JSON that was decoded, unless the values have changed since.
func (r Resources) MarshalJSON() ([]byte, error) {
	var written Resources
	err := written.UnmarshalJSON(r.Written)
	if err == nil && equality.Semantic.DeepEqual(written.ResourceRequirements, r.ResourceRequirements) {
		return r.Written, nil
	}
	return json.Marshal(r.ResourceRequirements)
}

// Opaque is the JSON of a field that is kept as written and has no effect.
type Opaque []byte

// MarshalJSON returns the value as it was written.
func (o Opaque) MarshalJSON() ([]byte, error) { return json.RawMessage(o).MarshalJSON() }

// UnmarshalJSON keeps any value.
func (o *Opaque) UnmarshalJSON(data []byte) error { return (*json.RawMessage)(o).UnmarshalJSON(data) }
