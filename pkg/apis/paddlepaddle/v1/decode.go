package v1

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	kjson "sigs.k8s.io/json"
)

// Undecoded is a stored spec that does not fit the Go types, as one written
// under a CRD without a schema may not. Keeping it lets a list that holds such
// a job be read, and the job be written back unharmed.
type Undecoded struct {
	// JSON is the spec as stored.
	JSON []byte
	// Error says which field does not fit.
	Error string
}

// plainSpec has the fields of TrainingJobSpec without its methods.
type plainSpec TrainingJobSpec

// UnmarshalJSON never fails on well-formed JSON: see Undecoded.
func (s *TrainingJobSpec) UnmarshalJSON(data []byte) error {
	*s = TrainingJobSpec{}
	if err := decode(data, (*plainSpec)(s), "spec"); err != nil {
		*s = TrainingJobSpec{Undecoded: &Undecoded{JSON: bytes.Clone(data), Error: err.Error()}}
	}
	return nil
}

// MarshalJSON writes an undecoded spec back as it was stored.
func (s TrainingJobSpec) MarshalJSON() ([]byte, error) {
	if s.Undecoded != nil {
		return s.Undecoded.JSON, nil
	}
	return json.Marshal(plainSpec(s))
}

// UnmarshalJSON keeps the fields that fit and skips the others, so that a
// status written under a CRD without a schema cannot make a list unreadable.
func (s *TrainingJobStatus) UnmarshalJSON(data []byte) error {
	type plain TrainingJobStatus
	if kjson.UnmarshalCaseSensitivePreserveInts(data, (*plain)(s)) == nil {
		return nil
	}
	*s = TrainingJobStatus{}
	var fields map[string]json.RawMessage
	_ = json.Unmarshal(data, &fields) // A status that is no object has no fields to keep.
	for name, value := range fields {
		field, _ := json.Marshal(map[string]json.RawMessage{name: value})
		// A failed decode may leave half a field behind, so each is tried on a scratch value first.
		if kjson.UnmarshalCaseSensitivePreserveInts(field, &plain{}) == nil {
			_ = kjson.UnmarshalCaseSensitivePreserveInts(field, (*plain)(s))
		}
	}
	return nil
}

// PodTemplate decodes the role's template, or returns an empty one. A field
// that a pod does not have is an error.
func (r *RoleSpec) PodTemplate() (*corev1.PodTemplateSpec, error) {
	template := &corev1.PodTemplateSpec{}
	if r.Template == nil {
		return template, nil
	}
	data, err := json.Marshal(r.Template)
	if err != nil {
		return nil, err
	}
	if err := decode(data, template, "template"); err != nil {
		return nil, err
	}
	unknown, err := kjson.UnmarshalStrict(data, &corev1.PodTemplateSpec{})
	if len(unknown) > 0 {
		return nil, fmt.Errorf("template: %w", unknown[0])
	}
	return template, err
}

// decode unmarshals data into value, and names the field of any error. Errors
// from a field's own decoder, such as a quantity's, come without a path.
func decode[T any](data []byte, value *T, path string) error {
	if err := refuseHugeQuantities(data, path); err != nil {
		return err
	}
	err := kjson.UnmarshalCaseSensitivePreserveInts(data, value)
	if err == nil {
		return nil
	}
	// The last part that fails is the innermost, so its error is the one that fits the path.
	path += locate(data, func(part []byte) bool {
		partErr := kjson.UnmarshalCaseSensitivePreserveInts(part, new(T))
		if partErr != nil {
			err = partErr
		}
		return partErr != nil
	})
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return fmt.Errorf("%s: is a %s, and must be of type %s", path, mismatch.Value, mismatch.Type)
	}
	return fmt.Errorf("%s: %w", path, err)
}
