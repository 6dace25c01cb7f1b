package cli

import (
	"fmt"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/ballast/ballast/internal/job/cron"
	v1 "github.com/ballast/ballast/pkg/apis/paddlepaddle/v1"
)

func newTrigger(kube *genericclioptions.ConfigFlags) *cobra.Command {
	var force bool
	cmd := &cobra.Command{
		Use:   "trigger SCHEDULE",
		Short: "Start a run of a ScheduledTrainingJob now",
		Long:  "Start a run of a ScheduledTrainingJob now, even if it is suspended. The times of its other runs do not change.",
		Args:  cobra.ExactArgs(1),
		RunE:  func(cmd *cobra.Command, args []string) error { return trigger(cmd, kube, args[0], force) },
	}
	cmd.Flags().BoolVar(&force, "force", false, "start beside a run that has not ended, whatever the concurrencyPolicy")
	return cmd
}

func trigger(cmd *cobra.Command, kube *genericclioptions.ConfigFlags, name string, force bool) error {
	c, err := connect(kube)
	if err != nil {
		return err
	}
	ctx := cmd.Context()
	schedule := &v1.ScheduledTrainingJob{}
	if err := c.jobs.Get(ctx, client.ObjectKey{Namespace: c.namespace, Name: name}, schedule); err != nil {
		return err
	}
	if _, err := cron.Check(schedule); err != nil {
		return fmt.Errorf("schedule %s is invalid: %w", name, err)
	}
	policy := schedule.Spec.ConcurrencyPolicy
	oneAtATime := policy == v1.ConcurrencyForbid || policy == v1.ConcurrencyReplace
	if oneAtATime && !force {
		jobs := &v1.TrainingJobList{}
		if err := c.jobs.List(ctx, jobs, client.InNamespace(c.namespace), client.MatchingLabels(cron.Labels(schedule))); err != nil {
			return err
		}
		if active := cron.RunsOf(schedule, jobs.Items).Active; len(active) > 0 {
			return fmt.Errorf("the run %s has not ended, and concurrencyPolicy is %s; delete it, or give --force to start beside it",
				active[0].Name, policy)
		}
	}
	run := cron.ManualRun(schedule)
	if err := c.jobs.Create(ctx, run); err != nil {
		return err
	}
	_, err = fmt.Fprintf(cmd.OutOrStdout(), "trainingjob.%s/%s created\n", v1.GroupVersion.Group, run.Name)
	return err
}
