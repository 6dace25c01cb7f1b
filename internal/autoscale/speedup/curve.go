// Package speedup says how much faster a job runs with more trainers.
package speedup

// Curve gives a job's speed at a number of trainers, relative to its speed
// with one. A Curve never changes once it is handed out.
type Curve interface {
	At(trainers int) float64
}

// Amdahl is the curve of a job whose given fraction of work is serial.
type Amdahl float64

// At implements Curve.
func (serial Amdahl) At(trainers int) float64 {
	n := float64(trainers)
	return n / (1 + float64(serial)*(n-1))
}

// Table lists the speed-up at 1, 2, 3... trainers, and is flat past its end.
type Table []float64

// At implements Curve.
func (t Table) At(trainers int) float64 {
	return t[min(trainers, len(t))-1]
}

// Prior is the curve of a job about which nothing is known.
const Prior = Amdahl(0.05)
