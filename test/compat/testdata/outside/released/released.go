// Package released embeds Ballast with only what its first release exports.
// It stands for users' code, so it is never edited to follow a change.
package released

import (
	"context"
	"crypto/ed25519"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	v1 "github.com/ballast/ballast/pkg/apis/paddlepaddle/v1"
	"github.com/ballast/ballast/pkg/autoscaler"
	"github.com/ballast/ballast/pkg/controller/scheduledtrainingjob"
	"github.com/ballast/ballast/pkg/controller/trainingjob"
)

// SetupSchedules is here only to be compiled.
var SetupSchedules func(manager.Manager) error = scheduledtrainingjob.Setup

// ownGrants has the three methods of the released interface, and no others.
type ownGrants struct{ scaler *autoscaler.Autoscaler }

func (g ownGrants) Grant(job types.UID) (autoscaler.Grant, bool) { return g.scaler.Grant(job) }
func (g ownGrants) OnChange(wake func(types.NamespacedName))     { g.scaler.OnChange(wake) }
func (g ownGrants) Observe(job types.UID, progress v1.Progress)  { g.scaler.Observe(job, progress) }

// Setup adds the autoscaler and the controller to a manager, after edit has seen the latter's options.
func Setup(ctx context.Context, mgr manager.Manager, edit func(*trainingjob.Options)) error {
	scaler, err := autoscaler.New(mgr, autoscaler.Options{
		Settings: autoscaler.DefaultSettings(),
		Patience: autoscaler.DefaultPatience,
		OnPlan:   func(time.Duration) {},
	})
	if err != nil {
		return err
	}
	_, key, err := ed25519.GenerateKey(nil)
	if err != nil {
		return err
	}
	options := trainingjob.Options{
		Grants:       ownGrants{scaler},
		Key:          key,
		Workers:      2,
		RestartLimit: 5,
		RetryDelay:   time.Second,
		OnStatus:     func(before, after *v1.TrainingJob) {},
		OnPause:      func(time.Duration) {},
	}
	options.Pods.Outter = true
	options.Pods.AgentImage = "example/agent"
	options.Pods.EtcdImage = "example/etcd"
	edit(&options)
	return trainingjob.Setup(ctx, mgr, options)
}
