package bench

import (
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ballast/ballast/internal/dev/sandbox/child"
	"github.com/ballast/ballast/internal/dev/sandbox/controlplane"
	"github.com/ballast/ballast/test/harness"
)

// stockPaddle runs Paddle's elastic launcher on an etcd. Even the default needs
// an elastic level, without which the launchers exit on a resize.
func stockPaddle(tuned bool) pauseRunner {
	return func(b *testing.B, job pauseJob) func(int) {
		bin, err := controlplane.Binaries(b.Context(), "", io.Discard)
		require.NoError(b, err)
		clients, peers := harness.FreeAddress(b), "http://"+harness.FreeAddress(b)
		job.start(b, "etcd", nil, bin+"/etcd", "--listen-client-urls=http://"+clients, "--advertise-client-urls=http://"+clients,
			"--listen-peer-urls="+peers, "--initial-advertise-peer-urls="+peers, "--initial-cluster=default="+peers)
		overlay, err := filepath.Glob(harness.Python(b, "test/bench/pause-requirements.txt") + "/../lib/*/site-packages")
		require.NoError(b, err)

		return job.launchers(b, func(index int, ip string) (variables, command []string) {
			variables = []string{
				"PYTHONPATH=" + overlay[0], "POD_IP=" + ip, fmt.Sprintf("PORT_RANGE=%d:%d", 14000+400*index, 14399+400*index),
				"PADDLE_MASTER=etcd://" + clients, "PADDLE_NNODES=" + pauseRange, "PADDLE_JOB_ID=pause", "PADDLE_ELASTIC_LEVEL=1",
			}
			if tuned {
				variables = append(variables, "PADDLE_ELASTIC_TIMEOUT=8", "PADDLE_MAX_RESTART=10000")
			}
			// Workers do without the overlay, whose protobuf is slower.
			return variables, []string{job.python + "/python", "-m", "paddle.distributed.launch", "env", "PYTHONPATH=" + harness.Path("sdk/python"), "python"}
		})
	}
}

// stockTorchrun runs torchrun's elastic mode, with the store in the first trainer.
// Even the default needs restarts, since a shrink uses one.
func stockTorchrun(tuned bool) pauseRunner {
	return func(b *testing.B, job pauseJob) func(int) {
		store := harness.FreeAddress(b)
		return job.launchers(b, func(index int, ip string) (variables, command []string) {
			conf := "is_host=" + strconv.FormatBool(index == 0)
			variables = []string{
				"PYTHONPATH=" + harness.Path("sdk/python"), "PET_LOCAL_ADDR=" + ip, "PET_MAX_RESTARTS=10000",
				"PET_RDZV_BACKEND=c10d", "PET_RDZV_ENDPOINT=" + store, "PET_NNODES=" + pauseRange, "PET_RDZV_ID=pause",
			}
			if tuned {
				conf += ",last_call_timeout=3,keep_alive_interval=1,keep_alive_max_attempt=5"
				variables = append(variables, "TORCH_DISABLE_SHARE_RDZV_TCP_STORE=1")
			}
			return append(variables, "PET_RDZV_CONF="+conf), []string{job.python + "/torchrun"}
		})
	}
}

// launchers runs a process for each trainer, and removes one as a kubelet would.
func (j pauseJob) launchers(b *testing.B, launcher func(index int, ip string) (variables, command []string)) func(int) {
	var running []*child.Process
	resize := func(trainers int) {
		for index := len(running); index < trainers; index++ {
			// Paddle mangles addresses that start with 127.0.0.1.
			variables, command := launcher(index, net.IPv4(127, 9, 9, byte(101+index)).String())
			command = append(command, harness.Path("test/bench/pause.py"), j.framework, j.dir)
			running = append(running, j.start(b, fmt.Sprint("trainer-", index), variables, command...))
		}
		for _, leaver := range running[trainers:] {
			leaver.Signal(syscall.SIGTERM)
		}
		running = running[:trainers]
	}
	resize(pauseSmall)
	return resize
}

// start runs a command in a folder of its own, with the variables that the
// sandbox gives a container, until the benchmark ends.
func (j pauseJob) start(b *testing.B, name string, variables []string, command ...string) *child.Process {
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Dir = filepath.Join(j.dir, name)
	require.NoError(b, os.Mkdir(cmd.Dir, 0o755))
	log, err := os.Create(filepath.Join(cmd.Dir, "output"))
	require.NoError(b, err)
	defer func() { _ = log.Close() }()
	cmd.Stdout, cmd.Stderr = log, log
	cmd.Env = slices.Concat(variables, []string{
		"PATH=" + j.python + ":" + os.Getenv("PATH"), "HOME=" + cmd.Dir, "OMP_NUM_THREADS=1", "GLOO_SOCKET_IFNAME=lo",
	})
	process, err := child.Start(cmd)
	require.NoError(b, err)
	b.Cleanup(func() {
		if output, _ := os.ReadFile(log.Name()); b.Failed() {
			b.Logf("the output of %s ends:\n%s", name, output[max(0, len(output)-3000):])
		}
		// Only the launcher knows its workers' process groups.
		process.Signal(syscall.SIGTERM)
		select {
		case <-process.Done():
		case <-time.After(5 * time.Second):
			process.Kill()
		}
	})
	return process
}
