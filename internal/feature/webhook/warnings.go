package webhook

import (
	"maps"
	"slices"

	apiextensions "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ballast/ballast/internal/job/crd"
	v1 "github.com/ballast/ballast/pkg/apis/paddlepaddle/v1"
)

// newSpellings maps a field of a job's spec to what says the same today.
var newSpellings = map[string]string{
	"local_job":             "frame_work.type: local",
	"is_nccl":               "frame_work.type: nccl2",
	"annotations.scheduler": "schedulerName",
	"trainer.passes":        "passes",
}

// oldGPUResource is what Kubernetes called GPUs before device plugins.
const oldGPUResource = "alpha.kubernetes.io/nvidia-gpu"

// warnFunc records a warning about a field, whose path starts below the job's spec.
type warnFunc func(field, text string)

// warnings names the old spellings in a job, and the fields that do nothing.
func (v *validator) warnings(s *subject) []string {
	var all []string
	warn := func(field, text string) { all = append(all, s.jobSpecPath+"."+field+": "+text) }
	warnOfFields(s.rawJobSpec, v.specSchema, "", warn)
	if s.fault == nil {
		warnOfValidJob(s, warn)
	}
	return all
}

// warnOfFields walks the fields that are written, and warns of those that are old or
// ignored in every job.
func warnOfFields(object map[string]any, schema apiextensions.JSONSchemaProps, prefix string, warn warnFunc) {
	for _, name := range slices.Sorted(maps.Keys(object)) {
		value := object[name]
		if value == nil || value == "" || value == false || value == int64(0) {
			continue // Typed clients write empty fields that the user never set.
		}
		path := prefix + name
		field := schema.Properties[name]
		inner, isObject := value.(map[string]any)
		noEffect, ignored := crd.NoEffect(path)
		switch {
		case ignored:
			warn(path, noEffect)
		case newSpellings[path] != "":
			warn(path, "is an old spelling of "+newSpellings[path])
		case name == "imagePullSecrets" && isObject:
			warn(path, "is an old spelling of a list of one {name}")
		case isObject && len(field.Properties) > 0:
			warnOfFields(inner, field, path+".", warn)
		case field.Items != nil:
			items, _ := value.([]any)
			for _, item := range items {
				itemObject, _ := item.(map[string]any)
				warnOfFields(itemObject, *field.Items.Schema, path+"[].", warn)
			}
		}
	}
}

// warnOfValidJob warns of what shows only once the job's defaults are filled in.
func warnOfValidJob(s *subject, warn warnFunc) {
	written := &s.job.Spec
	used := written.WithDefaults()
	for _, role := range v1.Roles() {
		if written.Role(role) != nil && used.Role(role) == nil {
			warn(string(role), "has no effect, since this kind of job has no "+string(role))
		}
		for _, list := range []string{"requests", "limits"} {
			if _, found, _ := unstructured.NestedFieldNoCopy(s.rawJobSpec, string(role), "resources", list, oldGPUResource); found {
				warn(string(role)+".resources."+list, oldGPUResource+" is an old spelling of "+string(v1.ResourceGPU))
			}
		}
	}
	switch {
	case used.Framework.Type == v1.TypeLocal && used.Trainer.MaxInstance > 1:
		warn("trainer", "min-instance and max-instance have no effect, since a local job has one trainer")
	case !used.FaultTolerant && used.Trainer.MaxInstance > used.Trainer.MinInstance:
		warn("trainer.max-instance", "has no effect without fault_tolerant")
	}
	if used.Annotations.Priority != "" {
		warn("annotations.priority", "is only a label of the pods; use priorityClassName")
	}
}
