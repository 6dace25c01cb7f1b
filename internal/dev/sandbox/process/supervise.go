package process

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/ballast/ballast/internal/dev/sandbox/container"
	"github.com/ballast/ballast/internal/dev/sandbox/podstatus"
)

// The kubelet's limits on a termination message, from its file or from the log.
const (
	messageBytes    = 4096
	logMessageBytes = 2048
	logMessageLines = 80
)

// supervise runs a container, again and again if its policy says so, until ctx ends.
func (w *podWorker) supervise(ctx context.Context, t *task) {
	for ctx.Err() == nil && !t.Done() {
		delay := w.runtime.cfg.BackOff
		if t.Status.State.Terminated != nil {
			w.change(func() { delay = t.BackOff(delay) })
		} else if t.Unpullable() || w.runtime.pullsFail(w.pod) {
			w.change(t.FailPull)
		} else if spec, err := w.containerSpec(t); err != nil {
			w.warn("Failed", err)
			w.change(func() { t.Wait("CreateContainerConfigError", err.Error()) })
		} else {
			w.runOnce(ctx, t, spec)
			continue
		}
		sleep(ctx, delay)
	}
}

func (w *podWorker) logPath(t *task, restart int32) string {
	return filepath.Join(w.dir, fmt.Sprintf("%s.%d.log", t.Spec.Name, restart))
}

func (w *podWorker) messagePath(t *task) string { return filepath.Join(w.dir, t.Spec.Name+".message") }

func (w *podWorker) runOnce(ctx context.Context, t *task, spec container.Spec) {
	restart := t.Status.RestartCount
	if t.Status.LastTerminationState.Terminated != nil {
		restart++
	}
	// Like the kubelet, keep only this run's log and the one before it.
	_ = os.Remove(w.logPath(t, restart-2))
	var process *container.Container
	log, err := os.Create(w.logPath(t, restart))
	if err == nil {
		defer func() { _ = log.Close() }()
		process, err = container.Start(spec, log)
	}
	if err != nil {
		w.warn("Failed", err)
		w.change(func() {
			t.Run(true)
			t.Exit(podstatus.ExitStartError, "StartError", err.Error())
		})
		return
	}
	w.change(func() {
		t.Run(true)
		t.process = process
		t.usage = usage{}
	})

	// A failed probe ends this context, as the end of the pod does.
	alive, endRun := context.WithCancel(ctx)
	var probes sync.WaitGroup
	probes.Go(func() { w.probeAll(alive, t, process, endRun) })
	select {
	case <-process.Done():
	case <-alive.Done():
		w.terminate(t, process)
	}
	endRun()
	probes.Wait()
	code := process.ExitCode()
	message := w.terminationMessage(t, log.Name(), code)
	w.change(func() {
		t.Exit(code, "", message)
		t.process = nil
	})
}

// terminate runs the preStop hook, sends SIGTERM, and sends SIGKILL when the
// grace period is over. The hook's time counts towards it.
func (w *podWorker) terminate(t *task, process *container.Container) {
	defer process.Kill()
	ctx := w.untilKill
	grace := w.pod.Spec.TerminationGracePeriodSeconds
	if grace != nil && w.untilStop.Err() == nil {
		// Only this container is being stopped, so the pod has no deadline that would end it.
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, max(time.Duration(*grace)*time.Second, minimumGrace))
		defer cancel()
	}
	w.runPreStop(ctx, t, process)
	if ctx.Err() != nil {
		return
	}
	process.Signal(syscall.SIGTERM)
	select {
	case <-process.Done():
	case <-ctx.Done():
	}
}

func (w *podWorker) runPreStop(ctx context.Context, t *task, process *container.Container) {
	if t.Spec.Lifecycle == nil || t.Spec.Lifecycle.PreStop == nil || ctx.Err() != nil {
		return
	}
	hook := t.Spec.Lifecycle.PreStop
	if hook.Sleep != nil {
		sleep(ctx, time.Duration(hook.Sleep.Seconds)*time.Second)
		return
	}
	if err := w.runHandler(ctx, t, process, corev1.ProbeHandler{Exec: hook.Exec, HTTPGet: hook.HTTPGet}); err != nil {
		w.warn("FailedPreStopHook", err)
	}
}

func (w *podWorker) terminationMessage(t *task, logPath string, code int32) string {
	message, _ := os.ReadFile(w.messagePath(t))
	message = message[max(0, len(message)-messageBytes):]
	if len(message) == 0 && code != 0 && t.Spec.TerminationMessagePolicy == corev1.TerminationMessageFallbackToLogsOnError {
		log, _ := os.ReadFile(logPath)
		message = lastLines(log[max(0, len(log)-logMessageBytes):], logMessageLines)
	}
	return string(bytes.ToValidUTF8(message, nil))
}

// markStarted records that a container has passed its startup probe, or has none.
func (w *podWorker) markStarted(t *task) {
	w.change(func() {
		t.Status.Started = new(true)
		t.Status.Ready = t.Role != podstatus.Init && t.Spec.ReadinessProbe == nil
	})
	t.pass()
}
