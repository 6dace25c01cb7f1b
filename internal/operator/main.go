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

// Main runs the operator until ctx ends, and returns its exit code.
func Main(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	c := newConfig()
	switch err := c.parse(args, os.LookupEnv); {
	case errors.Is(err, flag.ErrHelp):
		_, _ = fmt.Fprint(stdout, "Usage: ballast [flags]\n\nA flag such as -kube-api-qps can also be set by a variable such as BALLAST_KUBE_API_QPS. The flag wins.\n\n")
		c.flags.SetOutput(stdout)
		c.flags.PrintDefaults()
		return 0
	case err != nil:
		_, _ = fmt.Fprintln(stderr, "ballast:", err)
		return 2
	case c.version:
		_, _ = fmt.Fprintln(stdout, "ballast", version.Version)
		return 0
	}

	logger := logging.New(stderr, c.logLevel, c.logFormat == "json")
	logging.Capture(logger)
	logger.Info("Starting Ballast", "version", version.Version)
	if err := run(ctx, c, logger); err != nil && ctx.Err() == nil {
		if c.logFormat == "json" && c.logLevel > 0 {
			logger.Error(err, "Ballast has stopped")
		} else {
			_, _ = fmt.Fprintln(stderr, "ballast:", err)
		}
		return 1
	}
	return 0
}
