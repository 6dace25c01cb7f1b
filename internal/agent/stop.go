package agent

import (
	"context"
	"slices"
	"time"

	"github.com/ballast/ballast/internal/agent/protocol"
	"github.com/ballast/ballast/internal/agent/workers"
)

const (
	// agreeTimeout bounds the wait for the peers' last steps.
	agreeTimeout = 5 * time.Second
	// noticeTimeout bounds the wait for peers to learn of a stop that cannot be agreed.
	noticeTimeout = time.Second
	// exitTimeout is how long workers that have nothing to save get to exit.
	exitTimeout = time.Second
)

// stop ends a generation's workers, and makes the peers end theirs. If all workers
// count their steps through the helper, they save at the same one:
//
//  1. Each agent holds its workers at the latest step that one of them has begun,
//     and reports that step.
//  2. It asks every peer to stop, and waits for the step that the peer reports.
//  3. It lets its workers run through the highest of those steps, and then save.
//     No worker begins a step while it is held, so every agent finds the same one.
//  4. It keeps its workers alive until the peers have saved too.
//
// If a worker does not count its steps or has died, or if a peer does not answer,
// the workers get SIGTERM in place of 3 and 4.
func (a *agent) stop(current *generationGroup) {
	graceCtx, cancel := context.WithTimeout(context.Background(), a.gracePeriod())
	defer cancel()
	generation := current.generation

	lastStep := current.Hold()
	// crash is that of this pod's workers, and crashed is also true for a peer's.
	crash, crashed := a.beginStopping(current, lastStep)

	reports, complete := a.askPeersToStop(generation, lastStep, crashed)
	step, agreed := latestStep(generation.Number, lastStep, reports)
	if complete && agreed {
		a.saveAfter(graceCtx, current, step)
	} else {
		a.peersStopped = a.watchPeersStop(generation.Number, busyMembers(generation, reports))
		if crashed && crash == nil {
			crash = a.awaitOwnCrash(current)
		}
		a.terminate(current, crashed || lastStep != nil)
	}

	if crash != nil {
		logf("generation %d: a worker exited with code %d", generation.Number, crash.Code)
	}
	var portTaken bool
	// Workers that have trained were past binding their ports.
	if crashed && !current.Progress().Reported {
		crash, portTaken = a.excuseCrash(current, crash)
	} else {
		clear(a.excused)
	}
	a.update(func() {
		a.crash, a.portTaken = crash, portTaken
		a.report.State = protocol.Stopped
	})
}

// beginStopping reports the last step to the peers. It returns the crash of this pod's
// workers if that counts, and whether a crash in any pod is the reason to stop.
func (a *agent) beginStopping(current *generationGroup, lastStep *int64) (crash *workers.Exit, crashed bool) {
	a.update(func() {
		peerAsked := a.stopAsked >= current.generation.Number
		peerCrashed := peerAsked && a.stopCrashed
		// Workers that die once a planned stop has begun only miss their peers.
		planned := a.terminating || (peerAsked && !peerCrashed)
		if !planned {
			crash = current.Status().Crash
		}
		crashed = crash != nil || peerCrashed

		a.report.State = protocol.Stopping
		a.report.LastStep = lastStep
	})
	return crash, crashed
}

// askPeersToStop returns the reports of the peers once their workers are held or gone,
// and whether all peers answered in time.
func (a *agent) askPeersToStop(generation *protocol.Generation, lastStep *int64, crashed bool) (_ []*protocol.Report, complete bool) {
	timeout := agreeTimeout
	if lastStep == nil {
		timeout = noticeTimeout
	}
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	return a.awaitPeers(ctx, peerWait{
		peers:   generation.Members,
		stop:    generation.Number,
		crashed: crashed,
		until: func(report *protocol.Report) bool {
			return report.Generation != generation.Number || report.State != protocol.Running
		},
	})
}

// latestStep returns the latest step that a worker of a generation has begun, in this
// pod or a peer. There is no agreement unless each of them names its own.
func latestStep(generation int64, own *int64, peers []*protocol.Report) (step int64, agreed bool) {
	if own == nil {
		return 0, false
	}
	step = *own
	for _, report := range peers {
		if report.Generation != generation || report.LastStep == nil {
			return 0, false
		}
		step = max(step, *report.LastStep)
	}
	return step, true
}

// busyMembers returns the members that report workers which may still write a checkpoint.
func busyMembers(generation *protocol.Generation, reports []*protocol.Report) []protocol.Member {
	busy := map[string]bool{}
	for _, report := range reports {
		busy[report.Pod] = report.State.Busy()
	}
	return slices.DeleteFunc(slices.Clone(generation.Members), func(member protocol.Member) bool { return !busy[member.UID] })
}

// saveAfter has the workers save after a step, and then ends them. It waits for no
// checkpoint beyond the end of ctx.
func (a *agent) saveAfter(ctx context.Context, current *generationGroup, step int64) {
	number := current.generation.Number
	logf("generation %d: stopping after step %d", number, step)
	current.StopAfter(step)
	inTime := a.await(ctx, func() bool { return current.Status().Saved })
	if !inTime || current.Unsaved() {
		logf("generation %d: the checkpoint failed, or took longer than the grace period of %v", number, a.gracePeriod())
		a.update(func() { a.report.Unsaved = number })
	}
	a.setState(protocol.Saved)

	// A peer's last step or its checkpoint may need an answer from these workers.
	a.awaitPeersIdle(ctx, number, current.generation.Members)
	current.End(exitTimeout, false)
}

// awaitPeersIdle waits until the peers' workers of a generation can write no checkpoint.
func (a *agent) awaitPeersIdle(ctx context.Context, generation int64, peers []protocol.Member) {
	idle := func(report *protocol.Report) bool { return report.Generation != generation || !report.State.Busy() }
	a.awaitPeers(ctx, peerWait{peers: peers, until: idle})
}

// watchPeersStop is awaitPeersIdle in the background, and closes the channel at its end.
// It starts while the peers still answer, since calls to a pod that is gone take seconds
// to fail, and would then add to the next generation's pause.
func (a *agent) watchPeersStop(generation int64, peers []protocol.Member) <-chan struct{} {
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		// A peer's grace period starts when its own agreement has ended.
		ctx, cancel := context.WithTimeout(context.Background(), agreeTimeout+a.gracePeriod())
		defer cancel()
		a.awaitPeersIdle(ctx, generation, peers)
	}()
	return stopped
}

// terminate ends the workers with SIGTERM. Broken says that they have lost a peer.
func (a *agent) terminate(current *generationGroup, broken bool) {
	logf("generation %d: stopping with SIGTERM", current.generation.Number)
	grace := a.gracePeriod()
	if broken && current.Status().UsesHelper {
		// Such a script saves only when the helper says so, so there is nothing to wait for.
		grace = min(grace, exitTimeout)
	}
	current.End(grace, a.Config.Launcher)
}

// awaitOwnCrash gives a worker that is already dying the time to show its own exit
// code: the peer that noticed first may be only its victim.
func (a *agent) awaitOwnCrash(current *generationGroup) *workers.Exit {
	ctx, cancel := context.WithTimeout(context.Background(), exitTimeout)
	defer cancel()
	a.await(ctx, func() bool {
		status := current.Status()
		return status.Exited || status.Crash != nil
	})
	return current.Status().Crash
}
