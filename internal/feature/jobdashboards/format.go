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
	// distinct matches the formats in which no two jobs share a URL. Neither a job's
	// base name nor a namespace holds a dot or a slash, so one of those must stand
	// between them. With a dash, job a-b in c would meet job a in b-c.
	distinct  = regexp.MustCompile(`\{uid\}|\{job\}.*[./].*\{namespace\}|\{namespace\}.*[./].*\{job\}`)
	plainPath = regexp.MustCompile(`^(/[-_a-zA-Z0-9]+)*$`)
)

// ParseFormat checks a URL with the placeholders {job}, {namespace} and {uid}.
func ParseFormat(text string) (Format, error) {
	format := Format(strings.TrimSuffix(text, "/"))
	sample, err := url.Parse(format.expand(&metav1.ObjectMeta{Name: "job", Namespace: "namespace", UID: "uid"}))
	switch {
	case err != nil || strings.ContainsAny(text, "?#%") || !fitsIngress(sample):
		return "", errors.New("must be a URL such as https://{job}.{namespace}.example.com or https://example.com/{namespace}/{job}")
	case !distinct.MatchString(text):
		return "", errors.New("must hold {uid}, or {job} and {namespace} with a dot or a slash between them, " +
			"so that no job can take another's address")
	}
	return format, nil
}

// fitsIngress reports whether a URL is one that a rule of an Ingress can serve.
func fitsIngress(address *url.URL) bool {
	isHTTP := address.Scheme == "http" || address.Scheme == "https"
	isDNSName := len(validation.IsDNS1123Subdomain(address.Hostname())) == 0
	return isHTTP && isDNSName && address.User == nil && plainPath.MatchString(address.Path)
}

// Secure reports whether the URLs are https.
func (f Format) Secure() bool { return strings.HasPrefix(strings.ToLower(string(f)), "https:") }

func (f Format) expand(job metav1.Object) string {
	return strings.NewReplacer(
		"{job}", podspec.BaseName(job.GetName()),
		"{namespace}", job.GetNamespace(),
		"{uid}", string(job.GetUID()),
	).Replace(string(f))
}

func (f Format) url(job metav1.Object) *url.URL {
	address, _ := url.Parse(f.expand(job)) // ParseFormat has tried it, and the values are DNS labels.
	return address
}
