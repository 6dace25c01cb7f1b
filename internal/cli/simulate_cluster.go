package cli

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/cli-runtime/pkg/printers"

	"github.com/ballast/ballast/internal/autoscale/simulator"
	"github.com/ballast/ballast/internal/feature/publicsettings"
	"github.com/ballast/ballast/pkg/autoscaler"
)

// settingPreview is what one setting would do to the cluster now.
type settingPreview struct {
	Policy  string       `json:"policy"`
	MaxLoad float64      `json:"maxLoad"`
	Jobs    []jobPreview `json:"jobs"`
}

type jobPreview struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	Trainers  int32  `json:"trainers"`
	Planned   int32  `json:"planned"`
	Reason    string `json:"reason"`
	Message   string `json:"message"`
}

func (o *simulateOptions) previewCluster(cmd *cobra.Command, kube *genericclioptions.ConfigFlags) error {
	if slices.Contains(o.policies, simulator.Static) {
		return errors.New("--policy: static is no setting of a cluster")
	}
	ctx := cmd.Context()
	c, err := connect(kube)
	if err != nil {
		return err
	}
	options, err := o.startingOptions(cmd, c)
	if err != nil {
		return err
	}
	settings := &options.Settings
	if !cmd.Flags().Changed("max-load") {
		o.loads = []float64{settings.MaxLoad}
	}
	if !cmd.Flags().Changed("policy") {
		o.policies = []string{settings.Policy}
	}
	jobs, err := c.listJobs(ctx, metav1.NamespaceAll)
	if err != nil {
		return fmt.Errorf("listing TrainingJobs: %w", err)
	}
	granted := map[types.UID]int32{}
	for i := range jobs {
		granted[jobs[i].UID] = jobs[i].Status.Trainers.Granted
	}

	var previews []settingPreview
	for _, settings.Policy = range o.policies {
		for _, settings.MaxLoad = range o.loads {
			view, err := autoscaler.Inspect(ctx, c.core, jobs, options)
			if err != nil {
				return err
			}
			preview := settingPreview{settings.Policy, settings.MaxLoad, []jobPreview{}}
			for _, j := range view.Jobs {
				// All jobs take part in the plan, even where few are shown.
				if *kube.Namespace == "" || *kube.Namespace == j.Namespace {
					preview.Jobs = append(preview.Jobs, jobPreview{j.Namespace, j.Name, granted[j.UID], j.Planned, j.Grant.Reason, j.Grant.Message})
				}
			}
			previews = append(previews, preview)
		}
	}
	if o.output == "json" {
		return printSimulatedJSON(cmd.OutOrStdout(), previews)
	}
	return printPreviews(cmd.OutOrStdout(), previews)
}

// startingOptions are the operator's, under the settings of a ConfigMap if one is named.
func (o *simulateOptions) startingOptions(cmd *cobra.Command, c *connection) (autoscaler.Options, error) {
	options, err := publicsettings.Read(cmd.Context(), c.core, c.namespace)
	options.DryRun = false
	if err != nil {
		options = autoscaler.Options{Settings: autoscaler.DefaultSettings()}
		cmd.PrintErrf("Starting from the default settings, since the operator's are unknown: %v\n", err)
	}
	if o.configMap == "" {
		return options, nil
	}
	namespace, name, _ := strings.Cut(o.configMap, "/")
	if namespace == "" || name == "" {
		return options, fmt.Errorf("--autoscaler-configmap: %q is not NAMESPACE/NAME", o.configMap)
	}
	configMap, err := c.core.CoreV1().ConfigMaps(namespace).Get(cmd.Context(), name, metav1.GetOptions{})
	if err == nil {
		options.Settings, err = options.Settings.With(configMap.Data)
	}
	if err != nil {
		return options, fmt.Errorf("--autoscaler-configmap: %w", err)
	}
	return options, nil
}

func printPreviews(out io.Writer, previews []settingPreview) error {
	w := printers.GetNewTabWriter(out)
	for i, p := range previews {
		if i > 0 {
			_, _ = fmt.Fprintln(w)
		}
		changed := slices.DeleteFunc(slices.Clone(p.Jobs), func(j jobPreview) bool { return j.Planned == j.Trainers })
		_, _ = fmt.Fprintf(w, "Policy %s at a load of %v would resize %d of %d jobs.\n", p.Policy, p.MaxLoad, len(changed), len(p.Jobs))
		if len(changed) > 0 {
			_, _ = fmt.Fprintln(w, "NAMESPACE\tNAME\tTRAINERS\tPLANNED\tWHY NOT MORE")
		}
		for _, j := range changed {
			_, _ = fmt.Fprintf(w, "%s\t%s\t%d\t%d\t%s\n", j.Namespace, j.Name, j.Trainers, j.Planned, j.Reason)
		}
	}
	return w.Flush()
}
