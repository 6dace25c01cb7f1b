package v1

import (
	"bytes"
	"encoding/json"

	kjson "sigs.k8s.io/json"
)

// plainScheduledSpec has the fields of ScheduledTrainingJobSpec without its methods.
type plainScheduledSpec ScheduledTrainingJobSpec

// UnmarshalJSON never fails on well-formed JSON: see Undecoded.
func (s *ScheduledTrainingJobSpec) UnmarshalJSON(data []byte) error {
	*s = ScheduledTrainingJobSpec{}
	if err := decode(data, (*plainScheduledSpec)(s), "spec"); err != nil {
		*s = ScheduledTrainingJobSpec{Undecoded: &Undecoded{JSON: bytes.Clone(data), Error: err.Error()}}
	}
	return nil
}

// MarshalJSON writes an undecoded spec back as it was stored.
func (s ScheduledTrainingJobSpec) MarshalJSON() ([]byte, error) {
	if s.Undecoded != nil {
		return s.Undecoded.JSON, nil
	}
	return json.Marshal(plainScheduledSpec(s))
}

// UnmarshalJSON drops a status that does not fit, such as one with a time that the
// schema admits and Go does not, so that it cannot make a list unreadable. The
// ObservedSchedule that it leaves matches no spec, so the schedule starts again from
// the present time and repeats no run.
func (s *ScheduledTrainingJobStatus) UnmarshalJSON(data []byte) error {
	type plain ScheduledTrainingJobStatus
	if kjson.UnmarshalCaseSensitivePreserveInts(data, (*plain)(s)) != nil {
		*s = ScheduledTrainingJobStatus{ObservedSchedule: "unreadable"}
	}
	return nil
}
