package trainingjob

import (
	"context"
	"strings"

	"github.com/go-logr/logr"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/ballast/ballast/internal/job/decide"
	v1 "github.com/ballast/ballast/pkg/apis/paddlepaddle/v1"
)

// maxNote is how many bytes the note of an event may have. The API server allows 1,024.
const maxNote = 1000

// announce tells of a decision whose status is stored, in events and in the log.
func (r *reconciler) announce(ctx context.Context, job *v1.TrainingJob, decision *decide.Decision, memory *memory) {
	for _, event := range decision.Events {
		r.recordEvent(ctx, job, event)
	}
	for _, retired := range decision.Retired {
		memory.whyRetired[retired.Pod.UID] = retired.Why
	}
	for _, generation := range decision.Formed {
		debugLog(ctx).Info("Formed a generation", "generation", generation.Number, "members", generation.Pods, "why", generation.Why)
		if generation.Resize {
			memory.unmeasuredResize = generation.Number
		}
	}
}

func (r *reconciler) recordEvent(ctx context.Context, job *v1.TrainingJob, event decide.Event) {
	log.FromContext(ctx).Info(event.Note, "event", event.Reason)
	note := strings.ToValidUTF8(event.Note[:min(len(event.Note), maxNote)], "")
	r.recorder.Eventf(job, nil, event.Type, event.Reason, event.Reason, "%s", note)
}

func debugLog(ctx context.Context) logr.Logger { return log.FromContext(ctx).V(1) }
