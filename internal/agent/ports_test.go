package agent

import (
	"io"
	"net"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ballast/ballast/internal/agent/protocol"
)

// anotherAgentGets reports whether an agent on the same network could draw a port.
func anotherAgentGets(port int32) bool {
	ports, err := reservePorts(port, 1)
	if err == nil {
		ports.free()
	}
	return err == nil
}

func eventually(t *testing.T, condition func() bool, what string) {
	t.Helper()
	require.Eventually(t, condition, patience, 5*time.Millisecond, what)
}

// takePort plays a program that knows nothing of agents.
func takePort(t *testing.T, member protocol.Member) (listener net.Listener) {
	t.Helper()
	eventually(t, func() bool {
		var err error
		listener, err = net.Listen("tcp", address(member, 0))
		return err == nil
	}, "the port is not free")
	t.Cleanup(func() { _ = listener.Close() })
	return listener
}

func TestNoOtherAgentDrawsAPortThatAWorkerHasYetToBind(t *testing.T) {
	job := newJob(t)
	pod := job.addPod()
	worker := job.train(pod)[0]
	store := job.generation.Members[0]
	require.NoError(t, takePort(t, store).Close(), "the agent has made way for its worker")

	assert.False(t, anotherAgentGets(store.Port))
	assert.False(t, anotherAgentGets(store.Port+1))
	worker.expect("bind", "done")
}

func TestPortsStayBoundUntilTheWorkersStart(t *testing.T) {
	job := newJob(t)
	pod := job.addPod()
	job.announce(protocol.Generation{Members: members(pod, job.newPod())}, pod)
	pod.await(func(report *protocol.Report) bool { return report.Awaited != "" })

	store := address(job.generation.Members[0], 0)
	_, err := net.Listen("tcp", store)
	require.ErrorIs(t, err, syscall.EADDRINUSE)
	_, err = net.Dial("tcp", store)
	require.ErrorIs(t, err, syscall.ECONNREFUSED, "an early peer must not mistake the agent for the store")
}

func TestPortsAreGivenBackWhetherOrNotTheirGenerationRan(t *testing.T) {
	job := newJob(t)
	pod := job.addPod()
	job.train(pod)
	ran := job.generation.Members[0].Port
	job.announce(protocol.Generation{Members: members(pod, job.newPod())}, pod)
	neverRan := job.generation.Members[0].Port
	job.announce(protocol.Generation{}, pod)
	eventually(t, func() bool { return anotherAgentGets(ran) && anotherAgentGets(neverRan) }, "the ports are still reserved")
}

// leaveClosedConnection has a server close a connection first, which leaves it in TIME_WAIT.
func leaveClosedConnection(t *testing.T, server string) {
	conn, err := net.Dial("tcp", server)
	require.NoError(t, err)
	_, err = io.ReadAll(conn)
	require.NoError(t, err)
	require.NoError(t, conn.Close())
}

func TestAPortWithAClosedConnectionIsNotDrawn(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	go hangUpOnAll(listener)
	leaveClosedConnection(t, listener.Addr().String())
	require.NoError(t, listener.Close())
	assert.False(t, anotherAgentGets(int32(listener.Addr().(*net.TCPAddr).Port)), "a worker without SO_REUSEADDR could not bind it")
}

// crashOf waits for a pod's crash in the latest generation.
func crashOf(t *testing.T, pod *testPod) *protocol.Crash {
	t.Helper()
	crash := pod.awaitState(pod.job.generation.Number, protocol.Stopped).Crash
	require.NotNil(t, crash)
	return crash
}

func TestACrashOnAPortThatAnotherProgramHoldsIsExcusedWithinALimit(t *testing.T) {
	job := newJob(t)
	pod := job.addPod()
	for crashes := range maxExcuses[portHeld] + 1 {
		worker := job.train(pod)[0]
		takePort(t, job.generation.Members[0])
		worker.tell("exit 1 could not start the store")
		assert.Equal(t, crashes < maxExcuses[portHeld], crashOf(t, pod).PortTaken, "after %d crashes", crashes)
	}
}

func TestAPeersCrashIsExcusedIfItComesBeforeTheBind(t *testing.T) {
	job := newJob(t)
	first, peer := job.addPod(), job.addPod()
	workers := job.train(first, peer)
	store := job.generation.Members[0]
	takePort(t, store)
	workers[1].tell("exit 1 the store talks nonsense")

	assert.False(t, crashOf(t, peer).PortTaken)
	crash := crashOf(t, first)
	assert.True(t, crash.PortTaken)
	assert.Contains(t, crash.Output, strconv.Itoa(int(store.Port)))
}

func TestAWorkersWordAloneExcusesFewCrashesInARow(t *testing.T) {
	job := newJob(t)
	pod := job.addPod()
	crash := func(text string) bool {
		job.train(pod)[0].tell("exit 1 " + text)
		return crashOf(t, pod).PortTaken
	}
	const inUse = "OSError: [Errno 98] Address already in use"
	for range maxExcuses[bindFailed] {
		assert.True(t, crash(inUse))
	}
	assert.False(t, crash(inUse))
	assert.False(t, crash("ZeroDivisionError"))
	assert.False(t, crash(inUse), "a script cannot earn excuses by crashing in another way")

	// This generation is stopped by the next, and not by a crash.
	job.train(pod)
	for range maxExcuses[bindFailed] {
		assert.True(t, crash(inUse))
	}

	// This one trains, and crashes for a reason of its own.
	worker := job.train(pod)[0]
	beginStep(0, worker)
	worker.tell("exit 1 ZeroDivisionError")
	assert.False(t, crashOf(t, pod).PortTaken)
	assert.True(t, crash(inUse))
}

func TestAPortThatNoWorkerUsesExcusesNothing(t *testing.T) {
	job := newJob(t)
	first, peer := job.addPod(), job.addPod()
	workers := job.train(first, peer)
	takePort(t, job.generation.Members[1])
	workers[1].tell("exit 1 ZeroDivisionError")
	assert.False(t, crashOf(t, peer).PortTaken, "only the first trainer serves the store")
}

func TestAScriptsOwnCrashIsNotExcused(t *testing.T) {
	job := newJob(t)
	pod := job.addPod()

	worker := job.train(pod)[0]
	worker.expect("bind", "done")
	leaveClosedConnection(t, address(job.generation.Members[0], 0))
	worker.tell("exit 1 ZeroDivisionError")
	assert.False(t, crashOf(t, pod).PortTaken, "the connection on the port was its own")

	worker = job.train(pod)[0]
	takePort(t, job.generation.Members[0])
	beginStep(0, worker)
	worker.tell("exit 1 Address already in use")
	assert.False(t, crashOf(t, pod).PortTaken, "it had begun to train without the port")
}

func TestAnAgentWaitsForItsOwnPort(t *testing.T) {
	job := newJob(t)
	pod := job.newPod()
	predecessor := takePort(t, protocol.Member{IP: pod.ip, Port: job.config.Port})
	pod.start()
	assert.Never(t, func() bool { return len(pod.exited) > 0 }, 200*time.Millisecond, 10*time.Millisecond)
	require.NoError(t, predecessor.Close())
	assert.Equal(t, protocol.Idle, pod.report().State)
}
