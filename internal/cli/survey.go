package cli

import (
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/ballast/ballast/internal/feature/publicsettings"
	v1 "github.com/ballast/ballast/pkg/apis/paddlepaddle/v1"
	"github.com/ballast/ballast/pkg/autoscaler"
)

// survey is what a user's rights let them learn of the whole cluster.
type survey struct {
	// Settings are nil if the operator's are unknown. Resources then have no
	// target, and there is no plan: one made with other settings would mislead.
	Settings  *autoscaler.Settings      `json:"settings,omitempty"`
	DryRun    bool                      `json:"dryRun,omitempty"`
	Resources []autoscaler.ResourceView `json:"resources,omitempty"`
	// Notes say what is missing, and why.
	Notes []string `json:"notes,omitempty"`

	options autoscaler.Options
	// jobs are those of all namespaces.
	jobs []v1.TrainingJob
	plan map[types.UID]*autoscaler.JobView
}

func (c *connection) survey(ctx context.Context) *survey {
	s := &survey{}
	var err error
	if s.options, err = publicsettings.Read(ctx, c.core, c.namespace); err == nil {
		s.Settings, s.DryRun = &s.options.Settings, s.options.DryRun
	} else {
		s.options = autoscaler.Options{Settings: autoscaler.DefaultSettings()}
		where := "ConfigMap " + publicsettings.Namespace + "/" + publicsettings.Name
		cause := err.Error()
		if apierrors.IsNotFound(err) {
			cause = "no operator has written " + where
		} else if apierrors.IsForbidden(err) {
			cause = "you may not read " + where
		}
		s.Notes = append(s.Notes, "The operator's target and policy are unknown: "+cause+".")
	}

	var view *autoscaler.View
	if s.jobs, err = c.listJobs(ctx, metav1.NamespaceAll); err == nil {
		view, err = autoscaler.Inspect(ctx, c.core, s.jobs, s.options)
	}
	if err != nil {
		cause := err.Error()
		if apierrors.IsForbidden(err) {
			cause = "you may not list the whole cluster's jobs, pods, nodes, quotas, limit ranges and priority classes"
		}
		s.Notes = append(s.Notes, "The load is unknown, so this comes from job status alone: "+cause+".")
		return s
	}
	s.Resources = view.Resources
	if s.Settings == nil {
		for i := range s.Resources {
			s.Resources[i].Target = 0
		}
		return s
	}
	s.plan = make(map[types.UID]*autoscaler.JobView, len(view.Jobs))
	for i := range view.Jobs {
		s.plan[view.Jobs[i].UID] = &view.Jobs[i]
	}
	return s
}

// draw writes the settings, a bar for each resource that pods request, and the notes.
func (s *survey) draw(p *page) {
	if s.Settings != nil {
		targets := []string{percent(s.Settings.MaxLoad)}
		for _, resource := range slices.Sorted(maps.Keys(s.Settings.Targets)) {
			targets = append(targets, fmt.Sprintf("%s %s", resource, percent(s.Settings.Targets[resource])))
		}
		p.line("Policy %s, target %s.", s.Settings.Policy, strings.Join(targets, ", "))
	}
	if s.DryRun {
		p.line("The operator has -autoscaler-dry-run, so it resizes no job.")
	}
	if len(s.Resources) > 0 {
		p.row("RESOURCE", "█ fixed  ▒ elastic  | target", "LOAD", "TARGET", "REQUESTED", "ELASTIC")
	}
	for _, r := range s.Resources {
		if r.Requested == 0 && (r.Name == corev1.ResourceEphemeralStorage || strings.HasPrefix(string(r.Name), corev1.ResourceHugePagesPrefix)) {
			continue
		}
		target := unknown
		if r.Target > 0 {
			target = percent(r.Target)
		}
		p.row(r.Name, loadBar(r), percent(r.Load()), target, amount(r.Name, r.Requested)+" of "+amount(r.Name, r.Allocatable), amount(r.Name, r.Elastic))
	}
	for _, note := range s.Notes {
		p.prose("", note)
	}
}

const barWidth = 30

// loadBar has the mark of the target between two cells, so that it hides neither.
func loadBar(r autoscaler.ResourceView) string {
	cells := func(share float64) int { return int(math.Round(barWidth * min(max(share, 0), 1))) }
	fixed, load := cells((r.Requested-r.Elastic)/r.Allocatable), cells(r.Load())
	bar := []rune(strings.Repeat("█", fixed) + strings.Repeat("▒", load-fixed) + strings.Repeat("·", barWidth-load))
	if r.Target > 0 {
		bar = slices.Insert(bar, cells(r.Target), '|')
	}
	return string(bar)
}
