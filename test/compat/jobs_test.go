package compat

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ballast/ballast/internal/dev/sandbox"
	v1 "github.com/ballast/ballast/pkg/apis/paddlepaddle/v1"
	"github.com/ballast/ballast/test/harness"
)

// Each job is named for the phase in which the release leaves it.
var (
	phases = map[string]v1.Phase{
		"pending":   v1.PhasePending,
		"creating":  v1.PhaseCreating,
		"running":   v1.PhaseRunning,
		"scaling":   v1.PhaseScaling,
		"suspended": v1.PhaseSuspended,
		"succeeded": v1.PhaseSucceeded,
		"failed":    v1.PhaseFailed,
		"timeout":   v1.PhaseTimeout,
	}
	collectiveJobs = []string{"creating", "running", "scaling"}
)

// collective is the spec of a job that runs ring.py. Its new pods cannot start
// while its folder has a file named hold.
func collective(name string) string {
	return fmt.Sprintf(`
		image: ring
		frame_work: {name: pytorch, type: collective}
		notify: [chat]
		progress: {pattern: 'step (\d+)', total: 1000000}
		trainer:
			entrypoint: python3 -B /scripts/ring.py
			workspace: /jobs/%[1]s
			min-instance: 1
			max-instance: 1
			resources: {requests: {cpu: 10m, memory: 64Mi}}
			node_selector: {sandbox.ballast/kind: process}
			template: {spec: {initContainers: [
				{name: hold, image: ring, command: [sh, -c, 'while [ -e /jobs/%[1]s/hold ]; do sleep 0.2; done']}]}}`, name)
}

// oldStyle is the spec of a job on the hollow node, whose pods run until they are told to exit.
const oldStyle = `
	image: paddle
	notify: [chat]
	trainer:
		entrypoint: python train.py
		resources: {requests: {cpu: 500m}}
		node_selector: {sandbox.ballast/kind: hollow}`

const schedule = `
apiVersion: paddlepaddle.org/v1
kind: ScheduledTrainingJob
metadata: {name: often}
spec:
  schedule: '@every 2s'
  timeZone: Asia/Shanghai
  concurrencyPolicy: Forbid
  jobTemplate:
    metadata: {labels: {team: vision}}
    spec: {image: paddle, local_job: true, trainer: {node_selector: {sandbox.ballast/kind: hollow}}}
`

// fillWithJobs has the running operator bring a job into each phase, and a schedule
// through a run, in ways that fill most fields of their statuses.
func (s *site) fillWithJobs() {
	s.hold("creating")
	s.Submit("creating", collective("creating"))
	s.Submit("scaling", collective("scaling"))
	s.Submit("running", collective("running"), `{backoffLimit: 0, dashboard: {port: 6006}}`)
	s.Apply(schedule)
	s.Submit("pending", oldStyle, `trainer: {resources: {requests: {cpu: "100"}}}`)
	s.Submit("timeout", oldStyle, `activeDeadlineSeconds: 1`)
	s.Submit("succeeded", oldStyle, `trainer: {min-instance: 2}`)
	s.Submit("failed", oldStyle, `{backoffLimit: 1, exitCodeRules: [{exitCodes: [3], action: FailJob}]}`)
	s.Submit("suspended", oldStyle, `
		fault_tolerant: true
		trainer: {max-instance: 2}
		master: {node_selector: {sandbox.ballast/kind: hollow}}
		pserver: {node_selector: {sandbox.ballast/kind: hollow}}`)

	s.Exit("succeeded-trainer-0-0", sandbox.Exit{})
	s.Exit("succeeded-trainer-1-0", sandbox.Exit{})
	s.Exit("failed-trainer-0-0", sandbox.Exit{Code: 137, Reason: "OOMKilled"})
	s.Exit("failed-trainer-0-1", sandbox.Exit{Code: 3, Message: "the data is missing"})
	s.AwaitSize("suspended", 2)
	s.Exit("suspended-pserver-0-0", sandbox.Exit{Code: 1, Times: 1})
	s.Await("suspended", func(status *v1.TrainingJobStatus) bool { return len(status.PserverRestarts) > 0 })
	s.Edit("suspended", "{suspend: true}")
	s.finishScheduledRun()

	s.awaitSteps("scaling", 1)
	harness.WriteFile(s.t, s.file("scaling", "crash-0"), "")
	s.Await("scaling", func(status *v1.TrainingJobStatus) bool { return status.Failed == 1 && status.Phase == v1.PhaseRunning })
	s.hold("scaling")
	s.Edit("scaling", "{trainer: {max-instance: 2}}")

	s.awaitSteps("running", 1)
	s.resize("running", 2)
	s.awaitMeasurements("running")

	for name, phase := range phases {
		s.Await(name, func(status *v1.TrainingJobStatus) bool { return status.Phase == phase })
		s.Eventually(func(c *assert.CollectT) { assert.True(c, atRest(&s.Job(name).Status), name) })
	}
	s.Eventually(func(c *assert.CollectT) {
		status := s.schedule().Status
		assert.NotEmpty(c, status.Active)
		assert.NotEmpty(c, status.Skipped)
	})
}

