// Package publicsettings tells kubectl ballast how the operator plans. Flags and the
// admin's ConfigMap are hidden from most users, so the leader copies what is in
// force to a ConfigMap that all may read. The operator never acts on that copy.
package publicsettings

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"

	"github.com/ballast/ballast/pkg/autoscaler"
)

// Where the bulletin is.
const (
	Namespace = metav1.NamespacePublic
	Name      = "ballast"
)

const (
	// wholeCluster is the key of an operator without -namespace. Others use their
	// namespace, which cannot have a dot.
	wholeCluster = "all.namespaces"
	retryAfter   = 30 * time.Second
)

// entry is the part of an autoscaler's options that shapes a plan.
type entry struct {
	Settings      autoscaler.Settings `json:"settings"`
	DryRun        bool                `json:"dryRun,omitempty"`
	CreateMinimum bool                `json:"createMinimum,omitempty"`
	Patience      metav1.Duration     `json:"patience"`
}

// Publish keeps the bulletin up to date until ctx ends. It calls the API server
// only when the settings of the latest view are new.
func Publish(ctx context.Context, client kubernetes.Interface, options autoscaler.Options, view func() *autoscaler.View, log logr.Logger) {
	var published, complaint string
	var failed time.Time
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		latest := view()
		if latest == nil || time.Since(failed) < retryAfter {
			return
		}
		text, err := json.Marshal(entry{latest.Settings, options.DryRun, options.CreateMinimum, metav1.Duration{Duration: options.Patience}})
		if err == nil && string(text) != published {
			err = write(ctx, client, options.Namespace, string(text))
		}
		if err == nil {
			published, complaint = string(text), ""
			return
		}
		if failed = time.Now(); ctx.Err() == nil && err.Error() != complaint {
			complaint = err.Error()
			log.Info("Cannot publish the settings, so kubectl ballast does not know them", "configMap", Namespace+"/"+Name, "cause", complaint)
		}
	}, 500*time.Millisecond)
}

func write(ctx context.Context, client kubernetes.Interface, namespace, text string) error {
	configMaps := client.CoreV1().ConfigMaps(Namespace)
	data := map[string]string{wholeCluster: text}
	if namespace != "" {
		data = map[string]string{namespace: text}
	}
	stored, err := configMaps.Get(ctx, Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		_, err = configMaps.Create(ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: Name}, Data: data}, metav1.CreateOptions{})
		return err
	}
	if err != nil {
		return err
	}
	// Operators of single namespaces can run side by side, but not beside one of the
	// whole cluster, so an entry of the other kind is left over from before.
	for key, other := range stored.Data {
		if namespace != "" && key != wholeCluster && key != namespace {
			data[key] = other
		}
	}
	if !maps.Equal(data, stored.Data) {
		stored.Data = data
		_, err = configMaps.Update(ctx, stored, metav1.UpdateOptions{})
	}
	return err
}

// Read returns the options of the operator that manages a namespace.
func Read(ctx context.Context, client kubernetes.Interface, namespace string) (options autoscaler.Options, err error) {
	stored, err := client.CoreV1().ConfigMaps(Namespace).Get(ctx, Name, metav1.GetOptions{})
	if err != nil {
		return options, err
	}
	text, found := stored.Data[wholeCluster]
	if !found {
		options.Namespace = namespace
		if text, found = stored.Data[namespace]; !found {
			return options, fmt.Errorf("no operator manages namespace %s", namespace)
		}
	}
	var e entry
	if err = json.Unmarshal([]byte(text), &e); err == nil {
		err = e.Settings.Validate()
	}
	if err != nil {
		return options, fmt.Errorf("ConfigMap %s/%s: %w", Namespace, Name, err)
	}
	options.Settings, options.DryRun, options.CreateMinimum, options.Patience = e.Settings, e.DryRun, e.CreateMinimum, e.Patience.Duration
	return options, nil
}
