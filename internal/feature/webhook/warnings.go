package webhook

import (
	"maps"
	"slices"
	"strings"

	apiextensions "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	v1 "github.com/ballast/ballast/pkg/apis/paddlepaddle/v1"
)

// newSpellings maps a field of a job's spec to what says the same today.
var newSpellings = map[string]string{
	"local_job":             "frame_work.type: local",
	"is_nccl":               "frame_work.type: nccl2",
	"annotations.scheduler": "schedulerName",
	"trainer.passes":        "passes",
}

// warnings names the old spellings in a job, and the fields that do nothing.
func (j *judge) warnings(s *subject) (all []string) {
	warn := func(field, text string) { all = append(all, s.path+"."+field+": "+text) }
	inspect(s.written, j.schema, "", warn)
	if s.fault != nil {
		return all
	}

	written, used := &s.job.Spec, s.job.Spec.WithDefaults()
	for _, role := range v1.Roles() {
		if written.Role(role) != nil && used.Role(role) == nil {
			warn(string(role), "has no effect, since this kind of job has no "+string(role))
		}
		for _, list := range []string{"requests", "limits"} {
			if _, found, _ := unstructured.NestedFieldNoCopy(s.written, string(role), "resources", list, "alpha.kubernetes.io/nvidia-gpu"); found {
				warn(string(role)+".resources."+list, "alpha.kubernetes.io/nvidia-gpu is an old spelling of "+string(v1.ResourceGPU))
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
	return all
}

// inspect walks the fields that are written. The schema says which have no effect.
func inspect(object map[string]any, schema apiextensions.JSONSchemaProps, prefix string, warn func(field, text string)) {
	for _, name := range slices.Sorted(maps.Keys(object)) {
		field, path := schema.Properties[name], prefix+name
		inner, isObject := object[name].(map[string]any)
		switch value := object[name]; {
		case value == nil || value == "" || value == false || value == int64(0):
		case strings.HasPrefix(field.Description, "Has no effect"):
			warn(path, "h"+strings.Join(strings.Fields(strings.TrimSuffix(field.Description[1:], ".")), " "))
		case newSpellings[path] != "":
			warn(path, "is an old spelling of "+newSpellings[path])
		case name == "imagePullSecrets" && isObject:
			warn(path, "is an old spelling of a list of one {name}")
		case isObject && len(field.Properties) > 0:
			inspect(inner, field, path+".", warn)
		case field.Items != nil:
			items, _ := value.([]any)
			for _, item := range items {
				inner, _ := item.(map[string]any)
				inspect(inner, *field.Items.Schema, path+"[].", warn)
			}
		}
	}
}
