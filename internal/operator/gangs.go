package operator

import (
	"context"
	"errors"
	"flag"
	"fmt"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/ballast/ballast/internal/feature/gangs"
)

func init() { registered = append(registered, func() feature { return &gangsFeature{} }) }

// gangsFeature gives each job a PodGroup.
type gangsFeature struct{ options gangs.Options }

func (g *gangsFeature) addFlags(f *flag.FlagSet) {
	name := optional(func(text string) (string, error) {
		if len(validation.IsDNS1123Subdomain(text)) > 0 {
			return "", errors.New("must be a name of lower-case letters, digits, dashes and dots")
		}
		return text, nil
	})
	define(f, &g.options.Scheduler, "gang-scheduler", "", "`scheduler` that places each job's minimum all at once: kubernetes, volcano or coscheduling",
		optional(oneOf(gangs.Kubernetes, gangs.Volcano, gangs.Coscheduling)))
	define(f, &g.options.SchedulerName, "gang-scheduler-name", "", "that scheduler's `name` in pods, if it is not the usual one", name)
	define(f, &g.options.Queue, "gang-queue", "", "Volcano `queue` of the jobs that name none", name)
}

func (g *gangsFeature) setUp(ctx context.Context, a *assembly) error {
	switch {
	case g.options.Queue != "" && g.options.Scheduler != gangs.Volcano:
		return errors.New("-gang-queue needs -gang-scheduler=volcano")
	case g.options.SchedulerName != "" && g.options.Scheduler == "":
		return errors.New("-gang-scheduler-name needs -gang-scheduler")
	case g.options.Scheduler == "":
		return nil
	}
	g.options.Namespace, g.options.Workers = a.namespace, a.controller.Workers
	advisor, err := gangs.Setup(ctx, a.manager, g.options)
	if err != nil {
		return fmt.Errorf("-gang-scheduler=%s: %w", g.options.Scheduler, err)
	}
	a.controller.Extensions = append(a.controller.Extensions, advisor)
	return nil
}
