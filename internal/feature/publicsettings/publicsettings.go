// Package publicsettings tells kubectl ballast how the operator plans. Flags and the
// admin's ConfigMap are hidden from most users, so the leader copies what is in
// force to a ConfigMap that all may read. The operator never plans by that copy.
package publicsettings

import (
	"context"
	"encoding/json"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/ballast/ballast/pkg/autoscaler"
)

// The namespace and name of the public ConfigMap.
const (
	Namespace = metav1.NamespacePublic
	Name      = "ballast"
)

// wholeCluster is the ConfigMap's key for an operator without -namespace. Other
// operators use their namespace as the key, which cannot clash: it has no dot.
const wholeCluster = "all.namespaces"

// entry is one value of the ConfigMap: the part of an autoscaler's options that shapes a plan.
type entry struct {
	Settings      autoscaler.Settings `json:"settings"`
	DryRun        bool                `json:"dryRun,omitempty"`
	CreateMinimum bool                `json:"createMinimum,omitempty"`
	Patience      metav1.Duration     `json:"patience"`
}

// Read returns the options of the operator that manages a namespace.
func Read(ctx context.Context, client kubernetes.Interface, namespace string) (autoscaler.Options, error) {
	var options autoscaler.Options
	stored, err := client.CoreV1().ConfigMaps(Namespace).Get(ctx, Name, metav1.GetOptions{})
	if err != nil {
		return options, err
	}
	text, found := stored.Data[wholeCluster]
	if !found {
		options.Namespace = namespace
		text, found = stored.Data[namespace]
	}
	if !found {
		return options, fmt.Errorf("no operator manages namespace %s", namespace)
	}
	published, err := parseEntry(text)
	if err != nil {
		return options, fmt.Errorf("ConfigMap %s/%s: %w", Namespace, Name, err)
	}
	options.Settings = published.Settings
	options.DryRun = published.DryRun
	options.CreateMinimum = published.CreateMinimum
	options.Patience = published.Patience.Duration
	return options, nil
}

func parseEntry(text string) (entry, error) {
	var e entry
	if err := json.Unmarshal([]byte(text), &e); err != nil {
		return e, err
	}
	return e, e.Settings.Validate()
}
