package compat

import (
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	v1 "github.com/ballast/ballast/pkg/apis/paddlepaddle/v1"
	"github.com/ballast/ballast/test/harness"
)

// TestUpgrade swaps a release's operator for today's, under jobs in every phase.
// It also compares what only a live cluster shows: metrics, routes and the plugin's JSON.
func TestUpgrade(t *testing.T) {
	againstEachRelease(t, func(t *testing.T, release, today version) {
		// 1. The release runs the jobs.
		s := newSite(t, release)
		operator := s.startRelease()
		s.fillWithJobs()
		metrics := s.documentedMetrics(operator)
		routes := s.routes(operator)

		// 2. No operator runs, so both plugins see the same objects.
		operator.Kill()
		objects := s.storedObjects()
		if *record {
			s.record(objects)
		}
		pods := s.runningPods()
		before := s.Job("running").Status.Generation
		assertKept(t, s.pluginJSON(release), s.pluginJSON(today))
		// Once the published settings are gone, only today's operator can have written those that appear.
		// Until then, top has notes on their absence.
		require.NoError(t, s.API.Delete(t.Context(), objects.Published.DeepCopy()))
		assertKept(t, s.fieldsOf(release, "top"), s.fieldsOf(today, "top"))

		// 3. Today's operator takes over, and disturbs nothing.
		s.UseChart(t, adminValues)
		operator = s.StartOperator(t, s.flags...)
		assertKept(t, routes, s.routes(operator))
		s.Eventually(func(c *assert.CollectT) { assert.Empty(c, metrics.lostIn(s.metrics(c, operator))) })
		s.finishScheduledRun()
		s.awaitSteps("running", 2)
		assert.Equal(t, before, s.Job("running").Status.Generation, "the upgrade has restarted the workers")

		// 4. Old and new agents train together, as the job grows and shrinks.
		assert.Equal(t, []string{"release", "release", "today", "today"}, s.agents(s.resize("running", 4), today))
		assert.Equal(t, []string{"release", "release", "today"}, s.agents(s.resize("running", 3), today))

		// 5. The jobs that the release left halfway through a start or a resize complete it.
		harness.RemoveFile(t, s.file("creating", "hold"))
		harness.RemoveFile(t, s.file("scaling", "hold"))
		s.awaitSteps("creating", 1)
		s.awaitSteps("scaling", 2)
		assert.Subset(t, s.runningPods(), pods, "a pod was replaced or restarted")
		s.assertCarriedOn(objects)

		// 6. An old agent leaves as it would in a drain, and the job ends with agents of both kinds.
		s.Edit("running", "{trainer: {min-instance: 3}}")
		s.Kubectl("delete", "pod", before.Members[0].Pod)
		s.awaitSteps("running", 3)
		assert.ElementsMatch(t, []string{"release", "today", "today"}, s.agents(s.AwaitSize("running", 3), today))
		harness.WriteFile(t, s.file("running", "finish"), "")
		status := s.AwaitPhase("running", v1.PhaseSucceeded).Status
		assert.Zero(t, status.Failed)
		assert.Empty(t, status.Failures)
		for i, step := range s.steps("running") {
			require.True(t, strings.HasPrefix(step, fmt.Sprint(i, " ")), "a step was lost or repeated: line %d is %q", i, step)
		}
	})
}

// runningPods identifies each running pod of the collective jobs, and its restarts.
func (s *site) runningPods() []string {
	var running []string
	for _, job := range collectiveJobs {
		for _, pod := range s.Pods(job) {
			if pod.Status.Phase == corev1.PodRunning && pod.DeletionTimestamp == nil {
				running = append(running, fmt.Sprint(pod.Name, " ", pod.UID, " ", pod.Status.ContainerStatuses[0].RestartCount))
			}
		}
	}
	require.NotEmpty(s.t, running)
	return running
}

// agents says, in the order of ranks, whose agent each member of a job's generation
// runs. It goes by the content of the running program, not by the pod's image.
func (s *site) agents(job *v1.TrainingJob, today version) []string {
	digest := func(path string) [sha256.Size]byte { return sha256.Sum256(readFile(s.t, path)) }
	names := map[[sha256.Size]byte]string{
		digest(filepath.Join(s.release.bin, "ballast-agent")): "release",
		digest(filepath.Join(today.bin, "ballast-agent")):     "today",
	}
	var agents []string
	for _, member := range job.Status.Generation.Members {
		pid, err := s.Pid(s.Namespace, member.Pod, string(v1.RoleTrainer))
		require.NoError(s.t, err)
		agents = append(agents, names[digest(fmt.Sprintf("/proc/%d/exe", pid))])
	}
	return agents
}
