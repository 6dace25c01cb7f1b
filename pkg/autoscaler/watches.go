package autoscaler

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	toolscache "k8s.io/client-go/tools/cache"

	"github.com/ballast/ballast/internal/autoscale/batch"
	v1 "github.com/ballast/ballast/pkg/apis/paddlepaddle/v1"
)

// watchJobs follows the jobs in the manager's cache, whose objects it only reads. The
// channel is closed once the jobs that exist now have been posted to the inbox.
func (a *Autoscaler) watchJobs(ctx context.Context) (<-chan struct{}, error) {
	informer, err := a.cache.GetInformer(ctx, &v1.TrainingJob{})
	if err != nil {
		return nil, fmt.Errorf("watching TrainingJobs: %w", err)
	}
	registration, err := informer.AddEventHandler(a.jobHandler())
	if err != nil {
		return nil, fmt.Errorf("watching TrainingJobs: %w", err)
	}
	return registration.HasSyncedChecker().Done(), nil
}

func (a *Autoscaler) jobHandler() toolscache.ResourceEventHandler {
	set := func(object *v1.TrainingJob) {
		a.inbox.post(func(s *state) batch.Urgency { return s.setJob(object) })
	}
	forget := func(object *v1.TrainingJob) {
		a.inbox.post(func(s *state) batch.Urgency { return s.deleteJob(object.UID) })
	}
	return toolscache.ResourceEventHandlerFuncs{
		AddFunc: func(object any) { set(object.(*v1.TrainingJob)) },
		UpdateFunc: func(before, after any) {
			old, latest := before.(*v1.TrainingJob), after.(*v1.TrainingJob)
			if old.UID != latest.UID {
				// The watch has missed that the job was deleted and another took its name.
				forget(old)
			}
			set(latest)
		},
		DeleteFunc: func(object any) {
			if gone, ok := object.(toolscache.DeletedFinalStateUnknown); ok {
				object = gone.Obj
			}
			if job, ok := object.(*v1.TrainingJob); ok {
				forget(job)
			}
		},
	}
}

// settingsInformer asks for the one ConfigMap by name, so that RBAC can name it too.
func (a *Autoscaler) settingsInformer() toolscache.Controller {
	name := a.options.ConfigMap
	_, informer := toolscache.NewInformerWithOptions(toolscache.InformerOptions{
		ListerWatcher: toolscache.NewListWatchFromClient(a.client.CoreV1().RESTClient(), "configmaps", name.Namespace,
			fields.OneTermEqualSelector(metav1.ObjectNameField, name.Name)),
		ObjectType: &corev1.ConfigMap{},
		Handler: toolscache.ResourceEventHandlerFuncs{
			AddFunc: func(object any) { a.readSettings(object.(*corev1.ConfigMap)) },
			UpdateFunc: func(before, after any) {
				old, latest := before.(*corev1.ConfigMap), after.(*corev1.ConfigMap)
				if old.ResourceVersion != latest.ResourceVersion {
					a.readSettings(latest)
				}
			},
			DeleteFunc: func(any) { a.useSettings(a.options.Settings) },
		},
	})
	return informer
}

func (a *Autoscaler) readSettings(configMap *corev1.ConfigMap) {
	settings, err := a.options.Settings.With(configMap.Data)
	if err == nil {
		a.useSettings(settings)
		return
	}
	a.log.Error(err, "Keeping the settings as they were", "configMap", a.options.ConfigMap.String())
	a.inbox.post(func(s *state) batch.Urgency {
		s.refusedSettings = &refusedSettings{configMap, err}
		return batch.None
	})
}

func (a *Autoscaler) useSettings(settings Settings) {
	a.log.Info("Using settings",
		"maxLoad", settings.MaxLoad, "targets", settings.Targets, "policy", settings.Policy, "weights", len(settings.Weights))
	now := time.Now()
	a.inbox.post(func(s *state) batch.Urgency { return s.setSettings(settings, now) })
}

// warnOf raises an event on a ConfigMap. The error is cut short, since the API server
// takes no note above 1 KiB.
func (a *Autoscaler) warnOf(refused *refusedSettings) {
	a.recorder.Eventf(refused.configMap, nil, corev1.EventTypeWarning, "InvalidSettings", "Configure",
		"The settings stay as they were, and an operator that starts now uses its flags: %.900s", refused.err)
}
