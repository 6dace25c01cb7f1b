// Package cron says when the runs of a ScheduledTrainingJob are due, and what
// they look like. It is pure.
package cron

import (
	"errors"
	"fmt"
	"strings"
	"time"
	_ "time/tzdata" // The operator's image has no time zone files.

	"github.com/robfig/cron/v3"
)

// Calendar is a set of times, each a whole second.
type Calendar struct {
	text string
	zone *time.Location
	// cron is nil if the times are whole periods after the origin.
	cron   *cron.SpecSchedule
	origin time.Time
	period time.Duration
}

// Parse reads a schedule and its time zone. An @every schedule counts from origin.
func Parse(text, timeZone string, origin time.Time) (*Calendar, error) {
	zone, err := time.LoadLocation(strings.TrimSpace(timeZone))
	if err != nil || zone == time.Local {
		return nil, fmt.Errorf("spec.timeZone: %q is not an IANA time zone, such as Asia/Shanghai or UTC", timeZone)
	}
	c := &Calendar{text: strings.Join(strings.Fields(text), " "), zone: zone, origin: origin.Truncate(time.Second)}
	if err := c.parse(); err != nil {
		return nil, fmt.Errorf("spec.schedule: %q: %w", text, err)
	}
	return c, nil
}

func (c *Calendar) parse() (err error) {
	if strings.Contains(c.text, "TZ=") {
		return errors.New("give the time zone in spec.timeZone")
	}
	text := strings.ToLower(c.text)
	if period, ok := strings.CutPrefix(text, "@every"); ok {
		if c.period, err = time.ParseDuration(strings.TrimSpace(period)); err != nil || c.period <= 0 || c.period%time.Second != 0 {
			return errors.New("@every takes a duration of whole seconds, such as 90s, 15m or 36h")
		}
		return nil
	}
	parsed, err := cron.ParseStandard(text)
	if err != nil {
		return err
	}
	c.cron = parsed.(*cron.SpecSchedule)
	if c.cron.Minute == 0 || c.cron.Hour == 0 || c.Next(c.origin).IsZero() {
		return errors.New("no such time ever comes")
	}
	return nil
}

// String is the same for two calendars that differ only in how they are spaced.
func (c *Calendar) String() string { return c.text + " " + c.zone.String() }

// Next returns the first time after another, or zero if five years have none.
//
// A schedule that names hours follows the wall clock: a time that daylight saving
// repeats counts the first time round, and one that it leaves out counts at the
// moment of the change. A schedule for every hour keeps its pace through both.
func (c *Calendar) Next(after time.Time) time.Time {
	const everyHour = 1<<24 - 1
	if c.cron == nil {
		return c.origin.Add((max(after.Sub(c.origin), 0)/c.period + 1) * c.period).UTC()
	}
	if c.cron.Hour&everyHour == everyHour {
		return c.cron.Next(after.In(c.zone)).UTC()
	}
	// Readings of the wall clock are held as UTC, in which every day is alike.
	for wall := after.UTC().Add(c.offset(after)); ; {
		if wall = c.cron.Next(wall); wall.IsZero() {
			return wall
		}
		if at := c.firstReaches(wall); at.After(after) {
			return at
		}
	}
}

// firstReaches returns the first instant at which the clock reads wall or later.
func (c *Calendar) firstReaches(wall time.Time) time.Time {
	dayBefore := c.offset(wall.Add(-24 * time.Hour))
	at := wall.Add(-dayBefore)
	if c.offset(at) == dayBefore {
		return at
	}
	change, _ := at.In(c.zone).ZoneBounds()
	if at = wall.Add(-c.offset(at)); at.Before(change) {
		return change.UTC()
	}
	return at
}

func (c *Calendar) offset(at time.Time) time.Duration {
	_, seconds := at.In(c.zone).Zone()
	return time.Duration(seconds) * time.Second
}

// Latest returns the last time up to now, given a first one that is not after now.
// It bisects, so that years of missed minutes cost no more than a few.
func (c *Calendar) Latest(first, now time.Time) time.Time {
	for end := now; end.Sub(first) >= time.Second; {
		middle := first.Add(end.Sub(first) / 2).Truncate(time.Second)
		if next := c.Next(middle); !next.IsZero() && !next.After(end) {
			first = next
		} else {
			end = middle
		}
	}
	return first
}