// atRest reports whether the operator has finished what follows a change of phase.
func atRest(status *v1.TrainingJobStatus) bool {
	if status.Notifications != nil {
		for _, notification := range status.Notifications.Items {
			if slices.ContainsFunc(notification.Deliveries, func(d v1.Delivery) bool { return d.State == v1.DeliveryPending }) {
				return false
			}
		}
	}
	return status.Released == status.Phase.Finished()
}

// awaitMeasurements waits until a job's status has a speed and the pause of a resize.
// Progress alone is written only once a minute, so this edits the spec to cause writes.
func (s *site) awaitMeasurements(name string) {
	edits := 0
	s.Eventually(func(c *assert.CollectT) {
		job := s.Job(name)
		if progress := job.Status.Progress; progress != nil && progress.Speed > 0 && progress.PauseSeconds > 0 {
			return
		}
		edits++
		assert.NoError(c, s.TryPatch(job, fmt.Sprintf("spec: {ttlSecondsAfterFinished: %d}", 86400+edits)))
		c.Errorf("job %s has the progress %+v", name, job.Status.Progress)
	})
}

func (s *site) schedule() *v1.ScheduledTrainingJob {
	often := &v1.ScheduledTrainingJob{}
	require.NoError(s.t, s.Get("often", often))
	return often
}

// finishScheduledRun lets the schedule's run succeed, and waits for the schedule to make the next.
func (s *site) finishScheduledRun() {
	var run string
	s.Eventually(func(c *assert.CollectT) {
		active := s.schedule().Status.Active
		require.Len(c, active, 1)
		run = active[0]
	})
	s.AwaitPhase(run, v1.PhaseRunning)
	s.Exit(s.Pods(run)[0].Name, sandbox.Exit{})
	ended := s.AwaitPhase(run, v1.PhaseSucceeded).Status.CompletionTime
	s.Eventually(func(c *assert.CollectT) {
		status := s.schedule().Status
		assert.Equal(c, ended, status.LastSuccessfulTime)
		assert.Len(c, status.Active, 1)
		assert.NotContains(c, status.Active, run)
	})
}

// file returns the host's path of a file in a collective job's folder.
func (s *site) file(job, name string) string { return filepath.Join(s.work, job, name) }

func (s *site) hold(job string) { harness.WriteFile(s.t, s.file(job, "hold"), "") }

// steps returns a line of "STEP SIZE" for each step that a collective job has trained.
func (s *site) steps(job string) []string {
	text, _ := os.ReadFile(s.file(job, "steps")) // There is no file before the first step.
	return slices.Collect(strings.Lines(string(text)))
}

// awaitSteps waits until a collective job has trained a few more steps, at a size.
func (s *site) awaitSteps(job string, size int) {
	s.t.Helper()
	const few = 3
	before := len(s.steps(job))
	s.Eventually(func(c *assert.CollectT) {
		steps := s.steps(job)
		require.GreaterOrEqual(c, len(steps), before+few)
		for _, step := range steps[len(steps)-few:] {
			assert.True(c, strings.HasSuffix(step, fmt.Sprintf(" %d\n", size)), "job %s has trained the step %q", job, step)
		}
	})
}

// resize edits a collective job's maximum, and returns the job once it trains at that size.
func (s *site) resize(job string, size int) *v1.TrainingJob {
	s.t.Helper()
	s.Edit(job, fmt.Sprintf("{trainer: {max-instance: %d}}", size))
	s.awaitSteps(job, size)
	return s.AwaitSize(job, int32(size))
}
