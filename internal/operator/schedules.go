package operator

import (
	"context"
	"flag"
	"fmt"

	"github.com/ballast/ballast/internal/job/crd"
	"github.com/ballast/ballast/pkg/controller/scheduledtrainingjob"
)

func init() { registered = append(registered, func() feature { return &schedules{} }) }

// schedules runs ScheduledTrainingJobs.
type schedules struct{ enabled bool }

func (s *schedules) addFlags(f *flag.FlagSet) {
	f.BoolVar(&s.enabled, "schedules", true, "install the ScheduledTrainingJob CRD, and make the runs that are due")
}

func (s *schedules) setUp(ctx context.Context, a *assembly) error {
	if !s.enabled {
		return nil
	}
	if err := crd.Install(ctx, a.unfenced, "scheduledtrainingjobs"); err != nil {
		return fmt.Errorf("%w; -schedules=false does without it", err)
	}
	return scheduledtrainingjob.Setup(a.manager)
}
