// Package operator assembles the controller, the autoscaler and the optional
// features into the ballast command.
package operator

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"

	"github.com/ballast/ballast/internal/operator/logging"
	"github.com/ballast/ballast/internal/operator/version"
)

const usage = `Usage: ballast [flags]

A flag such as -kube-api-qps can also be set by a variable such as BALLAST_KUBE_API_QPS. The flag wins.

`

// The exit codes of the operator.
const (
	exitOK       = 0
	exitFailed   = 1
	exitBadFlags = 2
)

// Main runs the operator until ctx ends, and returns its exit code.
func Main(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	c := newConfig()
	err := c.parse(args, os.LookupEnv)
	switch {
	case errors.Is(err, flag.ErrHelp):
		_, _ = fmt.Fprint(stdout, usage)
		c.flags.SetOutput(stdout)
		c.flags.PrintDefaults()
		return exitOK
	case err != nil:
		_, _ = fmt.Fprintln(stderr, "ballast:", err)
		return exitBadFlags
	case c.version:
		_, _ = fmt.Fprintln(stdout, "ballast", version.Version)
		return exitOK
	}

	asJSON := c.logFormat == "json"
	logger := logging.New(stderr, c.logLevel, asJSON)
	logging.Capture(logger)
	logger.Info("Starting Ballast", "version", version.Version)
	err = run(ctx, c, logger)
	if err == nil || ctx.Err() != nil {
		return exitOK
	}
	// The cause must be printed even at level 0, where the logger drops errors.
	if asJSON && c.logLevel > 0 {
		logger.Error(err, "Ballast has stopped")
	} else {
		_, _ = fmt.Fprintln(stderr, "ballast:", err)
	}
	return exitFailed
}
