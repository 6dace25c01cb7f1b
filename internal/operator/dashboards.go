package operator

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"strings"

	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/ballast/ballast/internal/feature/jobdashboards"
)

func init() { registered = append(registered, func() feature { return &dashboards{} }) }

// dashboards publishes the web pages that jobs serve.
type dashboards struct{ options jobdashboards.Options }

func (d *dashboards) addFlags(f *flag.FlagSet) {
	o := &d.options
	define(f, &o.Format, "ingress-url-format", "", "give each job's dashboard an Ingress at this `URL`, such as https://{job}.{namespace}.example.com", optional(jobdashboards.ParseFormat))
	define(f, &o.Class, "ingress-class", "", "IngressClass `name` of dashboards (default the cluster's)", optional(dottedName))
	define(f, &o.TLSSecret, "ingress-tls-secret", "", "`name` of the Secret, in each job's namespace, with the certificate of dashboards", optional(dottedName))
	define(f, &o.ClientCASecret, "ingress-client-ca-secret", "", "`[namespace/]name` of a Secret whose ca.crt must have signed a visitor's certificate; only ingress-nginx obeys it",
		optional(func(text string) (string, error) {
			if _, err := objectName(text); strings.Contains(text, "/") {
				return text, err
			}
			return dottedName(text)
		}))
	define(f, &o.Annotations, "ingress-annotations", "", "`map` of annotations, in JSON, to put on each dashboard's Ingress", optional(annotationMap))
}

func annotationMap(text string) (annotations map[string]string, err error) {
	if json.Unmarshal([]byte(text), &annotations) != nil {
		return nil, errors.New(`must be a map of texts, such as {"example.com/tier": "gold"}`)
	}
	return annotations, apivalidation.ValidateAnnotations(annotations, field.NewPath("annotations")).ToAggregate()
}

func dottedName(text string) (string, error) {
	if len(validation.IsDNS1123Subdomain(text)) > 0 {
		return "", errors.New("must be a name of lower-case letters, digits, dashes and dots")
	}
	return text, nil
}

func (d *dashboards) setUp(_ context.Context, a *assembly) error {
	switch o := d.options; {
	case o.Format == "" && (o.Class+o.TLSSecret+o.ClientCASecret != "" || len(o.Annotations) > 0):
		return errors.New("the other -ingress flags need -ingress-url-format")
	case !o.Format.Secure() && o.TLSSecret+o.ClientCASecret != "":
		return errors.New("-ingress-tls-secret and -ingress-client-ca-secret need an https -ingress-url-format")
	}
	advisor, err := jobdashboards.Setup(a.manager, d.options)
	a.controller.Extensions = append(a.controller.Extensions, advisor)
	return err
}
