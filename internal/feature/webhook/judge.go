package webhook

import (
	"context"
	"fmt"
	"net/http"

	apiextensions "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/ballast/ballast/internal/job/crd"
	"github.com/ballast/ballast/internal/job/cron"
	v1 "github.com/ballast/ballast/pkg/apis/paddlepaddle/v1"
)

// judge answers the API server's reviews of jobs and schedules.
type judge struct {
	client  kubernetes.Interface
	options Options
	// schema is that of a job's spec.
	schema apiextensions.JSONSchemaProps
}

func newJudge(client kubernetes.Interface, options Options) (*judge, error) {
	definition, err := crd.Load("trainingjobs")
	if err != nil {
		return nil, err
	}
	return &judge{client, options, definition.Spec.Versions[0].Schema.OpenAPIV3Schema.Properties["spec"]}, nil
}

// subject is a job, or a schedule with the job that it would make.
type subject struct {
	// spec is the whole spec as written, and written the job's, which stands at path.
	spec, written map[string]any
	path          string
	job           *v1.TrainingJob
	// fault is why it could never run, or nil.
	fault error
}

func read(kind string, data []byte) (s subject, err error) {
	var object map[string]any
	if err := json.Unmarshal(data, &object); err != nil {
		return s, err
	}
	s.spec, _ = object["spec"].(map[string]any)
	if kind != v1.ScheduledTrainingJobKind {
		s.written, s.path, s.job = s.spec, "spec", &v1.TrainingJob{}
		err = json.Unmarshal(data, s.job)
		s.fault = s.job.Spec.Validate()
		return s, err
	}
	scheduled := &v1.ScheduledTrainingJob{}
	err = json.Unmarshal(data, scheduled)
	s.written, _, _ = unstructured.NestedMap(s.spec, "jobTemplate", "spec")
	s.path, s.job = "spec.jobTemplate.spec", &v1.TrainingJob{ObjectMeta: scheduled.ObjectMeta, Spec: scheduled.Spec.JobTemplate.Spec}
	_, s.fault = cron.Check(scheduled)
	return s, err
}

// Handle never refuses an edit for a fault that was there before it, so that any
// stored object can still be suspended, labelled and deleted.
func (j *judge) Handle(ctx context.Context, request admission.Request) admission.Response {
	if j.options.Namespace != "" && request.Namespace != j.options.Namespace || len(request.Object.Raw) == 0 {
		return admission.Allowed("")
	}
	now, err := read(request.Kind.Kind, request.Object.Raw)
	if err != nil {
		return admission.Errored(http.StatusBadRequest, err)
	}
	// A creation has no old object.
	before, err := read(request.Kind.Kind, request.OldObject.Raw)
	edited := err == nil
	if edited && equality.Semantic.DeepEqual(before.spec, now.spec) {
		return admission.Allowed("")
	}

	warnings := j.warnings(&now)
	if asked := request.RequestKind; asked != nil && asked.Version != v1.GroupVersion.Version {
		warnings = append(warnings, fmt.Sprintf("apiVersion: is an old spelling of %s", v1.GroupVersion))
	}
	if now.fault == nil && j.options.EnforceQuota {
		quotas, err := readQuotas(ctx, j.client, request.Namespace)
		if err != nil {
			warnings = append(warnings, fmt.Sprintf("the namespace's quotas were not checked: %v", err))
		}
		if now.fault = quotas.check(now.job); edited && before.fault == nil {
			before.fault = quotas.check(before.job)
		}
	}
	switch {
	case now.fault == nil:
	case edited && before.fault != nil && before.fault.Error() == now.fault.Error():
		warnings = append(warnings, now.fault.Error())
	default:
		return admission.Denied(now.fault.Error()).WithWarnings(warnings...)
	}
	return admission.Allowed("").WithWarnings(warnings...)
}
