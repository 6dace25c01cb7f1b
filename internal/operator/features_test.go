package operator

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestEveryFeatureThatAsksHearsOfAPlan(t *testing.T) {
	a := &assembly{config: newConfig()}
	var heard []time.Duration
	for range 2 {
		a.afterEachPlan(func(took time.Duration) { heard = append(heard, took) })
	}
	a.autoscaler.OnPlan(time.Second)
	assert.Equal(t, []time.Duration{time.Second, time.Second}, heard)
}
