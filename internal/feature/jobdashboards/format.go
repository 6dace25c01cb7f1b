package jobdashboards

import (
	"errors"
	"net/url"
	"regexp"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/ballast/ballast/internal/job/podspec"
)

// Format makes the URL of a job's Ingress. The empty Format means no Ingress.
type Format string

var (
	// Neither value holds a dot or a slash, so with one between them no two jobs
	// share a URL. With a dash, job a-b in c would meet job a in b-c.
	distinct  = regexp.MustCompile(`\{uid\}|\{job\}.*[./].*\{namespace\}|\{namespace\}.*[./].*\{job\}`)
	plainPath = regexp.MustCompile(`^(/[-_a-zA-Z0-9]+)*$`)
)

// ParseFormat checks a URL with the placeholders {job}, {namespace} and {uid}.
func ParseFormat(text string) (Format, error) {
	format := Format(strings.TrimSuffix(text, "/"))
	sample, err := url.Parse(format.expand(&metav1.ObjectMeta{Name: "job", Namespace: "namespace", UID: "uid"}))
	switch {
	case err != nil || sample.Scheme != "http" && sample.Scheme != "https" || sample.User != nil || strings.ContainsAny(text, "?#%") ||
		len(validation.IsDNS1123Subdomain(sample.Hostname())) > 0 || !plainPath.MatchString(sample.Path):
		return "", errors.New("must be a URL such as https://{job}.{namespace}.example.com or https://example.com/{namespace}/{job}")
	case !distinct.MatchString(text):
		return "", errors.New("must hold {uid}, or {job} and {namespace} with a dot or a slash between them, so that no job can take another's address")
	}
	return format, nil
}

// Secure reports whether the URLs are https.
func (f Format) Secure() bool { return strings.HasPrefix(strings.ToLower(string(f)), "https:") }

func (f Format) expand(job metav1.Object) string {
	return strings.NewReplacer("{job}", podspec.BaseName(job.GetName()), "{namespace}", job.GetNamespace(), "{uid}", string(job.GetUID())).Replace(string(f))
}

func (f Format) url(job metav1.Object) *url.URL {
	address, _ := url.Parse(f.expand(job)) // ParseFormat has tried it, and the values are DNS labels.
	return address
}
