package decide

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestANodeThatRebootsSpendsNoRetry(t *testing.T) {
	for _, spec := range []string{tolerantSpec, collectiveSpec} {
		for _, initializing := range []bool{false, true} {
			w := running(t, spec, 2)
			w.exit(t0, 255)
			status := &w.pod(t0).Status
			status.ContainerStatuses[0].State.Terminated.Reason = "Unknown"
			if initializing {
				status.InitContainerStatuses, status.ContainerStatuses = status.ContainerStatuses, nil
			}
			d := w.step()
			assert.Zero(t, d.Status.Failed, spec)
			assert.Equal(t, []string{t0}, names(d.Delete), spec)
		}
	}

	w := running(t, tolerantSpec, 2)
	w.exit(t0, 255)
	assert.EqualValues(t, 1, w.step().Status.Failed, "a script's own exit code 255 is a crash")
}
