package podspec

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

func variableName(v corev1.EnvVar) string { return v.Name }

// variables turns a map into a list, sorted so that the same job always gives the same pod.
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

// fieldVariable is one that the kubelet fills in from a field of the pod.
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

// escapeDollars keeps the kubelet from reading $$ and $(NAME) in a shell command.
func escapeDollars(command string) string {
	return strings.NewReplacer("$$", "$$$$", "$(", "$$(").Replace(command)
}
