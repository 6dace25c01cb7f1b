package agent

import (
	"cmp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/ballast/ballast/internal/agent/protocol"
)

func TestLauncherLosesItsPlacementFlags(t *testing.T) {
	t.Setenv("GPUS", "4")
	for _, c := range []struct {
		framework, entrypoint, want string
		workers                     int
	}{
		{entrypoint: "torchrun train.py --nnodes 3", want: "torchrun train.py --nnodes 3"},
		{entrypoint: "torchrun --standalone train.py --standalone", want: "torchrun train.py --standalone"},
		{entrypoint: "torchrun --standalone --nproc_per_node=2 t.py", want: "torchrun --nproc_per_node=2 t.py", workers: 2},
		{entrypoint: `torchrun --nnode 1 --nproc "$GPUS" t.py`, want: `torchrun --nproc "$GPUS" t.py`, workers: 4},
		{entrypoint: "torchrun --nproc-per-node auto -m pkg --rank 1", want: "torchrun -m pkg --rank 1"},
		{entrypoint: "torchrun --nnodes=1:4 \\\n --rdzv-backend c10d \\\n --rdzv_endpoint=$(cat 'a b'):1 t.py", want: `torchrun \ \ t.py`},
		{entrypoint: `cd é && A=1 exec /env/bin/torchrun "--node_rank=$RANK" --tee 3 t.py | tee log`, want: "cd é && A=1 exec /env/bin/torchrun --tee 3 t.py | tee log"},
		{entrypoint: "python -m torch.distributed.launch --use_env --master_port 1 t.py", want: "python -m torch.distributed.launch --use_env t.py"},
		{entrypoint: "echo '--nnodes 2' # torchrun --standalone\ntorchrun --nnodes 2 t.py", want: "echo '--nnodes 2' # torchrun --standalone torchrun t.py"},
		{framework: "paddle", entrypoint: "python -m paddle.distributed.launch --ips=a,b --gpus 0,1,2 t.py", want: "python -m paddle.distributed.launch --gpus 0,1,2 t.py", workers: 3},
	} {
		o := Options{Command: []string{"/bin/sh", "-c", c.entrypoint}, Config: protocol.Config{Framework: cmp.Or(c.framework, "pytorch"), Workers: 1}}
		o.adaptLauncher()
		assert.Equal(t, c.want, strings.Join(strings.Fields(o.Command[2]), " "))
		assert.Equal(t, cmp.Or(c.workers, 1), o.Config.Workers, c.entrypoint)
		assert.True(t, o.Config.Launcher, c.entrypoint)
	}
}

func TestLauncherInATemplateCommand(t *testing.T) {
	o := Options{Command: strings.Fields("torchrun --nnodes 2 --standalone t.py"), Config: protocol.Config{Framework: "pytorch"}}
	assert.Equal(t, []string{"--nnodes", "2", "--standalone"}, o.adaptLauncher())
	assert.Equal(t, []string{"torchrun", "t.py"}, o.Command)
	assert.True(t, o.Config.Launcher)
}

func TestOtherCommandsStayAsTheyAre(t *testing.T) {
	for _, entrypoint := range []string{"python t.py --nnodes 2", "which torchrun; python t.py", "torchrun --standalone 't.py"} {
		o := Options{Command: []string{"/bin/sh", "-c", entrypoint}, Config: protocol.Config{Framework: "pytorch"}}
		assert.Empty(t, o.adaptLauncher())
		assert.Equal(t, entrypoint, o.Command[2])
		assert.False(t, o.Config.Launcher, entrypoint)
	}
}

func TestAHiddenLauncherIsExplained(t *testing.T) {
	const torchrun = "TORCHELASTIC_USE_AGENT_STORE=False GROUP_WORLD_SIZE="
	for _, c := range []struct {
		config            protocol.Config
		environment, want string
	}{
		{protocol.Config{Framework: "pytorch", Workers: 1}, torchrun + "1", "grouped 1 of the job's 2 trainers"},
		{protocol.Config{Framework: "pytorch", Workers: 2}, torchrun + "2", "a launcher of its own"},
		{protocol.Config{Framework: "paddle", Launcher: true}, torchrun + "1", "set frame_work.name: pytorch"},
		{protocol.Config{Framework: "pytorch"}, "PADDLE_GLOBAL_SIZE=1 PADDLE_NNODES=1", "set frame_work.name: paddle"},
		{protocol.Config{Framework: "pytorch", Workers: 2, Launcher: true}, torchrun + "2", ""},
	} {
		cause := groupingProblem(c.config, 2, strings.Fields(c.environment))
		assert.Contains(t, cause, c.want)
		assert.Equal(t, c.want == "", cause == "", cause)
	}
}

func TestTheAgentsOwnWorkersShowNoHiddenLauncher(t *testing.T) {
	generation := &protocol.Generation{Members: []protocol.Member{{IP: "127.0.0.2"}, {IP: "127.0.0.3"}}}
	for _, framework := range []string{"paddle", "pytorch", "tensorflow"} {
		for _, launcher := range []bool{false, true} {
			config := protocol.Config{Framework: framework, Workers: 2, Launcher: launcher}
			for _, environment := range workerVariables(config, generation, 1) {
				assert.Empty(t, groupingProblem(config, 2, environment))
			}
		}
	}
}
