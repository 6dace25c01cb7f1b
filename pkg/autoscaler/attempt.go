package autoscaler

import (
	"time"

	"github.com/ballast/ballast/internal/autoscale/ledger"
	"github.com/ballast/ballast/internal/autoscale/planner"
	v1 "github.com/ballast/ballast/pkg/apis/paddlepaddle/v1"
)

// slowPatience is how many times Patience a pod gets that the scheduler has not
// turned down, because the operator or the scheduler may just be busy.
const slowPatience = 4

// backoff spaces out attempts that the scheduler has made futile.
type backoff struct {
	failures int
	until    time.Time
	// poolSize is how many nodes there were to choose from.
	poolSize int
}

// fail waits 2, 8, 32 and from then on 128 times Patience.
func (p *pass) fail(b *backoff, poolSize int) {
	b.until, b.poolSize = p.now.Add(2*p.options.patience()<<(2*min(b.failures, 3))), poolSize
	b.failures++
}

// backingOff ends early when a node joins the pool.
func (p *pass) backingOff(b *backoff, r *ledger.Reading, d *ledger.Demand) bool {
	if !b.until.IsZero() && (r.PoolSize(d) > b.poolSize || p.reached(b.until)) {
		b.until = time.Time{}
	}
	return !b.until.IsZero()
}

// attempt follows granted pods on their way to nodes. The planner does not know
// all that the scheduler does, so they may never get there.
type attempt struct {
	backoff
	// stalled runs while pods lack a node and none gains one.
	stalled stopwatch
	bound   int
	paired  bool
	// wasWhole says that the job has had its whole minimum on nodes.
	wasWhole bool
	// ceiling is the size that the latest failed attempt got to.
	ceiling int
}

// checkAttempt gives up on pods that have stalled. It reports whether the job
// is to be planned.
func (p *pass) checkAttempt(r *ledger.Reading, j *job, described *planner.Job) bool {
	a, ro := &j.attempt, &j.roster
	whole := ro.whole(described.Min)
	if described.Current > 0 && p.stalled(j, described.Current) {
		switch {
		case ro.pods == 0:
			// Room is found for it again from time to time, since the cause may by
			// then be only that other jobs have taken its quota.
			if a.until.IsZero() {
				p.fail(&a.backoff, r.PoolSize(j.needs.trainer.Demand))
			}
			if p.backingOff(&a.backoff, r, j.needs.trainer.Demand) {
				p.settle(j, described.Min, notCreated)
				return false
			}
			p.beginAttempt(j, true)
		case !whole && !a.wasWhole && !p.options.CreateMinimum:
			p.fail(&a.backoff, r.PoolSize(j.needs.trainer.Demand))
			a.ceiling, described.Current = 0, 0
			a.stalled.reset()
		case described.Current > described.Min:
			p.fail(&a.backoff, r.PoolSize(j.needs.trainer.Demand))
			a.ceiling = described.Floor(len(ro.trainers))
			a.stalled.reset()
		}
	}
	if described.Current > 0 && whole {
		a.wasWhole = true
		if len(ro.trainers) == described.Current && described.Current > a.ceiling {
			a.backoff = backoff{}
		}
	}
	if !p.backingOff(&a.backoff, r, j.needs.trainer.Demand) {
		return true
	}
	if described.Ceiling = a.ceiling; described.Current == 0 {
		p.settle(j, 0, rolledBack)
		return false
	}
	return true
}

// beginAttempt sets the alarm now, since pods that are never created cause no
// pass. Earlier extra trainers that still lack a node get no more time.
func (p *pass) beginAttempt(j *job, first bool) {
	if first {
		j.attempt.stalled.reset()
	}
	p.lasted(&j.attempt.stalled, slowPatience*p.options.patience())
}

func (p *pass) stalled(j *job, granted int) bool {
	a, ro := &j.attempt, &j.roster
	retry := j.object.Status.RetryTime
	unblocked := ro.pods > 0 && j.grant.Reason == notCreated.reason || paired(j.object) && !a.paired
	if unblocked {
		a.backoff = backoff{}
	}
	progress := ro.bound > a.bound || unblocked
	a.bound, a.paired = ro.bound, paired(j.object)
	settled := ro.bound == granted+len(ro.others) || retry != nil && !p.reached(retry.Time)
	if settled || progress {
		a.stalled.reset()
	}
	if settled {
		return false
	}
	if ro.unschedulable {
		return p.lasted(&a.stalled, p.options.patience())
	}
	return p.lasted(&a.stalled, slowPatience*p.options.patience())
}

// paired reports whether a federated half has met its partner, and so may have pods.
func paired(job *v1.TrainingJob) bool {
	return job.Status.Federation != nil && job.Status.Federation.PairedTime != nil
}
