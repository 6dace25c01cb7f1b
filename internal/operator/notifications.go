package operator

import (
	"context"
	"flag"
	"time"

	"github.com/ballast/ballast/internal/feature/notifications"
)

func init() { registered = append(registered, func() feature { return &notificationsFeature{} }) }

// notificationsFeature calls the admin's webhooks.
type notificationsFeature struct{ options notifications.Options }

func (n *notificationsFeature) addFlags(f *flag.FlagSet) {
	o := &n.options
	define(f, &o.Targets, "notify-targets", "", "`path` of a file that names the webhooks to tell when jobs start, end or are stuck", optional(notifications.ReadTargets))
	define(f, &o.StuckAfter, "notify-stuck-after", "15m", "how `long` a job may stand still before it is reported as stuck", duration(time.Second, 30*24*time.Hour))
	define(f, &o.RetryDelay, "notify-retry-delay", "10s", "`wait` after a notification's first failed try; it doubles with each further one", duration(time.Millisecond, time.Hour))
}

func (n *notificationsFeature) setUp(_ context.Context, a *assembly) error {
	advisor, err := notifications.Setup(a.manager, n.options)
	a.controller.Extensions = append(a.controller.Extensions, advisor)
	return err
}
