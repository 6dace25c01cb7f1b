package cron

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/ballast/ballast/internal/dev/proptest"
)

func TestMain(m *testing.M) { proptest.Run(m, 100) }

func at(text string) time.Time {
	parsed, err := time.Parse(time.RFC3339, text)
	if err != nil {
		panic(err)
	}
	return parsed.UTC()
}

func TestTimesOfACalendar(t *testing.T) {
	for name, c := range map[string]struct {
		schedule, zone, from string
		want                 []string
	}{
		"UTC by default":     {"30 2 * * *", "", "2026-01-01T02:30:00Z", []string{"2026-01-02T02:30:00Z"}},
		"a zone":             {"30 2 * * *", "Asia/Shanghai", "2026-01-01T00:00:00Z", []string{"2026-01-02T02:30:00+08:00"}},
		"as it may be typed": {" 0\t9  * * MON-FRI\r\n", " Asia/Kolkata ", "2026-01-02T12:00:00Z", []string{"2026-01-05T09:00:00+05:30"}},
		"a word":             {"@Weekly", "", "2026-01-01T00:00:00Z", []string{"2026-01-04T00:00:00Z"}},
		"a leap day":         {"0 0 29 2 *", "", "2026-01-01T00:00:00Z", []string{"2028-02-29T00:00:00Z"}},
		"a period":           {"@every 90s", "", "2026-01-01T00:00:07Z", []string{"2026-01-01T00:01:37Z", "2026-01-01T00:03:07Z"}},
		"a time that spring leaves out": {"30 2 * * *", "America/New_York", "2026-03-07T12:00:00Z",
			[]string{"2026-03-08T03:00:00-04:00", "2026-03-09T02:30:00-04:00"}},
		"several that it leaves out": {"*/20 2,3 * * *", "Europe/Berlin", "2026-03-28T12:00:00Z",
			[]string{"2026-03-29T03:00:00+02:00", "2026-03-29T03:20:00+02:00"}},
		"a midnight that it leaves out": {"@daily", "America/Santiago", "2026-09-05T12:00:00Z",
			[]string{"2026-09-06T01:00:00-03:00", "2026-09-07T00:00:00-03:00"}},
		"a time that autumn repeats": {"30 1 * * *", "America/New_York", "2026-10-31T12:00:00Z",
			[]string{"2026-11-01T01:30:00-04:00", "2026-11-02T01:30:00-05:00"}},
		"from within the repeat": {"30 1 * * *", "America/New_York", "2026-11-01T01:10:00-05:00", []string{"2026-11-02T01:30:00-05:00"}},
		"every hour keeps its pace": {"30 * * * *", "America/New_York", "2026-11-01T01:00:00-04:00",
			[]string{"2026-11-01T01:30:00-04:00", "2026-11-01T01:30:00-05:00", "2026-11-01T02:30:00-05:00"}},
	} {
		t.Run(name, func(t *testing.T) {
			now := at(c.from)
			calendar, err := Parse(c.schedule, c.zone, now)
			require.NoError(t, err)
			for _, want := range c.want {
				now = calendar.Next(now)
				assert.Equal(t, at(want), now)
			}
		})
	}
}

func TestBadCalendarsAreNamed(t *testing.T) {
	for _, c := range [][3]string{
		{"61 * * * *", "", `spec.schedule: "61 * * * *": end of range (61) above maximum (59)`},
		{"* * * *", "", "expected exactly 5 fields"},
		{"", "", "spec.schedule"},
		{"0 0 30 2 *", "", "no such time ever comes"},
		{", * * * *", "", "no such time ever comes"},
		{"@reboot", "", "unrecognized descriptor"},
		{"TZ=UTC", "", "spec.timeZone"},
		{"@every 0s", "", "whole seconds"},
		{"@every 1d", "", "whole seconds"},
		{"@every 500ms", "", "whole seconds"},
		{"@daily", "Mars/Olympus", `spec.timeZone: "Mars/Olympus" is not an IANA time zone`},
		{"@daily", "Local", "spec.timeZone"},
	} {
		_, err := Parse(c[0], c[1], at("2026-01-01T00:00:00Z"))
		assert.ErrorContains(t, err, c[2], c[0])
	}
}

func TestLatestAgreesWithCounting(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.SampledFrom([]string{"30 2 * * *", "*/20 1-3 * * *", "7 * * * *", "@weekly", "@every 1001s"}).Draw(t, "schedule")
		zone := rapid.SampledFrom([]string{"UTC", "America/New_York", "Australia/Lord_Howe", "America/Santiago"}).Draw(t, "zone")
		eve := rapid.SampledFrom([]string{"2026-03-07", "2026-04-03", "2026-09-05", "2026-10-02", "2026-10-31"}).Draw(t, "eve of a change")
		calendar, err := Parse(text, zone, at(eve+"T00:00:00Z"))
		require.NoError(t, err)
		first := calendar.Next(calendar.origin)
		now := first.Add(time.Duration(rapid.Int64Range(0, 72*3600*4).Draw(t, "quarters of a second")) * time.Second / 4)
		want := first
		for next := calendar.Next(want); !next.After(now); next = calendar.Next(want) {
			require.True(t, next.After(want))
			want = next
		}
		assert.Equal(t, want, calendar.Latest(first, now))
	})
}
