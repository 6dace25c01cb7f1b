package operator

import (
	"time"

	"github.com/ballast/ballast/internal/autoscale/sharing"
	"github.com/ballast/ballast/pkg/autoscaler"
)

func (c *config) addAutoscalerFlags() {
	f, options := c.flags, &c.autoscaler
	options.Settings = autoscaler.DefaultSettings()
	var policies []string
	for _, p := range sharing.All() {
		policies = append(policies, p.Name())
	}
	define(f, &options.Settings.MaxLoad, "max_load_desired", "0.97", "`load` to hold, as requests over allocatable",
		positive(1, "above 0 and at most 1, such as 0.97"))
	define(f, &options.Settings.Policy, "policy", options.Settings.Policy, "`policy` that shares spare room: throughput, fair or fulfilment", oneOf(policies...))
	define(f, &options.ConfigMap, "autoscaler-configmap", "", "`namespace/name` of a ConfigMap that changes targets, policy and weights live", optional(objectName))
	define(f, &options.Patience, "autoscaler-patience", autoscaler.DefaultPatience.String(),
		"how `long` a pod may stay unschedulable on room that was found for it", duration(100*time.Millisecond, time.Hour))
	f.BoolVar(&options.DryRun, "autoscaler-dry-run", false, "start jobs at their minimum, and only report what would be resized")
	f.BoolVar(&options.CreateMinimum, "autoscaler-create-minimum", false, "create each job's minimum at once, room or not, so that a node autoscaler sees it")
}
