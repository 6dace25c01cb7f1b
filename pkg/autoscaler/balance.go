package autoscaler

import (
	"slices"
	"time"

	"github.com/ballast/ballast/internal/autoscale/ledger"
	"github.com/ballast/ballast/internal/autoscale/planner"
)

// balance decides when spare room is shared out afresh, which may shrink one
// job to grow another. Doing that for every pod that comes or goes would pause
// jobs for noise.
type balance struct {
	// due holds until a fresh sharing has been granted in full.
	due bool
	// drifted runs from the first resize that other pods have caused.
	drifted stopwatch

	// The rest is what the latest pass saw.
	frame    int
	settings time.Time
	jobs     []standing
}

// standing is all of a job that bears on its share.
type standing struct {
	needs            *needs
	lessons, ceiling int
}

func (p *pass) noteNews(r *ledger.Reading, s *planner.Snapshot) {
	b := &p.balance
	jobs := make([]standing, 0, len(p.planned))
	for i, j := range p.planned {
		if s.Jobs[i].Current > 0 {
			jobs = append(jobs, standing{j.needs, j.lessons, s.Jobs[i].Ceiling})
		}
	}
	b.due = b.due || b.frame != r.Frame() || !b.settings.Equal(p.settingsSince) || !slices.Equal(b.jobs, jobs)
	b.frame, b.settings, b.jobs = r.Frame(), p.settingsSince, jobs
}

func (p *pass) steady() bool {
	b := &p.balance
	if b.due = b.due || !b.drifted.since.IsZero() && p.lasted(&b.drifted, p.options.patience()); b.due {
		b.drifted.reset()
	}
	// A dry run grants nothing, so each report must start afresh.
	return !b.due && !p.options.DryRun
}

func (p *pass) trackBalance(s *planner.Snapshot, plan *planner.Plan) {
	b := &p.balance
	granted, resized := true, false
	for i, j := range p.planned {
		granted = granted && int(j.grant.Trainers) == plan.Jobs[i].Desired
		resized = resized || int(j.grant.Trainers) != s.Jobs[i].Current
	}
	if b.due = !plan.Outcome.Steady && !granted; resized && plan.Outcome.Steady {
		p.lasted(&b.drifted, p.options.patience())
	}
}
