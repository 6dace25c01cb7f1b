package operator

import (
	"context"
	"errors"
	"flag"
	"fmt"

	"github.com/ballast/ballast/internal/feature/gangs"
)

// gangsFeature gives each job a PodGroup.
type gangsFeature struct{ options gangs.Options }

func (f *gangsFeature) addFlags(flags *flag.FlagSet) {
	define(flags, &f.options.Scheduler, "gang-scheduler", "",
		"`scheduler` that places each job's minimum all at once: kubernetes, volcano or coscheduling",
		optional(oneOf(gangs.Kubernetes, gangs.Volcano, gangs.Coscheduling)))
	define(flags, &f.options.SchedulerName, "gang-scheduler-name", "",
		"that scheduler's `name` in pods, if it is not the usual one", optional(dnsSubdomain))
	define(flags, &f.options.Queue, "gang-queue", "", "Volcano `queue` of the jobs that name none", optional(dnsSubdomain))
}

func (f *gangsFeature) setUp(ctx context.Context, a *assembly) error {
	switch {
	case f.options.Queue != "" && f.options.Scheduler != gangs.Volcano:
		return errors.New("-gang-queue needs -gang-scheduler=volcano")
	case f.options.SchedulerName != "" && f.options.Scheduler == "":
		return errors.New("-gang-scheduler-name needs -gang-scheduler")
	case f.options.Scheduler == "":
		return nil
	}
	f.options.Namespace = a.namespace
	f.options.Workers = a.controller.Workers
	advisor, err := gangs.Setup(ctx, a.manager, f.options)
	if err != nil {
		return fmt.Errorf("-gang-scheduler=%s: %w", f.options.Scheduler, err)
	}
	a.extendController(advisor)
	return nil
}
