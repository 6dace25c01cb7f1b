package schedules

import (
	"encoding/json"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"

	"github.com/ballast/ballast/internal/dev/proptest"
	"github.com/ballast/ballast/internal/job/cron"
	v1 "github.com/ballast/ballast/pkg/apis/paddlepaddle/v1"
)

func TestMain(m *testing.M) { proptest.Run(m, 100) }

var midnight = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

// story is an hourly schedule, created at midnight, and its runs.
type story struct {
	v1.ScheduledTrainingJob
	jobs []v1.TrainingJob
	// made holds the time of day at which each run ever made was due.
	made []string
}

func newStory() *story {
	s := &story{}
	s.Name, s.UID, s.CreationTimestamp = "s", "uid", metav1.NewTime(midnight)
	s.Spec.Schedule, s.Spec.JobTemplate.Spec.Image = "@hourly", "trainer"
	return s
}

// act carries out a decision, up to the point where its status would be stored.
func (s *story) act(after time.Duration) *Decision {
	d := Decide(&s.ScheduledTrainingJob, cron.RunsOf(&s.ScheduledTrainingJob, slices.Clone(s.jobs)), midnight.Add(after))
	if d.Create != nil {
		s.jobs, s.made = append(s.jobs, *d.Create), append(s.made, d.Due.Format("15:04"))
		d.RunCreated()
	}
	for _, run := range d.Replace {
		s.jobs = slices.DeleteFunc(s.jobs, func(job v1.TrainingJob) bool { return job.Name == run.Name })
	}
	return d
}

func (s *story) at(minutes ...time.Duration) {
	for _, minute := range minutes {
		s.Status = s.act(minute * time.Minute).Status
	}
}

func (s *story) skips() (all []string) {
	for _, skip := range s.Status.Skipped {
		all = append(all, skip.Time.Format("15:04 ")+skip.Reason)
	}
	return all
}

func TestWhichRunsAreMade(t *testing.T) {
	for name, c := range map[string]struct {
		tell        func(*story)
		made, skips []string
	}{
		"on time":                        {func(s *story) { s.at(0, 59, 60, 60, 120) }, []string{"01:00", "02:00"}, nil},
		"created while operator is away": {func(s *story) { s.at(70) }, []string{"01:00"}, nil},
		"only the latest is made up for": {func(s *story) { s.at(0, 250) }, []string{"04:00"}, []string{"01:00 Missed"}},
		"too late": {func(s *story) { s.Spec.StartingDeadlineSeconds = new(int32(300)); s.at(66, 125) },
			[]string{"02:00"}, []string{"01:00 TooLate"}},
		"forbidden": {func(s *story) {
			s.Spec.ConcurrencyPolicy = v1.ConcurrencyForbid
			s.at(60, 120)
			s.jobs[0].Status.Phase = v1.PhaseTimeout
			s.at(130, 180)
		}, []string{"01:00", "03:00"}, []string{"02:00 StillRunning"}},
		"a clock set back":     {func(s *story) { s.at(60); s.jobs = nil; s.at(30, 60, 61) }, []string{"01:00"}, nil},
		"and then an edit":     {func(s *story) { s.at(60); s.jobs, s.Spec.Schedule = nil, "0 * * * *"; s.at(30, 60) }, []string{"01:00"}, nil},
		"an edit looks ahead":  {func(s *story) { s.at(0); s.Spec.Schedule = "10,50 * * * *"; s.at(30, 50, 60) }, []string{"00:50"}, nil},
		"an edit while away":   {func(s *story) { s.at(0); s.Spec.Schedule = "@daily"; s.at(70) }, nil, []string{"01:00 Edited"}},
		"no run for the pause": {func(s *story) { s.Spec.Suspend = true; s.at(0, 60); s.Spec.Suspend = false; s.at(70, 120) }, []string{"02:00"}, nil},
		"a crash before the status": {func(s *story) { s.Spec.ConcurrencyPolicy = v1.ConcurrencyForbid; s.act(time.Hour); s.at(61) },
			[]string{"01:00"}, nil},
		"an unreadable status": {func(s *story) {
			require.NoError(t, json.Unmarshal([]byte(`{"lastScheduleTime": 1}`), &s.Status))
			s.at(70, 120)
		}, []string{"02:00"}, nil},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStory()
			c.tell(s)
			assert.Equal(t, c.made, s.made)
			assert.Equal(t, c.skips, s.skips())
		})
	}
}

func TestARefusedRunStaysDueAndReplacesNothing(t *testing.T) {
	s := newStory()
	s.Spec.ConcurrencyPolicy = v1.ConcurrencyReplace
	s.at(60)
	d := Decide(&s.ScheduledTrainingJob, cron.RunsOf(&s.ScheduledTrainingJob, s.jobs), midnight.Add(2*time.Hour))
	d.RunRefused(errors.New("quota"))
	assert.Empty(t, d.Replace)
	s.Status = d.Status
	s.at(130)
	assert.Equal(t, []string{"01:00", "02:00"}, s.made)
	assert.Equal(t, []string{s.jobs[0].Name}, s.Status.Active)
}

func TestNoRunIsMadeTwice(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := newStory()
		s.Spec.ConcurrencyPolicy = rapid.SampledFrom([]v1.ConcurrencyPolicy{"", v1.ConcurrencyForbid, v1.ConcurrencyReplace}).Draw(t, "policy")
		var now time.Duration
		for range 12 {
			now += time.Duration(rapid.IntRange(-60, 100).Draw(t, "the clock moves")) * time.Minute
			if rapid.Bool().Draw(t, "crash") {
				s.act(now)
			}
			s.Status = s.act(now).Status
			again := s.act(now)
			require.Equal(t, s.Status, again.Status)
			if rapid.Bool().Draw(t, "runs are deleted") {
				s.jobs = nil
			}
		}
		require.True(t, slices.IsSorted(s.made))
		require.Equal(t, slices.Compact(slices.Clone(s.made)), s.made)
	})
}

func TestAnUndecodedSpecIsNamedAndKept(t *testing.T) {
	const stored = `{"schedule":["@daily"],"failedJobsHistoryLimit":9}`
	s := newStory()
	s.at(60, 120)
	s.jobs[0].Status.Phase, s.jobs[1].Status.Phase = v1.PhaseFailed, v1.PhaseFailed
	require.NoError(t, json.Unmarshal([]byte(stored), &s.Spec))
	d := s.act(150 * time.Minute)
	assert.Contains(t, d.Status.Conditions[0].Message, "spec.schedule: is a")
	assert.Empty(t, d.Expire)
	written, err := json.Marshal(s.Spec)
	require.NoError(t, err)
	assert.JSONEq(t, stored, string(written))
}
