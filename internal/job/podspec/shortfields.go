package podspec

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	v1 "github.com/ballast/ballast/pkg/apis/paddlepaddle/v1"
)

// applyShortFields lays the job's short fields over the pod from the template,
// and moves the main container to the front.
func (b *Builder) applyShortFields(pod *corev1.Pod, name v1.Role) {
	job := b.Spec.DeepCopy()
	role, spec := job.Role(name), &pod.Spec

	main := corev1.Container{Name: string(name)}
	if i := slices.IndexFunc(spec.Containers, func(c corev1.Container) bool { return c.Name == main.Name }); i >= 0 {
		main = spec.Containers[i]
		spec.Containers = slices.Delete(spec.Containers, i, i+1)
	}
	// spec.image is a default for all roles, so one role's own image overrides it.
	main.Image = cmp.Or(main.Image, job.Image)
	main.Resources.Requests = merged(main.Resources.Requests, role.Resources.Requests)
	main.Resources.Limits = merged(main.Resources.Limits, role.Resources.Limits)
	main.Resources.Claims = union(main.Resources.Claims, role.Resources.Claims, func(c corev1.ResourceClaim) string { return c.Name })
	main.LivenessProbe = cmp.Or(role.LivenessProbe, main.LivenessProbe)
	main.ReadinessProbe = cmp.Or(role.ReadinessProbe, main.ReadinessProbe)
	// This brings a crash's last lines into the pod's status, with no right to read logs.
	main.TerminationMessagePolicy = cmp.Or(main.TerminationMessagePolicy, corev1.TerminationMessageFallbackToLogsOnError)
	if len(role.PreStopCmd) > 0 {
		main.Lifecycle = cmp.Or(main.Lifecycle, &corev1.Lifecycle{})
		main.Lifecycle.PreStop = &corev1.LifecycleHandler{Exec: &corev1.ExecAction{Command: role.PreStopCmd}}
	}
	main.Env = union(main.Env, variables(role.Envs), variableName)

	for i, secret := range role.Secrets {
		volume := fmt.Sprintf("ballast-secret-%d", i)
		job.Volumes = append(job.Volumes, corev1.Volume{Name: volume, VolumeSource: corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: secret.Name}}})
		job.VolumeMounts = append(job.VolumeMounts, corev1.VolumeMount{Name: volume, MountPath: secret.Path, ReadOnly: true})
	}
	spec.Volumes = union(spec.Volumes, job.Volumes, func(v corev1.Volume) string { return v.Name })
	main.VolumeMounts = union(main.VolumeMounts, job.VolumeMounts, func(m corev1.VolumeMount) string { return m.MountPath })
	spec.Containers = slices.Insert(spec.Containers, 0, main)

	spec.ImagePullSecrets = union(spec.ImagePullSecrets,
		slices.Concat(job.ImagePullSecrets.Items, job.Trainer.ImagePullSecrets.Items, role.ImagePullSecrets.Items),
		func(r corev1.LocalObjectReference) string { return r.Name })
	spec.Tolerations = append(spec.Tolerations, role.Tolerations...)
	spec.NodeSelector = merged(spec.NodeSelector, role.NodeSelector)
	spec.TerminationGracePeriodSeconds = cmp.Or(role.GracePeriodSeconds, spec.TerminationGracePeriodSeconds)
	spec.ServiceAccountName = cmp.Or(role.ServiceAccount, spec.ServiceAccountName)
	spec.SchedulerName = cmp.Or(job.SchedulerName, spec.SchedulerName)
	spec.PriorityClassName = cmp.Or(job.PriorityClassName, spec.PriorityClassName)
	if spec.HostNetwork = spec.HostNetwork || job.HostNetwork; spec.HostNetwork {
		spec.DNSPolicy = cmp.Or(spec.DNSPolicy, corev1.DNSClusterFirstWithHostNet)
	}
}

// union appends over to base. An item whose key is already there replaces the
// earlier one in its place, so that $(NAME) references still find it.
func union[T any](base, over []T, key func(T) string) []T {
	position := make(map[string]int, len(base)+len(over))
	for i, item := range base {
		position[key(item)] = i
	}
	for _, item := range over {
		if i, ok := position[key(item)]; ok {
			base[i] = item
			continue
		}
		position[key(item)] = len(base)
		base = append(base, item)
	}
	return base
}

func variableName(v corev1.EnvVar) string { return v.Name }

func variables(values map[string]string) []corev1.EnvVar {
	var list []corev1.EnvVar
	for _, name := range slices.Sorted(maps.Keys(values)) {
		list = append(list, corev1.EnvVar{Name: name, Value: values[name]})
	}
	return list
}

func variable(name string, value any) corev1.EnvVar {
	return corev1.EnvVar{Name: name, Value: fmt.Sprint(value)}
}

func fieldVariable(name, path string) corev1.EnvVar {
	return corev1.EnvVar{Name: name, ValueFrom: &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{FieldPath: path}}}
}

// podVariables tell every main container where it runs.
func podVariables() []corev1.EnvVar {
	return []corev1.EnvVar{
		fieldVariable("NAMESPACE", "metadata.namespace"),
		fieldVariable("POD_IP", "status.podIP"),
		fieldVariable("POD_NAME", "metadata.name"),
	}
}

// amount returns a container's request for a resource, or else its limit,
// rounded up.
func amount(container *corev1.Container, name corev1.ResourceName) int64 {
	quantity, ok := container.Resources.Requests[name]
	if !ok {
		quantity = container.Resources.Limits[name]
	}
	return quantity.Value()
}

// declarePort lists a port, which on the host's network also keeps the scheduler
// from putting two pods that need it on one node.
func declarePort(pod *corev1.Pod, container *corev1.Container, name string, number int32) {
	if slices.ContainsFunc(container.Ports, func(p corev1.ContainerPort) bool { return p.ContainerPort == number }) {
		return
	}
	port := corev1.ContainerPort{Name: name, ContainerPort: number}
	if pod.Spec.HostNetwork {
		port.HostPort = number
	}
	container.Ports = append(container.Ports, port)
}
