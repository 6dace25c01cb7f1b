package notifications

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/ballast/ballast/internal/operator/yamlfile"
	v1 "github.com/ballast/ballast/pkg/apis/paddlepaddle/v1"
)

// Targets are the admin's webhooks, by name.
type Targets map[string]*target

// target is one webhook. Its URL and headers are secrets: no status, log or error
// may show them.
type target struct {
	yamlfile.Entry `yaml:",inline"`
	URL            string                 `yaml:"url"`
	Format         string                 `yaml:"format"`
	Headers        map[string]string      `yaml:"headers"`
	Events         []v1.NotificationEvent `yaml:"events"`
	// AllJobs also takes in the jobs that do not name the target.
	AllJobs bool `yaml:"allJobs"`
}

type targetsFile struct {
	Targets []target `yaml:"targets"`
}

var allEvents = []v1.NotificationEvent{v1.EventStarted, v1.EventSucceeded, v1.EventFailed, v1.EventStuck}

// headerValue matches one line of printable ASCII.
var headerValue = regexp.MustCompile(`^[ -~]+$`)

// ReadTargets reads and checks the admin's file.
func ReadTargets(path string) (Targets, error) {
	var file targetsFile
	if err := yamlfile.Read(path, &file); err != nil {
		return nil, err
	}
	return yamlfile.Index("targets", file.Targets, (*target).complete)
}

// complete fills in the defaults of a target, and checks it.
func (t *target) complete() error {
	t.URL = strings.TrimSpace(t.URL)
	t.Format = cmp.Or(t.Format, "json")
	if !isHTTPURL(t.URL) {
		return errors.New("url: must be an http or https URL")
	}
	if formats[t.Format] == nil {
		return fmt.Errorf("format: %q must be json or slack", t.Format)
	}
	for name, value := range t.Headers {
		t.Headers[name] = strings.TrimSpace(value)
		if !httpguts.ValidHeaderFieldName(name) || !headerValue.MatchString(t.Headers[name]) {
			return errors.New("headers: each must be NAME: VALUE, on one line of plain ASCII, without such characters as a no-break space")
		}
	}
	if t.Events == nil {
		t.Events = allEvents
	}
	for _, event := range t.Events {
		if !slices.Contains(allEvents, event) {
			return fmt.Errorf("events: %q must be Started, Succeeded, Failed or Stuck", event)
		}
	}
	return nil
}

func isHTTPURL(text string) bool {
	address, err := url.Parse(text)
	return err == nil && (address.Scheme == "http" || address.Scheme == "https") && address.Hostname() != ""
}

// usable reports whether a target exists, and the jobs of a namespace may use it.
func (all Targets) usable(name, namespace string) bool {
	t, exists := all[name]
	return exists && t.Allows(namespace)
}

// of returns the targets of a job, and a sentence on those that it names in vain.
func (all Targets) of(job *v1.TrainingJob) (targets []*target, problem string) {
	for _, name := range slices.Sorted(maps.Keys(all)) {
		wanted := all[name].AllJobs || slices.Contains(job.Spec.Notify, name)
		if wanted && all.usable(name, job.Namespace) {
			targets = append(targets, all[name])
		}
	}
	unknown := slices.DeleteFunc(slices.Clone(job.Spec.Notify), func(name string) bool { return all.usable(name, job.Namespace) })
	switch {
	case len(unknown) == 0:
	case len(all) == 0:
		problem = "Nobody is notified, because the operator runs without -notify-targets."
	default:
		problem = fmt.Sprintf("The admin has given namespace %s no target named %s.", job.Namespace, strings.Join(unknown, " or "))
	}
	return targets, problem
}
