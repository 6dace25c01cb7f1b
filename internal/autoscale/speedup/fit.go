package speedup

import (
	"math"

	"gonum.org/v1/gonum/mat"
)

// Sample is a job's mean speed at one size. A job's samples are all that Fit
// needs, so storing them carries the curve over a restart.
type Sample struct {
	Trainers int
	// Rate is work per second, in the job's own unit of work.
	Rate float64
}

// MaxSamples is how many sizes a job remembers.
const MaxSamples = 32

// Valid reports whether the sample can be a measurement at all.
func (s Sample) Valid() bool { return s.Trainers > 0 && s.Rate > 0 && !math.IsInf(s.Rate, 1) }

// Estimate is what a job's samples say about it.
type Estimate struct {
	Curve Curve
	// UnitRate is the work per second of one trainer, or 0 if unknown.
	UnitRate float64
}

// How far a job may be from the prior, as variances of the logarithm of its speed.
const (
	// level is wide, since the unit of work is the job's own.
	level = 100
	// bend scales the prior's whole loss to overheads.
	bend = 0.3 * 0.3
	// wander grows with the logarithm of the size. It lets the curve have steps
	// and flat stretches, as real ones do where a job spills onto another node.
	wander = 0.25 * 0.25
	// jitter is that of one measurement.
	jitter = 0.03 * 0.03
)

// point is a size in the coordinates in which the departures above are linear.
type point struct{ logSize, logLoss float64 }

func pointAt(trainers int) point {
	return point{math.Log(float64(trainers)), math.Log(float64(trainers) / Prior.At(trainers))}
}

func (p point) covariance(q point) float64 {
	return level + bend*p.logLoss*q.logLoss + wander*min(p.logSize, q.logSize)
}

// Fit estimates a job's curve from at most one sample for each size, by Gaussian
// process regression around the prior. So the curve passes close to each sample,
// and has the prior's shape where there is none.
func Fit(samples []Sample) Estimate {
	f := &fitted{}
	var excess []float64
	for _, s := range samples {
		if s.Valid() {
			f.points = append(f.points, pointAt(s.Trainers))
			excess = append(excess, math.Log(s.Rate)-math.Log(Prior.At(s.Trainers)))
		}
	}
	n := len(excess)
	if n == 0 {
		return Estimate{Curve: Prior}
	}
	first := excess[0]
	covariance := mat.NewSymDense(n, nil)
	for i, p := range f.points {
		excess[i] -= first
		for k, q := range f.points[:i] {
			covariance.SetSym(i, k, p.covariance(q))
		}
		covariance.SetSym(i, i, p.covariance(p)+jitter)
	}
	f.weights = make([]float64, n)
	var factors mat.Cholesky
	if !factors.Factorize(covariance) || factors.SolveVecTo(mat.NewVecDense(n, f.weights), mat.NewVecDense(n, excess)) != nil {
		return Estimate{Curve: Prior}
	}
	f.atOne = f.excess(1)
	for i := range f.table {
		f.table[i] = f.workOut(i + 1)
	}
	return Estimate{Curve: f, UnitRate: math.Exp(first + f.atOne)}
}

// tabled is how many sizes are worked out once, since each plan asks for them.
const tabled = 64

type fitted struct {
	points  []point
	weights []float64
	atOne   float64
	table   [tabled]float64
}

// excess is the logarithm of the job's speed over the prior's, less a constant.
func (f *fitted) excess(trainers int) (sum float64) {
	at := pointAt(trainers)
	for i, p := range f.points {
		sum += f.weights[i] * p.covariance(at)
	}
	return sum
}

// At implements Curve.
func (f *fitted) At(trainers int) float64 {
	if trainers <= tabled {
		return f.table[trainers-1]
	}
	return f.workOut(trainers)
}

func (f *fitted) workOut(trainers int) float64 {
	return Prior.At(trainers) * math.Exp(f.excess(trainers)-f.atOne)
}
