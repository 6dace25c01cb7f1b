package podspec

import (
	"crypto/sha256"
	"fmt"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	v1 "github.com/ballast/ballast/pkg/apis/paddlepaddle/v1"
)

const (
	// maxBaseName leaves room in a DNS label for "-trainer-2047-" and an attempt.
	maxBaseName = 42
	// hashBytes is how much of a name's hash tells apart names that were cut to the same text.
	hashBytes = 6
)

// Slot is a place in a job that one pod at a time fills.
type Slot struct {
	Role  v1.Role
	Index int32
}

// String returns the form that the job's status uses, such as trainer-0.
func (s Slot) String() string { return string(s.Role) + "-" + strconv.Itoa(int(s.Index)) }

// ParseSlot is the inverse of String.
func ParseSlot(text string) Slot {
	role, index, _ := strings.Cut(text, "-")
	number, _ := strconv.ParseInt(index, 10, 32)
	return Slot{v1.Role(role), int32(number)}
}

// Identify reads a pod's slot and attempt from its labels.
func Identify(pod *corev1.Pod) (slot Slot, attempt int32, ok bool) {
	index, indexErr := strconv.ParseInt(pod.Labels[v1.LabelIndex], 10, 32)
	number, attemptErr := strconv.ParseInt(pod.Labels[v1.LabelAttempt], 10, 32)
	slot = Slot{Role: v1.Role(pod.Labels[v1.LabelRole]), Index: int32(index)}
	return slot, int32(number), indexErr == nil && attemptErr == nil
}

// BaseName returns the name of a job's Service, with which the names of its pods
// start. It is the job's name if that is a short DNS label.
func BaseName(job string) string {
	if len(job) <= maxBaseName && len(validation.IsDNS1035Label(job)) == 0 {
		return job
	}
	label := strings.ReplaceAll(job, ".", "-")
	// A job's name may start with a digit, and a Service's may not.
	startsWithLetter := label != "" && 'a' <= label[0] && label[0] <= 'z'
	if !startsWithLetter {
		label = "j" + label
	}
	return withHash(label, job, maxBaseName)
}

// LabelValue returns the job's name as it stands in labels.
func LabelValue(job string) string {
	if len(job) <= validation.LabelValueMaxLength {
		return job
	}
	return withHash(job, job, validation.LabelValueMaxLength)
}

// withHash shortens text to a limit, and keeps it distinct by a hash of name.
func withHash(text, name string, limit int) string {
	hash := sha256.Sum256([]byte(name))
	suffix := fmt.Sprintf("-%x", hash[:hashBytes])
	kept := text[:min(len(text), limit-len(suffix))]
	return strings.TrimRight(kept, "-.") + suffix
}

// Hostname returns the host name that every attempt in a slot has.
func Hostname(job string, slot Slot) string { return BaseName(job) + "-" + slot.String() }

// PodName returns the name of one attempt in a slot.
func PodName(job string, slot Slot, attempt int32) string {
	return fmt.Sprintf("%s-%d", Hostname(job, slot), attempt)
}

// ParsePodName is the inverse of PodName.
func ParsePodName(job, name string) (slot Slot, attempt int32, ok bool) {
	// What follows the base name is ROLE-INDEX-ATTEMPT.
	parts := strings.Split(strings.TrimPrefix(name, BaseName(job)+"-"), "-")
	if len(parts) != 3 {
		return Slot{}, 0, false
	}
	number, err := strconv.ParseInt(parts[2], 10, 32)
	return ParseSlot(parts[0] + "-" + parts[1]), int32(number), err == nil
}
