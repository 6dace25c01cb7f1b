package speedup

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
)

func samplesOf(curve Curve, unitRate float64, sizes ...int) []Sample {
	var samples []Sample
	for _, n := range sizes {
		samples = append(samples, Sample{n, unitRate * curve.At(n)})
	}
	return samples
}

func TestFitWithoutUsableSamplesIsThePrior(t *testing.T) {
	assert.Equal(t, Estimate{Curve: Prior}, Fit(nil))
	assert.Equal(t, Estimate{Curve: Prior}, Fit([]Sample{{0, 1}, {2, 0}, {3, -1}, {4, math.NaN()}, {5, math.Inf(1)}}))
}

func TestOneSampleSetsTheLevelAndKeepsTheShape(t *testing.T) {
	e := Fit(samplesOf(Prior, 7e9, 8))
	assert.InEpsilon(t, 7e9, e.UnitRate, 1e-6)
	for _, n := range []int{1, 8, 64, 65, 1000} {
		assert.InEpsilon(t, Prior.At(n), e.Curve.At(n), 1e-6)
	}
}

func TestFitFollowsSamplesAndFillsInBetween(t *testing.T) {
	for _, truth := range []Amdahl{0, 0.01, 0.2, 0.6} {
		e := Fit(samplesOf(truth, 0.003, 1, 4, 16, 100))
		assert.InEpsilon(t, 0.003, e.UnitRate, 0.02)
		for _, n := range []int{2, 4, 8, 16, 64, 65, 100} {
			assert.InEpsilon(t, truth.At(n), e.Curve.At(n), 0.12, "serial %v at %d", truth, n)
		}
	}
}

func TestFitKeepsAFlatStretchButLooksPastIt(t *testing.T) {
	e := Fit(samplesOf(Table{1, 2, 3, 4, 4, 4, 4, 4}, 1, 1, 4, 8))
	assert.InEpsilon(t, e.Curve.At(4), e.Curve.At(8), 0.05)
	assert.Greater(t, e.Curve.At(16), 1.2*e.Curve.At(8))
}

func TestWildSamplesGiveAFiniteCurve(t *testing.T) {
	e := Fit([]Sample{{1, 1e-9}, {2, 1e15}, {2, 1}, {math.MaxInt32, 1e-9}})
	for _, n := range []int{1, 2, 3, 1000, math.MaxInt32} {
		assert.True(t, Sample{n, e.UnitRate * e.Curve.At(n)}.Valid(), "at %d", n)
	}
}
