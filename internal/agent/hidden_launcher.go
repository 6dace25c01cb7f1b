package agent

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/ballast/ballast/internal/agent/protocol"
)

// A launcher usually starts its workers within seconds. So the agent looks often at
// first, and then waits a twentieth of the workers' age, up to a limit.
const (
	minLookInterval = 250 * time.Millisecond
	maxLookInterval = 10 * time.Second
	looksPerAge     = 20
)

// watchForHiddenLauncher fails workers that a launcher has grouped otherwise than their
// generation says. That takes a launcher that adaptLauncher cannot see, as in a shell
// script. Unnoticed, each trainer would train a model of its own.
func (a *agent) watchForHiddenLauncher(group *generationGroup) {
	start := time.Now()
	for !group.Status().Exited {
		for _, environment := range group.Environments() {
			if problem := groupingProblem(a.Config, len(group.generation.Members), environment); problem != "" {
				logf("%s", problem)
				group.Fail("ballast-agent: " + problem)
				return
			}
		}
		time.Sleep(min(minLookInterval+time.Since(start)/looksPerAge, maxLookInterval))
	}
}

// groupingProblem tells, from the environment of a process, what is wrong with the
// launcher that started it. It returns "" if nothing is.
func groupingProblem(config protocol.Config, trainers int, environment []string) string {
	values := map[string]string{}
	for _, entry := range environment {
		name, value, _ := strings.Cut(entry, "=")
		values[name] = value
	}
	// A launcher gives its workers these variables. Where the agent sets them itself,
	// they belong to the job's framework and agree with the generation.
	var framework, grouped string
	switch {
	case values["TORCHELASTIC_USE_AGENT_STORE"] != "":
		framework, grouped = frameworkPyTorch, values["GROUP_WORLD_SIZE"]
	case values["PADDLE_GLOBAL_SIZE"] != "":
		framework, grouped = frameworkPaddle, values["PADDLE_NNODES"]
	}

	const remedy = "set trainer.launcher: Entrypoint, and give the launcher no --standalone, --nnodes or --rdzv flags"
	switch {
	case grouped == "":
		return ""
	case framework != config.Framework:
		return fmt.Sprintf("the command runs the launcher of %s in a %s job: set frame_work.name: %[1]s", framework, config.Framework)
	case grouped != strconv.Itoa(trainers):
		return fmt.Sprintf("the launcher has grouped %s of the job's %d trainers, so they would train separate models: %s",
			grouped, trainers, remedy)
	case framework == frameworkPyTorch && !config.Launcher && config.Workers > 1:
		return fmt.Sprintf("each of the trainer's %d workers runs a launcher of its own: %s", config.Workers, remedy)
	}
	return ""
}
