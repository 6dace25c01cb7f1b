package podspec

import (
	"cmp"
	"encoding/json"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/ballast/ballast/internal/agent/protocol"
	v1 "github.com/ballast/ballast/pkg/apis/paddlepaddle/v1"
)

const agentName = "ballast-agent"

// applyAgent copies the agent into the pod and runs the role's command under it.
func (b *Builder) applyAgent(pod *corev1.Pod, slot Slot) {
	main := &pod.Spec.Containers[0]
	config := protocol.Config{
		Job:          string(b.job.UID),
		PublicKey:    b.options.PublicKey,
		Port:         b.Spec.Port,
		Framework:    string(b.Spec.Framework.Name),
		Workers:      1,
		GPUs:         int(amount(main, v1.ResourceGPU)),
		GraceSeconds: ptr.Deref(pod.Spec.TerminationGracePeriodSeconds, corev1.DefaultTerminationGracePeriodSeconds),
		MessagePath:  main.TerminationMessagePath,
	}
	if progress := b.Spec.Progress; progress != nil {
		config.Pattern, config.Total = progress.Pattern, progress.Total
	}
	env := append(podVariables(),
		variable("PADDLE_JOB_NAME", LabelValue(b.job.Name)),
		variable("PADDLE_INIT_NUM_PASSES", b.Spec.Passes),
		fieldVariable(protocol.PodUIDVariable, "metadata.uid"),
		fieldVariable(protocol.PodIPVariable, "status.podIP"))

	if b.Spec.Framework.Type == v1.TypeCollective {
		config.Collective = true
		config.Launcher = b.Spec.Trainer.Launcher == v1.LauncherEntrypoint
		if b.Spec.Framework.Name != v1.TensorFlow {
			config.Workers = max(1, min(config.GPUs, protocol.MaxWorkers))
		}
		config.Workers = cmp.Or(int(b.Spec.Trainer.WorkersPerPod), config.Workers)
	} else {
		tasks := b.psTasks()
		config.Port, config.Peers = tasks.agentPort(slot), tasks.awaited(slot)
		env = union(env, tasks.variables(slot), variableName)
		declarePort(pod, main, "task", tasks.port(slot))
	}
	declarePort(pod, main, agentName, config.Port)
	encoded, _ := json.Marshal(config) // A struct of strings and numbers always encodes.
	main.Env = union(append(env, variable(protocol.ConfigVariable, escapeDollars(string(encoded)))), main.Env, variableName)

	command := slices.Concat(main.Command, main.Args)
	if entrypoint := strings.TrimSpace(b.Spec.Role(slot.Role).Entrypoint); entrypoint != "" && !b.keepsTemplateCommand(main, slot.Role) {
		command = []string{"/bin/sh", "-c", escapeDollars(entrypoint)}
	}
	main.Command, main.Args = []string{path.Join(protocol.InstallDir, agentName), "run", "--"}, command
	main.WorkingDir = cmp.Or(b.Spec.Trainer.Workspace, main.WorkingDir)

	// The image's own user is not root. Naming one is refused where a policy assigns
	// them, and is needed only to override the pod's.
	security := restricted()
	if own := pod.Spec.SecurityContext; own == nil || ptr.Deref(own.RunAsUser, nobody) != 0 {
		security.RunAsUser = nil
	}
	mount := addEmptyDir(pod, agentName, protocol.InstallDir)
	main.VolumeMounts = append(main.VolumeMounts, mount)
	pod.Spec.InitContainers = slices.Insert(pod.Spec.InitContainers, 0, corev1.Container{
		Name:            agentName,
		Image:           b.options.AgentImage,
		Command:         []string{agentName, "install", protocol.InstallDir},
		Resources:       installResources(main),
		VolumeMounts:    []corev1.VolumeMount{mount},
		SecurityContext: security,
	})
}

// keepsTemplateCommand reports whether the role has a command in its template
// and no entrypoint but the one that it inherits from the trainer.
func (b *Builder) keepsTemplateCommand(main *corev1.Container, role v1.Role) bool {
	return len(main.Command) > 0 && b.job.Spec.Role(role).Entrypoint == ""
}

// installResources gives the init container the CPU and memory that the main
// container declares. It then adds nothing to the pod's requests, keeps the pod's
// quality of service, and passes the same LimitRanges.
func installResources(main *corev1.Container) corev1.ResourceRequirements {
	resources := corev1.ResourceRequirements{Requests: cpuAndMemory("100m", "64Mi"), Limits: cpuAndMemory("100m", "64Mi")}
	for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory} {
		request, requested := main.Resources.Requests[name]
		limit, limited := main.Resources.Limits[name]
		switch {
		case requested && limited:
			resources.Requests[name], resources.Limits[name] = request, limit
		case limited:
			resources.Requests[name], resources.Limits[name] = limit, limit
		case requested:
			resources.Requests[name] = request
			if request.Cmp(resources.Limits[name]) > 0 {
				resources.Limits[name] = request
			}
		}
	}
	return resources
}

// AgentPort returns the port at which a pod's agent listens, or 0 without one.
func AgentPort(pod *corev1.Pod) int32 { return agentConfig(pod).Port }

// AgentKey returns the public key that a pod's agent trusts.
func AgentKey(pod *corev1.Pod) string { return agentConfig(pod).PublicKey }

func agentConfig(pod *corev1.Pod) (config protocol.Config) {
	if variable := agentVariable(pod); variable != nil {
		_ = json.Unmarshal([]byte(variable.Value), &config) // What does not decode is no agent's.
	}
	return config
}

func agentVariable(pod *corev1.Pod) *corev1.EnvVar {
	if main := MainContainer(pod); main != nil {
		if i := slices.IndexFunc(main.Env, func(v corev1.EnvVar) bool { return v.Name == protocol.ConfigVariable }); i >= 0 {
			return &main.Env[i]
		}
	}
	return nil
}

// MainContainer returns the container named after the pod's role. Webhooks may
// have put others before it.
func MainContainer(pod *corev1.Pod) *corev1.Container {
	for i := range pod.Spec.Containers {
		if pod.Spec.Containers[i].Name == pod.Labels[v1.LabelRole] {
			return &pod.Spec.Containers[i]
		}
	}
	return nil
}
