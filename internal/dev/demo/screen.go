package demo

import (
	"fmt"
	"math"
	"os"
	"strings"
	"time"

	"golang.org/x/term"
)

const (
	barWidth = 20
	// logInterval is the time between two lines that differ only in progress, where
	// lines cannot be redrawn.
	logInterval = 5 * time.Second
)

// screen prints a line for each change of load or size, and keeps the last one current.
type screen struct {
	out      *os.File
	terminal bool
	start    time.Time
	// open is true while the cursor is at the end of a line that may be redrawn.
	open bool
	// summary is the last line without its time and progress.
	summary string
	printed time.Time
}

func newScreen(out *os.File) *screen {
	return &screen{out: out, terminal: term.IsTerminal(int(out.Fd())), start: time.Now()}
}

func (s *screen) print(text string) { _, _ = s.out.WriteString(text) }

func (s *screen) endLine() {
	if s.open {
		s.print("\n")
	}
	s.open = false
}

func (s *screen) say(format string, args ...any) {
	s.endLine()
	s.print(fmt.Sprintf(format+"\n", args...))
}

func (s *screen) show(now *state) {
	filled := min(int(math.Round(now.load*barWidth)), barWidth)
	summary := fmt.Sprintf("load %s%s %3.0f%% of %.0f%%  trainers %d  service %d",
		strings.Repeat("█", filled), strings.Repeat("░", barWidth-filled), 100*now.load, 100*target, now.trainers, now.servicePods)
	progress := "starting"
	if now.steps > 0 {
		progress = fmt.Sprintf("step %d/%d", now.step, now.steps)
	}
	line := fmt.Sprintf("%4.0fs  %s  %s", time.Since(s.start).Seconds(), summary, progress)

	changed := summary != s.summary
	switch {
	case s.terminal:
		if changed {
			s.endLine()
		}
		s.print("\r" + line + "\x1b[K")
		s.open = true
	case changed || time.Since(s.printed) >= logInterval:
		s.say("%s", line)
		s.printed = time.Now()
	}
	s.summary = summary
}
