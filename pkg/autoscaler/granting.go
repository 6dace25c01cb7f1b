package autoscaler

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ballast/ballast/internal/autoscale/planner"
)

// grant turns a decision into a job's grant. wanted differs from d only in a
// dry run.
func (p *pass) grant(j *job, s *planner.Snapshot, index int, d, wanted *planner.Decision) {
	described, ro := &s.Jobs[index], &j.roster
	j.wanted = wanted.Desired
	next := j.grant
	next.Release = ro.release
	if described.Current != int(next.Trainers) {
		next.Cause = causeEdit
	}
	if len(ro.trainers)+len(ro.pending) >= described.Current {
		next.Placement = nil
	}

	size := d.Trainers
	if size == 0 && p.options.CreateMinimum && d.Limit.Kind != planner.OverQuota {
		size = described.Min
	}
	if described.Current == 0 || size <= described.Current {
		j.growing.reset()
	} else if (!p.lasted(&j.growing, p.growthDelay) || next.Placement != nil) && j.granted {
		// One placement serves all trainers that are yet to be created, so steered
		// growth must be carried out before more is granted.
		next.Trainers = int32(described.Current)
		p.publish(j, next)
		return
	}
	if d.Desired > size && size > 0 {
		p.lasted(&j.deferred, p.options.patience())
	} else {
		j.deferred.reset()
	}

	switch {
	case size > described.Current:
		next.Cause, next.Placement = causeRoom, selectorOf(s, d.Nodes)
		j.growing.reset()
		p.beginAttempt(j, described.Current <= described.Min)
	case size < described.Current:
		next.Cause, next.Release = causeOf(j, s, d), append(next.Release, ro.leavers(size, d.Remove)...)
	}
	next.Admitted, next.Trainers = size > 0, int32(size)
	if why := p.explain(j, s, index, size, d, wanted); p.mayReword(j, size, wanted.Limit.Kind, why) {
		next.Reason, next.Message, j.limit = why.reason, why.message, wanted.Limit.Kind
	}
	p.publish(j, next)
}

// leavers names the trainers that must go for the job to have that size: those
// that the plan chose, then the pending, then the newest.
func (ro *roster) leavers(size int, chosen []planner.Trainer) (names []string) {
	for _, t := range chosen {
		names = append(names, t.Name)
	}
	excess := len(ro.trainers) + len(ro.pending) - size
	for _, pod := range slices.Backward(ro.pending) {
		if len(names) < excess {
			names = append(names, pod.Name)
		}
	}
	for _, t := range slices.Backward(ro.trainers) {
		if len(names) < excess && !slices.Contains(names, t.Name) {
			names = append(names, t.Name)
		}
	}
	return names
}

// mayReword keeps other pods' comings and goings out of a quiet job's status.
// They can swap one lack of room for another, which must last to be told.
func (p *pass) mayReword(j *job, size int, limit planner.LimitKind, why explanation) bool {
	wait := p.options.patience() / 3
	lacksRoom := func(k planner.LimitKind) bool {
		return k == planner.AtTarget || k == planner.NoRoom || k == planner.NoGain || k == planner.Behind
	}
	quiet := size == int(j.grant.Trainers) && p.now.Sub(j.resized) > wait && p.now.Sub(p.settingsSince) > wait
	if quiet && why.message != j.grant.Message && why.byLimit && lacksRoom(limit) && lacksRoom(j.limit) && !p.lasted(&j.reworded, wait) {
		return false
	}
	j.reworded.reset()
	return true
}

// settle gives a job a grant that no plan has a say in.
func (p *pass) settle(j *job, size int, why explanation) {
	if size > 0 {
		size = j.needs.sizes.Floor(size)
	}
	next := Grant{Admitted: size > 0, Trainers: int32(size), Reason: why.reason, Message: why.message, Cause: j.grant.Cause}
	if next.Trainers != j.grant.Trainers {
		next.Cause = Cause{why.reason, why.message}
	} else {
		next.Release = j.grant.Release
	}
	j.wanted, j.limit = size, planner.AtMaximum
	p.publish(j, next)
}

func (p *pass) publish(j *job, next Grant) {
	old := &j.grant
	next.JobGeneration = j.object.Generation
	if next.Trainers != old.Trainers || !j.granted {
		j.resized = p.now
	}
	if !j.granted || next.Trainers != old.Trainers || next.Reason != old.Reason || next.Message != old.Message ||
		next.Placement != old.Placement || next.JobGeneration != old.JobGeneration || !slices.Equal(next.Release, old.Release) {
		p.changed = append(p.changed, j)
	}
	j.grant, j.granted = next, true
}

// selectorOf has a term for each node, since a field can match only one value.
func selectorOf(s *planner.Snapshot, nodes []int) *corev1.NodeSelector {
	if len(nodes) == 0 {
		return nil
	}
	selector := &corev1.NodeSelector{}
	for _, n := range nodes {
		selector.NodeSelectorTerms = append(selector.NodeSelectorTerms, corev1.NodeSelectorTerm{
			MatchFields: []corev1.NodeSelectorRequirement{{Key: metav1.ObjectNameField, Operator: corev1.NodeSelectorOpIn, Values: []string{s.Nodes[n].Name}}},
		})
	}
	return selector
}
