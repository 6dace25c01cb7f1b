package webhook

import (
	"errors"
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"
	"sigs.k8s.io/yaml"

	v1 "github.com/ballast/ballast/pkg/apis/paddlepaddle/v1"
)

// review returns a request to write an object with a spec, in YAML. Without a stored spec it is a creation.
func review(t *testing.T, kind, stored, submitted string) admission.Request {
	encode := func(spec string) []byte {
		if spec == "" {
			return nil
		}
		text, err := yaml.YAMLToJSON([]byte("{metadata: {name: job, namespace: team}, spec: {" + spec + "}}"))
		require.NoError(t, err)
		return text
	}
	var request admission.Request
	request.Kind.Kind = kind
	request.Namespace = "team"
	request.OldObject.Raw = encode(stored)
	request.Object.Raw = encode(submitted)
	return request
}

func mustValidator(t *testing.T, client *fake.Clientset, options Options) *validator {
	v, err := newValidator(client, options)
	require.NoError(t, err)
	return v
}

func TestWarnings(t *testing.T) {
	v := mustValidator(t, fake.NewClientset(), Options{})
	for spec, want := range map[string][]string{
		`passes: 2`:                          nil,
		`mountPath: "", local_job: false`:    nil,
		`mountPath: /data`:                   {"spec.mountPath: has no effect. Use volumes and VolumeMounts"},
		`local_job: true`:                    {"spec.local_job: is an old spelling of frame_work.type: local"},
		`trainer: {passes: 2}`:               {"spec.trainer.passes: is an old spelling of passes"},
		`trainer: {max-instance: 4}`:         {"spec.trainer.max-instance: has no effect without fault_tolerant"},
		`annotations: {priority: high}`:      {"spec.annotations.priority: is only a label of the pods; use priorityClassName"},
		`trainer: {replicaSpec: {any: one}}`: {"spec.trainer.replicaSpec: has no effect"},
		`trainer: {resources: {limits: {alpha.kubernetes.io/nvidia-gpu: 1}}}`: {
			"spec.trainer.resources.limits: alpha.kubernetes.io/nvidia-gpu is an old spelling of nvidia.com/gpu",
		},
	} {
		response := v.Handle(t.Context(), review(t, v1.TrainingJobKind, "", "image: trainer, "+spec))
		assert.True(t, response.Allowed, "%s: %v", spec, response.Result)
		assert.Equal(t, want, response.Warnings, spec)
	}
}

func TestOnlyANewFaultIsRefused(t *testing.T) {
	const (
		good     = `schedule: "@daily", jobTemplate: {spec: {image: trainer}}`
		bad      = `schedule: "61 * * * *", jobTemplate: {spec: {image: trainer}}`
		otherBad = `schedule: "62 * * * *", jobTemplate: {spec: {image: trainer}}`
	)
	v := mustValidator(t, fake.NewClientset(), Options{})
	for name, c := range map[string]struct {
		stored, submitted string
		allowed           bool
		warnings          int
	}{
		"a good one is created":    {"", good, true, 0},
		"a bad one is created":     {"", bad, false, 0},
		"an edit breaks it":        {good, bad, false, 0},
		"an edit mends it":         {bad, good, true, 0},
		"a bad one is labelled":    {bad, bad, true, 0},
		"a bad one is suspended":   {bad, bad + ", suspend: true", true, 1},
		"a bad one is deleted":     {bad, "", true, 0},
		"one fault is for another": {bad, otherBad, false, 0},
	} {
		response := v.Handle(t.Context(), review(t, v1.ScheduledTrainingJobKind, c.stored, c.submitted))
		assert.Equal(t, c.allowed, response.Allowed, name)
		assert.Len(t, response.Warnings, c.warnings, name)
		if !c.allowed {
			assert.Contains(t, response.Result.Message, "spec.schedule", name)
		}
	}
}

func TestWhatIsReviewed(t *testing.T) {
	v := mustValidator(t, fake.NewClientset(), Options{Namespace: "team"})

	request := review(t, v1.ScheduledTrainingJobKind, "", `schedule: "@daily", jobTemplate: {spec: {image: trainer, matrix: 1}}`)
	request.RequestKind = &metav1.GroupVersionKind{Version: "v1alpha1"}
	assert.Equal(t,
		[]string{"spec.jobTemplate.spec.matrix: has no effect", "apiVersion: is an old spelling of paddlepaddle.org/v1"},
		v.Handle(t.Context(), request).Warnings)

	request.Object.Raw = []byte("{")
	assert.EqualValues(t, http.StatusBadRequest, v.Handle(t.Context(), request).Result.Code)

	request.Namespace = "another"
	assert.True(t, v.Handle(t.Context(), request).Allowed, "the operator does not manage that namespace")
}

func TestQuotas(t *testing.T) {
	object := metav1.ObjectMeta{Namespace: "team", Name: "budget"}
	client := fake.NewClientset(
		&corev1.ResourceQuota{ObjectMeta: object, Spec: corev1.ResourceQuotaSpec{Hard: corev1.ResourceList{
			"requests.cpu": resource.MustParse("4"), "requests.memory": resource.MustParse("8Gi"),
		}}},
		&corev1.LimitRange{ObjectMeta: object, Spec: corev1.LimitRangeSpec{Limits: []corev1.LimitRangeItem{{
			Type: corev1.LimitTypeContainer, DefaultRequest: corev1.ResourceList{"memory": resource.MustParse("1Gi")},
		}}}},
	)
	job := func(trainers int, resources string) string {
		return fmt.Sprintf(`image: trainer, frame_work: {name: pytorch, type: collective}, `+
			`trainer: {entrypoint: train, min-instance: %d, max-instance: 100, resources: {%s}}`, trainers, resources)
	}
	tooLarge := job(3, "requests: {cpu: 1500m}")
	v := mustValidator(t, client, Options{EnforceQuota: true})

	for name, c := range map[string]struct{ stored, submitted, refusal string }{
		"only the minimum counts":    {"", job(2, "requests: {cpu: 2}"), ""},
		"a minimum past the quota":   {"", tooLarge, "it needs 4500m of requests.cpu, and ResourceQuota budget allows 4"},
		"limits stand for requests":  {"", job(1, "limits: {cpu: 5}"), "it needs 5 of requests.cpu"},
		"a LimitRange's default":     {"", job(9, "requests: {cpu: 100m}"), "it needs 9Gi of requests.memory"},
		"an edit that asks no more":  {tooLarge, tooLarge + ", suspend: true", ""},
		"an edit that asks for more": {tooLarge, job(4, "requests: {cpu: 1500m}"), "it needs 6 of requests.cpu"},
	} {
		response := v.Handle(t.Context(), review(t, v1.TrainingJobKind, c.stored, c.submitted))
		assert.Equal(t, c.refusal == "", response.Allowed, "%s: %v", name, response.Result)
		assert.Contains(t, response.Result.Message, c.refusal, name)
	}

	request := review(t, v1.TrainingJobKind, "", tooLarge)
	assert.True(t, mustValidator(t, client, Options{}).Handle(t.Context(), request).Allowed, "the check is off by default")

	client.PrependReactor("list", "resourcequotas", func(clienttesting.Action) (bool, runtime.Object, error) {
		return true, nil, errors.New("timeout")
	})
	response := v.Handle(t.Context(), request)
	assert.True(t, response.Allowed)
	assert.Equal(t, []string{"the namespace's quotas were not checked: timeout"}, response.Warnings)
}
