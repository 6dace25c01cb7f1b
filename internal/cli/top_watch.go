package cli

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"
)

// Each frame of --watch lists the whole cluster. So that a large cluster is spared,
// the pause after a frame is pauseFactor times as long as the frame took, within bounds.
const (
	pauseFactor   = 10
	shortestPause = 2 * time.Second
	longestPause  = time.Minute
)

// The smallest terminal that is redrawn has room for a line of the report, the line
// that says how many are left out, and the cursor.
const (
	minTerminalWidth  = 2
	minTerminalHeight = 3
)

// watchTop shows one frame after another until the command is interrupted. Only an
// error in reading the first ends it.
func (c *connection) watchTop(cmd *cobra.Command, namespace, format string) error {
	ctx := cmd.Context()
	for first := true; ; first = false {
		began := time.Now()
		report, err := c.top(ctx, namespace)
		switch {
		case ctx.Err() != nil:
			return nil
		case err != nil && first:
			return err
		case err != nil:
			cmd.PrintErrln("Trying again:", sanitize(err.Error()))
		default:
			if err := report.showFrame(cmd.OutOrStdout(), format); err != nil {
				return err
			}
		}
		pause := min(max(pauseFactor*time.Since(began), shortestPause), longestPause)
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(pause):
		}
	}
}

// showFrame redraws a terminal. Anything else gets one report after another.
func (r *topReport) showFrame(out io.Writer, format string) error {
	if file, ok := out.(*os.File); ok && format == "" {
		width, height, err := term.GetSize(int(file.Fd()))
		if err == nil && width >= minTerminalWidth && height >= minTerminalHeight {
			_, err := out.Write(screenful(render(r.draw), width, height))
			return err
		}
	}
	if err := show(out, format, r, r.draw); err != nil {
		return err
	}
	separators := map[string]string{"": "\n", "yaml": "---\n", "json": ""}
	_, err := io.WriteString(out, separators[format])
	return err
}

// screenful cuts text to a terminal's size, and draws it over the last frame
// without clearing that first, which would flicker.
func screenful(text []byte, width, height int) []byte {
	const home, clearLine, clearBelow = "\x1b[H", "\x1b[K", "\x1b[J"
	lines := slices.Collect(bytes.Lines(text))
	if len(lines) >= height {
		shown := height - 2 // One line says how many are left out, and the cursor rests on another.
		lines = append(lines[:shown], fmt.Appendf(nil, "… and %d more lines", len(lines)-shown))
	}
	frame := []byte(home)
	for _, line := range lines {
		// A line that fills the last column would wrap on some terminals.
		cut := shorten(string(bytes.TrimSuffix(line, []byte("\n"))), width-1)
		frame = append(frame, cut+clearLine+"\n"...)
	}
	return append(frame, clearBelow...)
}
