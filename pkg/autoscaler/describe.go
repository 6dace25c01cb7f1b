package autoscaler

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/ballast/ballast/internal/autoscale/ledger"
	"github.com/ballast/ballast/internal/autoscale/planner"
	v1 "github.com/ballast/ballast/pkg/apis/paddlepaddle/v1"
)

// backfillPatience is for how many times Patience later jobs may pass a waiting
// one even where that delays it.
const backfillPatience = 2

func (p *pass) snapshot() ledger.Result {
	if p.byAge == nil {
		for _, j := range p.jobs {
			p.byAge = append(p.byAge, j)
		}
		slices.SortFunc(p.byAge, func(a, b *job) int {
			x, y := a.object, b.object
			return cmp.Or(x.CreationTimestamp.Compare(y.CreationTimestamp.Time), cmp.Compare(x.Namespace, y.Namespace), cmp.Compare(x.Name, y.Name))
		})
	}
	cluster := p.ledger.Read(p.now, func(r *ledger.Reading, snapshot *planner.Snapshot) {
		snapshot.Jobs = make([]planner.Job, 0, len(p.byAge))
		for _, j := range p.byAge {
			p.describeJob(r, snapshot, j)
		}
		p.describeWaiters(r, snapshot)
		p.noteNews(r, snapshot)
	})
	if !cluster.Expires.IsZero() {
		p.reached(cluster.Expires)
	}
	cluster.Weights = p.settings.Weights
	for i, r := range cluster.Resources {
		if r.Target > 0 {
			cluster.Resources[i].Target = p.settings.target(corev1.ResourceName(r.Name))
		}
	}
	return cluster
}

// describeJob adds a job to the snapshot, or settles its grant without a plan.
func (p *pass) describeJob(r *ledger.Reading, s *planner.Snapshot, j *job) {
	j.refreshNeeds(r)
	if j.needs.invalid {
		j.granted = false
		return
	}
	if !j.granted {
		j.adopt(r)
	}
	switch {
	case j.grant.Admitted && slices.ContainsFunc(j.object.Status.Succeeded, isTrainer):
		p.settle(j, int(j.grant.Trainers), finishing)
		return
	case j.needs.refused != nil:
		p.settle(j, int(j.grant.Trainers), refused(j.needs.refused))
		return
	}

	described := planner.Job{Job: j.needs.sizes, Namespace: j.object.Namespace, Name: j.object.Name, Priority: j.needs.trainer.Priority}
	j.belief.Describe(&described.Job)
	if j.grant.Admitted {
		described.Current = described.Floor(int(j.grant.Trainers))
	}
	j.callRoll(r, described.Current)
	if !p.checkAttempt(r, j, &described) {
		return
	}
	if j.idle() && described.Ceiling == 0 {
		described.Ceiling = described.Current
	}
	if described.Current == 0 {
		described.Overdue = p.reached(j.object.CreationTimestamp.Add(backfillPatience * p.options.patience()))
	} else if !j.deferred.since.IsZero() {
		described.Overdue = p.lasted(&j.deferred, p.options.patience())
	}
	described.Shape, described.Trainers, described.Others = r.Shape(j.needs.trainer.Demand, true), j.roster.trainers, j.roster.others
	s.Jobs, p.planned = append(s.Jobs, described), append(p.planned, j)
}

func isTrainer(slot string) bool { return strings.HasPrefix(slot, string(v1.RoleTrainer)+"-") }

// adopt takes up where an earlier leader left off. Pods count as well as the
// status, since it may have died between creating them and writing it.
func (j *job) adopt(r *ledger.Reading) {
	status, members := &j.object.Status, r.Members(j.object.UID)
	j.grant = Grant{}
	if len(members) == 0 && !meta.IsStatusConditionTrue(status.Conditions, v1.ConditionAdmitted) {
		return
	}
	trainers := 0
	for _, m := range members {
		if m.Role == v1.RoleTrainer {
			trainers++
		}
	}
	j.grant = Grant{Admitted: true, Trainers: int32(j.needs.sizes.Floor(max(trainers, int(status.Trainers.Granted))))}
	j.attempt.wasWhole = status.StartTime != nil
}
