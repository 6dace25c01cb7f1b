package v1_test

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"github.com/ballast/ballast/internal/job/podspec"
	v1 "github.com/ballast/ballast/pkg/apis/paddlepaddle/v1"
)

func toJSON(t testing.TB, text string) []byte {
	data, err := yaml.YAMLToJSON([]byte(text))
	require.NoError(t, err)
	return data
}

func specOf(t *testing.T, text string) *v1.TrainingJobSpec {
	spec := &v1.TrainingJobSpec{}
	require.NoError(t, json.Unmarshal(toJSON(t, text), spec))
	return spec
}

var invalidSpecs = map[string]string{
	`7`:                                   "spec: is a number",
	`{fault_tolerant: 1}`:                 "spec.fault_tolerant: is a number, and must be of type bool",
	`{trainer: [a]}`:                      "spec.trainer: is a",
	`{trainer: {min-instance: "2"}}`:      "spec.trainer.min-instance: is a string",
	`{trainer: {envs: {A: b, N: 4}}}`:     "spec.trainer.envs.",
	`{volumes: [{name: a}, {name: [b]}]}`: "spec.volumes[1].name",
	`{image: x, imagePullSecrets: {secret: registry}}`:                               "must be {name: SECRET}",
	`{trainer: {resources: {limits: {memory: 2GB}}}}`:                                "spec.trainer.resources.limits.memory",
	`{trainer: {resources: {limits: {cpu: "1e999999999"}}}}`:                         "exponent",
	`{volumes: [{name: a, emptyDir: {sizeLimit: "1e-999999999 "}}]}`:                 "exponent",
	`{image: x, trainer: {min-instance: 3, max-instance: 2}}`:                        "spec.trainer.max-instance: is 2, and must be from 3 to 2048",
	`{image: x, trainer: {min-instance: 99999}}`:                                     "from 1 to 2048",
	`{image: x, port: 65535}`:                                                        "spec.port",
	`{trainer: {}}`:                                                                  "spec.image is empty",
	`{image: x, trainer: {template: {spec: {overhead: {cpu: "9e999999999"}}}}}`:      "exponent",
	`{image: x, trainer: {template: {sepc: {}}}}`:                                    `spec.trainer.template: unknown field "sepc"`,
	`{image: x, frame_work: {type: collective}, trainer: {entrypoint: " "}}`:         "spec.trainer.entrypoint",
	`{image: x, frame_work: {type: ps}, trainer: {entrypoint: x}}`:                   "spec.pserver.min-instance",
	`{image: x, progress: {pattern: 'step \d+ of (?P<total>\d+)'}}`:                  "needs a group",
	`{image: x, trainer: {resources: {requests: {cpu: 2}, limits: {cpu: "1500m"}}}}`: "above its limit",
}

func TestInvalidSpecsDecodeAndNameTheirField(t *testing.T) {
	for text, want := range invalidSpecs {
		spec := specOf(t, text)
		assert.ErrorContains(t, spec.Validate(), want, text)
		if spec.Undecoded != nil {
			encoded, err := json.Marshal(spec.DeepCopy())
			require.NoError(t, err)
			assert.JSONEq(t, string(toJSON(t, text)), string(encoded), "nothing may be lost")
		}
	}
}

func TestTextThatLooksLikeAHugeQuantityIsText(t *testing.T) {
	assert.NoError(t, specOf(t, `{image: "train:3e4567", trainer: {envs: {EPS: "1e-300"}}}`).Validate())
}

func TestStatusKeepsTheFieldsThatFit(t *testing.T) {
	var status v1.TrainingJobStatus
	require.NoError(t, json.Unmarshal(toJSON(t, `{phase: Succeed, startTime: yesterday, reason: 3, released: true}`), &status))
	assert.Equal(t, v1.TrainingJobStatus{Phase: v1.PhaseSucceeded, Released: true}, status)
}

func TestSizes(t *testing.T) {
	for text, want := range map[string][]int32{
		`{}`: {1},
		`{trainer: {min-instance: 2, max-instance: 4}}`:                                                 {2},
		`{fault_tolerant: true, trainer: {min-instance: 2, max-instance: 4}}`:                           {2, 3, 4},
		`{fault_tolerant: true, local_job: true, trainer: {min-instance: 2, max-instance: 4}}`:          {1},
		`{frame_work: {type: collective}, trainer: {min-instance: 3, max-instance: 9, sizes: [8,2,4]}}`: {4, 8},
	} {
		assert.Equal(t, want, specOf(t, text).WithDefaults().Sizes(), text)
	}
}

func TestLauncherIsRecognised(t *testing.T) {
	for entrypoint, want := range map[string]v1.Launcher{
		"torchrun train.py":                            v1.LauncherEntrypoint,
		"cd /a && /opt/bin/torchrun train.py":          v1.LauncherEntrypoint,
		"python -m paddle.distributed.launch train.py": v1.LauncherEntrypoint,
		"python train.py":                              v1.LauncherNone,
		"python torchrun_style.py":                     v1.LauncherNone,
	} {
		spec := &v1.TrainingJobSpec{Trainer: v1.TrainerSpec{RoleSpec: v1.RoleSpec{Entrypoint: entrypoint}}}
		assert.Equal(t, want, spec.WithDefaults().Trainer.Launcher, entrypoint)
	}
}

// FuzzJob checks that any stored job decodes, and that a valid one yields pods.
func FuzzJob(f *testing.F) {
	for text := range invalidSpecs {
		f.Add(toJSON(f, text), []byte(`{"phase":"Running"}`))
	}
	f.Add(toJSON(f, `{image: x, fault_tolerant: true, pserver: {}, trainer: {resources: {limits: {cpu: 0.5}}}}`), []byte(`{"startTime":1}`))
	f.Add(toJSON(f, `{image: x, frame_work: {name: tensorflow, type: ps}, master: {}, pserver: {}, trainer: {entrypoint: x, template: {}}}`), []byte(`[]`))
	f.Fuzz(func(t *testing.T, spec, status []byte) {
		document, err := json.Marshal(map[string]any{"metadata": map[string]string{"name": "job"}, "spec": json.RawMessage(spec), "status": json.RawMessage(status)})
		if err != nil {
			t.Skip("the API server stores only JSON")
		}
		job := &v1.TrainingJob{}
		require.NoError(t, json.Unmarshal(document, job))
		builder, err := podspec.New(job, podspec.Options{Outter: true})
		if err != nil {
			return
		}
		for _, role := range v1.Roles() {
			if builder.Spec.Replicas(role) > 0 {
				assert.NotEmpty(t, builder.Pod(podspec.Slot{Role: role}, 0).Spec.Containers[0].Image)
			}
		}
	})
}
