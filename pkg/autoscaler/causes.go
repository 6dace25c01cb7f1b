package autoscaler

import (
	"fmt"

	"github.com/ballast/ballast/internal/autoscale/planner"
)

var (
	causeRoom  = Cause{"RoomAvailable", "There is room for more trainers."}
	causeEdit  = Cause{"SpecEdited", "The sizes that the job accepts were edited."}
	causeShare = Cause{"Rebalanced", "The spare room was shared out anew."}
)

// causeOf says why a job shrinks.
func causeOf(j *job, s *planner.Snapshot, d *planner.Decision) Cause {
	switch limit := d.Limit; {
	case limit.Kind == planner.AtCeiling && !j.attempt.until.IsZero() && len(d.Remove) == 0:
		return Cause{notPlaced.reason, "The new trainers were not scheduled."}
	case d.Cause == planner.ForPod:
		return Cause{"PodWaiting", "A pod that could not be scheduled needs the room."}
	case d.Cause == planner.ForJob:
		return Cause{"JobWaiting", "Another job needs the room for its minimum."}
	case d.Cause == planner.ForShare:
		return causeShare
	case limit.Kind == planner.AtTarget:
		r := s.Resources[limit.Of]
		return Cause{"OverTarget", fmt.Sprintf("The load of %s passed its target of %v.", r.Name, r.Target)}
	case limit.Kind == planner.OverQuota:
		q := s.Quotas[limit.Of]
		return Cause{reasonQuota, fmt.Sprintf("The namespace passed the %s of ResourceQuota %s.", q.Resource, q.Name)}
	case limit.Kind == planner.NoGain:
		return Cause{noGain.reason, "The job is as fast with fewer trainers."}
	case limit.Kind == planner.NoRoom || limit.Kind == planner.NoNodes:
		return Cause{noRoom.reason, "The room for some trainers is gone."}
	}
	// The job is to get its trainers back on other nodes.
	return causeShare
}
