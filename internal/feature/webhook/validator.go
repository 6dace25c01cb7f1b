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

// validator answers the API server's admission reviews of jobs and schedules.
type validator struct {
	client  kubernetes.Interface
	options Options
	// specSchema is the schema of a job's spec.
	specSchema apiextensions.JSONSchemaProps
}

func newValidator(client kubernetes.Interface, options Options) (*validator, error) {
	definition, err := crd.Load("trainingjobs")
	if err != nil {
		return nil, err
	}
	specSchema := definition.Spec.Versions[0].Schema.OpenAPIV3Schema.Properties["spec"]
	return &validator{client: client, options: options, specSchema: specSchema}, nil
}

// subject is what is reviewed: a job, or a schedule with the job that it would make.
type subject struct {
	// rawSpec is the object's whole spec, as the user wrote it.
	rawSpec map[string]any
	// rawJobSpec is the part of it that is a job's spec, which stands at jobSpecPath.
	rawJobSpec  map[string]any
	jobSpecPath string
	job         *v1.TrainingJob
	// fault is why the job could never run, or nil.
	fault error
}

func decodeSubject(kind string, data []byte) (*subject, error) {
	var object map[string]any
	if err := json.Unmarshal(data, &object); err != nil {
		return nil, err
	}
	rawSpec, _ := object["spec"].(map[string]any)

	if kind != v1.ScheduledTrainingJobKind {
		job := &v1.TrainingJob{}
		if err := json.Unmarshal(data, job); err != nil {
			return nil, err
		}
		return &subject{rawSpec: rawSpec, rawJobSpec: rawSpec, jobSpecPath: "spec", job: job, fault: job.Spec.Validate()}, nil
	}

	schedule := &v1.ScheduledTrainingJob{}
	if err := json.Unmarshal(data, schedule); err != nil {
		return nil, err
	}
	rawJobSpec, _, _ := unstructured.NestedMap(rawSpec, "jobTemplate", "spec")
	_, fault := cron.Check(schedule)
	return &subject{
		rawSpec:     rawSpec,
		rawJobSpec:  rawJobSpec,
		jobSpecPath: "spec.jobTemplate.spec",
		job:         &v1.TrainingJob{ObjectMeta: schedule.ObjectMeta, Spec: schedule.Spec.JobTemplate.Spec},
		fault:       fault,
	}, nil
}

// Handle never refuses an edit for a fault that was there before it, so that any
// stored object can still be suspended, labelled and deleted.
func (v *validator) Handle(ctx context.Context, request admission.Request) admission.Response {
	unmanaged := v.options.Namespace != "" && request.Namespace != v.options.Namespace
	if unmanaged || len(request.Object.Raw) == 0 {
		return admission.Allowed("")
	}
	submitted, err := decodeSubject(request.Kind.Kind, request.Object.Raw)
	if err != nil {
		return admission.Errored(http.StatusBadRequest, err)
	}
	// A creation has no old object, which leaves stored nil.
	stored, _ := decodeSubject(request.Kind.Kind, request.OldObject.Raw)
	if stored != nil && equality.Semantic.DeepEqual(stored.rawSpec, submitted.rawSpec) {
		return admission.Allowed("")
	}

	warnings := v.warnings(submitted)
	if asked := request.RequestKind; asked != nil && asked.Version != v1.GroupVersion.Version {
		warnings = append(warnings, fmt.Sprintf("apiVersion: is an old spelling of %s", v1.GroupVersion))
	}
	if submitted.fault == nil && v.options.EnforceQuota {
		quotas, err := readQuotas(ctx, v.client, request.Namespace)
		if err != nil {
			warnings = append(warnings, fmt.Sprintf("the namespace's quotas were not checked: %v", err))
		}
		submitted.fault = quotas.check(submitted.job)
		if stored != nil && stored.fault == nil {
			stored.fault = quotas.check(stored.job)
		}
	}

	switch {
	case submitted.fault == nil:
		return admission.Allowed("").WithWarnings(warnings...)
	case stored != nil && sameFault(stored.fault, submitted.fault):
		return admission.Allowed("").WithWarnings(append(warnings, submitted.fault.Error())...)
	default:
		return admission.Denied(submitted.fault.Error()).WithWarnings(warnings...)
	}
}

// sameFault reports whether two versions of an object have one and the same fault. Both
// errors come from the same checks in this process, so their wording does not matter.
func sameFault(a, b error) bool { return a != nil && b != nil && a.Error() == b.Error() }
