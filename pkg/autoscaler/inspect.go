package autoscaler

import (
	"context"
	"fmt"
	"time"

	"k8s.io/client-go/kubernetes"

	"github.com/ballast/ballast/internal/autoscale/ledger"
	v1 "github.com/ballast/ballast/pkg/apis/paddlepaddle/v1"
)

// Inspect lists the cluster once and returns what an autoscaler with these
// options would grant the jobs now. It changes nothing, and does not read the
// options' ConfigMap: see Settings.With. It cannot know what a running
// autoscaler has learned from failed attempts and from usage; each job's status
// has that.
func Inspect(ctx context.Context, client kubernetes.Interface, jobs []v1.TrainingJob, options Options) (*View, error) {
	if err := options.Settings.Validate(); err != nil {
		return nil, err
	}
	s := newState(options, ledger.New(func(bool) {}))
	if err := s.ledger.List(ctx, client); err != nil {
		return nil, fmt.Errorf("reading the cluster: %w", err)
	}
	for i := range jobs {
		s.setJob(jobs[i].UID, &jobs[i])
	}
	return s.pass(time.Now()).view, nil
}
