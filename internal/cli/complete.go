package cli

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/cli-runtime/pkg/genericclioptions"
)

// completionTimeout keeps a cluster that does not answer from hanging the shell.
const completionTimeout = 5 * time.Second

// completeFrom offers the names that list finds. A shell has no place for an error.
func completeFrom(kube *genericclioptions.ConfigFlags, list func(context.Context, *connection) []string) cobra.CompletionFunc {
	return func(cmd *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
		*kube.Timeout = completionTimeout.String()
		c, err := connect(kube)
		if err != nil {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		names := slices.DeleteFunc(list(cmd.Context(), c), func(name string) bool { return !strings.HasPrefix(name, typed) })
		return names, cobra.ShellCompDirectiveNoFileComp
	}
}

// completeJobs offers the names of jobs for a command's one argument.
func completeJobs(kube *genericclioptions.ConfigFlags) cobra.CompletionFunc {
	complete := completeFrom(kube, func(ctx context.Context, c *connection) (names []string) {
		jobs, _ := c.listJobs(ctx, c.namespace)
		for i := range jobs {
			names = append(names, jobs[i].Name)
		}
		return names
	})
	return func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		if len(args) > 0 {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return complete(cmd, args, typed)
	}
}

// completeKubeFlags completes kubectl's --namespace and --context.
func completeKubeFlags(root *cobra.Command, kube *genericclioptions.ConfigFlags) {
	completeFlag(root, "namespace", completeFrom(kube, func(ctx context.Context, c *connection) (names []string) {
		list, err := c.core.CoreV1().Namespaces().List(ctx, metav1.ListOptions{})
		if err != nil {
			return nil
		}
		for i := range list.Items {
			names = append(names, list.Items[i].Name)
		}
		return names
	}))
	completeFlag(root, "context", func(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
		config, _ := kube.ToRawKubeConfigLoader().RawConfig()
		return slices.Sorted(maps.Keys(config.Contexts)), cobra.ShellCompDirectiveNoFileComp
	})
}

func completeFlag(cmd *cobra.Command, name string, complete cobra.CompletionFunc) {
	if err := cmd.RegisterFlagCompletionFunc(name, complete); err != nil {
		panic(err) // The flag does not exist.
	}
}
