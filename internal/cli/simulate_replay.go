package cli

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"
	"k8s.io/cli-runtime/pkg/printers"

	"github.com/ballast/ballast/internal/autoscale/sharing"
	"github.com/ballast/ballast/internal/autoscale/simulator"
	"github.com/ballast/ballast/internal/autoscale/simulator/report"
)

// simulateProgressEvery is also how long a run must take to show progress at all.
var simulateProgressEvery = 2 * time.Second

func (o *simulateOptions) replay(cmd *cobra.Command) error {
	scenario, err := o.scenario()
	if err != nil {
		return err
	}
	if o.workload == "" {
		cmd.PrintErrf("Replaying an example of %d jobs. Give --workload and --throughput for your own.\n", len(scenario.Jobs))
		if !cmd.Flags().Changed("policy") {
			o.policies = simulatedPolicies()
		}
	}
	var runs []simulator.Settings
	for _, name := range o.policies {
		for _, load := range o.loads {
			run := simulator.Settings{MaxLoad: load, TrueCurves: o.trueCurves}
			if name != simulator.Static {
				if run.Policy, err = sharing.Named(name); err != nil {
					return err
				}
			}
			runs = append(runs, run)
		}
	}
	results, err := simulateAll(cmd.Context(), scenario, runs, cmd.ErrOrStderr())
	if err != nil {
		return err
	}
	if o.background != "" && results[0].Pods == 0 {
		cmd.PrintErrln("No pod of the background exists while the jobs run: see --background-start.")
	}
	if err := o.printResults(cmd.OutOrStdout(), results); err != nil || o.report == "" {
		return err
	}
	var page bytes.Buffer
	if err := report.Write(&page, filepath.Base(cmp.Or(o.workload, "the example workload")), scenario, results); err != nil {
		return err
	}
	return os.WriteFile(o.report, page.Bytes(), 0o644)
}

func simulateAll(ctx context.Context, scenario *simulator.Scenario, runs []simulator.Settings, progress io.Writer) ([]*simulator.Result, error) {
	results := make([]*simulator.Result, len(runs))
	var finished atomic.Int64
	done := make(chan error)
	go func() {
		group, ctx := errgroup.WithContext(ctx)
		group.SetLimit(runtime.GOMAXPROCS(0))
		for i, settings := range runs {
			group.Go(func() (err error) {
				results[i], err = simulator.Run(ctx, scenario, settings, func() { finished.Add(1) })
				return err
			})
		}
		done <- group.Wait()
	}()
	ticker := time.NewTicker(simulateProgressEvery)
	defer ticker.Stop()
	for total := int64(len(runs) * len(scenario.Jobs)); ; {
		select {
		case err := <-done:
			return results, err
		case <-ticker.C:
			n := finished.Load()
			_, _ = fmt.Fprintf(progress, "Simulated %d of %d jobs (%d%%)\n", n, total, 100*n/total)
		}
	}
}

func (o *simulateOptions) printResults(out io.Writer, results []*simulator.Result) error {
	if o.output == "json" {
		var summaries []simulator.Summary
		for _, r := range results {
			summaries = append(summaries, r.Summary)
		}
		return printSimulatedJSON(out, summaries)
	}
	w := printers.GetNewTabWriter(out)
	header, rows := report.Table(results)
	_, _ = fmt.Fprintln(w, strings.ToUpper(strings.Join(header, "\t")))
	for _, row := range rows {
		_, _ = fmt.Fprintln(w, strings.Join(row, "\t"))
	}
	return w.Flush()
}
