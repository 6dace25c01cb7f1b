package operator

import (
	"context"
	"flag"
	"time"

	"github.com/ballast/ballast/internal/feature/notifications"
)

// notificationsFeature calls the admin's webhooks.
type notificationsFeature struct{ options notifications.Options }

func (f *notificationsFeature) addFlags(flags *flag.FlagSet) {
	define(flags, &f.options.Targets, "notify-targets", "",
		"`path` of a file that names the webhooks to tell when jobs start, end or are stuck", optional(notifications.ReadTargets))
	define(flags, &f.options.StuckAfter, "notify-stuck-after", "15m",
		"how `long` a job may stand still before it is reported as stuck", duration(time.Second, 30*24*time.Hour))
	define(flags, &f.options.RetryDelay, "notify-retry-delay", "10s",
		"`wait` after a notification's first failed try; it doubles with each further one", duration(time.Millisecond, time.Hour))
}

func (f *notificationsFeature) setUp(_ context.Context, a *assembly) error {
	advisor, err := notifications.Setup(a.manager, f.options)
	if err != nil {
		return err
	}
	a.extendController(advisor)
	return nil
}
