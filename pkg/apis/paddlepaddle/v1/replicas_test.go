package v1

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"
)

func TestReplicasAndSizesNeedNoDefaults(t *testing.T) {
	const elastic = "trainer: {min-instance: 2, max-instance: 4}"
	for _, test := range []struct {
		spec              string
		sizes             []int32
		pservers, masters int32
	}{
		{spec: "", sizes: []int32{1}},
		{spec: "pserver: {}", sizes: []int32{1}, pservers: 1},
		{spec: "pserver: {min-instance: 3}, master: {}, " + elastic, sizes: []int32{2}, pservers: 3},
		{spec: "fault_tolerant: true, pserver: {}, " + elastic, sizes: []int32{2, 3, 4}, pservers: 1, masters: 1},
		{spec: "fault_tolerant: true, local_job: true, pserver: {}, " + elastic, sizes: []int32{1}},
		{spec: "is_nccl: true, pserver: {}, " + elastic, sizes: []int32{2}},
		{spec: "is_nccl: true, frame_work: {type: local}, " + elastic, sizes: []int32{1}},
		{spec: "frame_work: {type: collective}, local_job: true, master: {}, " + elastic, sizes: []int32{2, 3, 4}},
		{spec: "frame_work: {type: collective}, trainer: {max-instance: 8, sizes: [8, 2]}", sizes: []int32{2, 8}},
		{spec: "frame_work: {type: ps}, pserver: {}, master: {}", sizes: []int32{1}, pservers: 1},
		{spec: "frame_work: {name: tensorflow, type: ps}, pserver: {}", sizes: []int32{1}, pservers: 1},
		{spec: "frame_work: {name: tensorflow, type: ps}, pserver: {}, master: {}", sizes: []int32{1}, pservers: 1, masters: 1},
	} {
		written := &TrainingJobSpec{}
		require.NoError(t, yaml.Unmarshal([]byte("{"+test.spec+"}"), written))
		require.Nil(t, written.Undecoded, test.spec)
		for _, spec := range []*TrainingJobSpec{written, written.WithDefaults()} {
			assert.Equal(t, test.sizes, spec.Sizes(), test.spec)
			assert.Equal(t, test.sizes[0], spec.Replicas(RoleTrainer), test.spec)
			assert.Equal(t, test.pservers, spec.Replicas(RolePserver), test.spec)
			assert.Equal(t, test.masters, spec.Replicas(RoleMaster), test.spec)
			assert.Zero(t, spec.Replicas(RoleEvaluator), test.spec)
		}
	}
}
