package hollow

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

// ExitAnnotation, followed by a container's name, is the pod annotation that
// makes the container exit. Its value is an Exit.
const ExitAnnotation = "exit.sandbox.ballast/"

// Exit says how a hollow container ends. The pod's restart policy applies.
type Exit struct {
	Code int32
	// After counts from the container's start or from the annotation, whichever is later.
	After time.Duration
	// Times is the restart count from which the container stays up. Zero means never.
	Times int32
	// Reason, such as OOMKilled, and Message go into the status.
	Reason, Message string
}

// String is the annotation's value, such as "1,after=2s,times=3".
func (e Exit) String() string {
	text := strconv.Itoa(int(e.Code))
	if e.After != 0 {
		text += ",after=" + e.After.String()
	}
	if e.Times != 0 {
		text += fmt.Sprintf(",times=%d", e.Times)
	}
	if e.Reason != "" {
		text += ",reason=" + e.Reason
	}
	if e.Message != "" {
		text += ",message=" + e.Message
	}
	return text
}

// ParseExit is the inverse of String. The message comes last and may hold commas.
func ParseExit(text string) (Exit, error) {
	var e Exit
	first, rest, _ := strings.Cut(text, ",")
	code, err := strconv.ParseUint(strings.TrimSpace(first), 10, 8)
	e.Code = int32(code)
	for err == nil && strings.TrimSpace(rest) != "" {
		key, tail, _ := strings.Cut(rest, "=")
		var value string
		value, rest, _ = strings.Cut(tail, ",")
		value = strings.TrimSpace(value)
		switch strings.TrimSpace(key) {
		case "after":
			e.After, err = time.ParseDuration(value)
		case "times":
			var times uint64
			times, err = strconv.ParseUint(value, 10, 31)
			e.Times = int32(times)
		case "reason":
			e.Reason = value
		case "message":
			e.Message = tail
			rest = ""
		default:
			err = fmt.Errorf("unknown key %q", key)
		}
	}
	if err != nil {
		return Exit{}, fmt.Errorf("%q is not CODE[,after=DURATION][,times=N][,reason=WORD][,message=TEXT]: %w", text, err)
	}
	return e, nil
}
