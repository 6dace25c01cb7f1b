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

// parse sets either the period or the cron schedule from the text.
func (c *Calendar) parse() error {
	if strings.Contains(c.text, "TZ=") {
		return errors.New("give the time zone in spec.timeZone")
	}
	text := strings.ToLower(c.text)
	if periodText, ok := strings.CutPrefix(text, "@every"); ok {
		period, err := time.ParseDuration(strings.TrimSpace(periodText))
		if err != nil || period <= 0 || period%time.Second != 0 {
			return errors.New("@every takes a duration of whole seconds, such as 90s, 15m or 36h")
		}
		c.period = period
		return nil
	}
	parsed, err := cron.ParseStandard(text)
	if err != nil {
		return err
	}
	c.cron = parsed.(*cron.SpecSchedule)
	// Minute and Hour are sets of bits. The library accepts an empty set, as from ",".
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
	if c.cron == nil {
		periodsPassed := max(after.Sub(c.origin), 0) / c.period
		return c.origin.Add((periodsPassed + 1) * c.period).UTC()
	}
	const everyHour = 1<<24 - 1 // One bit for each hour of the day.
	if c.cron.Hour&everyHour == everyHour {
		return c.cron.Next(after.In(c.zone)).UTC()
	}
	// Readings of the wall clock are held as UTC, in which every day is alike.
	wall := after.UTC().Add(c.offset(after))
	for {
		wall = c.cron.Next(wall)
		if wall.IsZero() {
			return wall
		}
		if at := c.firstReaches(wall); at.After(after) {
			return at
		}
	}
}

// firstReaches returns the first instant at which the zone's clock reads wall or later.
func (c *Calendar) firstReaches(wall time.Time) time.Time {
	// If the offset of the day before still holds, this is the first such instant,
	// even if the clock is about to be set back.
	oldOffset := c.offset(wall.Add(-24 * time.Hour))
	at := wall.Add(-oldOffset)
	newOffset := c.offset(at)
	if newOffset == oldOffset {
		return at
	}
	change, _ := at.In(c.zone).ZoneBounds()
	at = wall.Add(-newOffset)
	if at.Before(change) {
		// The clock jumped over the reading.
		return change.UTC()
	}
	return at
}

// offset returns how far the zone's clock is ahead of UTC at an instant.
func (c *Calendar) offset(at time.Time) time.Duration {
	_, seconds := at.In(c.zone).Zone()
	return time.Duration(seconds) * time.Second
}

// Latest returns the last time up to now, given a first one that is not after now.
// It bisects, so that years of missed minutes cost no more than a few.
func (c *Calendar) Latest(first, now time.Time) time.Time {
	// Throughout, first is a time of the calendar, and none lies after end and up to now.
	end := now
	for end.Sub(first) >= time.Second {
		middle := first.Add(end.Sub(first) / 2).Truncate(time.Second)
		next := c.Next(middle)
		if !next.IsZero() && !next.After(end) {
			first = next
		} else {
			end = middle
		}
	}
	return first
}
