package trainingjob

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/ballast/ballast/pkg/autoscaler"
)

func TestSetupNamesWhatIsMissing(t *testing.T) {
	grants := &fixedGrants{}
	for _, c := range []struct {
		options Options
		want    string
	}{
		{Options{Key: testKey}, "Options.Grants is missing"},
		{Options{Key: testKey, Grants: (*autoscaler.Autoscaler)(nil)}, "Options.Grants is missing"},
		{Options{Grants: grants}, "Options.Key has 0 bytes"},
		{Options{Grants: grants, Key: testKey.Seed()}, "Options.Key has 32 bytes"},
		{Options{Grants: grants, Key: testKey, Extensions: []Extension{adviser{}, nil}}, "Options.Extensions[1] is nil"},
		{Options{Grants: grants, Key: testKey}, "the manager is nil"},
	} {
		assert.ErrorContains(t, Setup(t.Context(), nil, c.options), c.want)
	}
	assert.ErrorContains(t, InstallCRD(t.Context(), nil), "the config is nil")
}

func TestImagesThatAreLeftOutGetDefaults(t *testing.T) {
	pods := (&Options{Key: testKey, Pods: PodOptions{EtcdImage: "own"}}).settings().Pods
	assert.Equal(t, "ballast:dev", pods.AgentImage)
	assert.Equal(t, "own", pods.EtcdImage)
}
