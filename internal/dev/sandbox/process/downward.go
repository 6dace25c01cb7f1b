package process

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// downward reads the downward API. The container is nil for a volume.
func (w *podWorker) downward(
	c *corev1.Container, field *corev1.ObjectFieldSelector, resource *corev1.ResourceFieldSelector,
) (string, error) {
	switch {
	case field != nil:
		return w.field(field.FieldPath)
	case resource != nil:
		return w.resourceField(c, resource)
	}
	return "", errors.New("the sandbox does not support this source of a value")
}

func (w *podWorker) field(path string) (string, error) {
	w.mu.Lock()
	pod := w.latest
	w.mu.Unlock()
	for prefix, values := range map[string]map[string]string{"metadata.labels": pod.Labels, "metadata.annotations": pod.Annotations} {
		if key, ok := strings.CutPrefix(path, prefix+"['"); ok {
			return values[strings.TrimSuffix(key, "']")], nil
		}
		if path == prefix {
			var lines []string
			for _, key := range slices.Sorted(maps.Keys(values)) {
				lines = append(lines, fmt.Sprintf("%s=%q", key, values[key]))
			}
			return strings.Join(lines, "\n"), nil
		}
	}
	host := w.runtime.cfg.Addresses.Host()
	value, ok := map[string]string{
		"metadata.name": pod.Name, "metadata.namespace": pod.Namespace, "metadata.uid": string(pod.UID),
		"spec.nodeName": pod.Spec.NodeName, "spec.serviceAccountName": pod.Spec.ServiceAccountName,
		"status.podIP": w.ip, "status.podIPs": w.ip, "status.hostIP": host, "status.hostIPs": host,
	}[path]
	if !ok {
		return "", fmt.Errorf("unsupported fieldPath %s", path)
	}
	return value, nil
}

func (w *podWorker) resourceField(c *corev1.Container, ref *corev1.ResourceFieldSelector) (string, error) {
	for _, t := range w.tasks {
		if t.Spec.Name == ref.ContainerName {
			c = t.Spec
		}
	}
	if c == nil {
		return "", fmt.Errorf("the pod has no container %q", ref.ContainerName)
	}
	kind, name, _ := strings.Cut(ref.Resource, ".")
	amount := c.Resources.Requests[corev1.ResourceName(name)]
	if kind == "limits" {
		amount = c.Resources.Limits[corev1.ResourceName(name)]
		// Without a limit, a container may use all that its node has.
		if amount.IsZero() {
			node, err := w.runtime.nodes.Get(w.pod.Spec.NodeName)
			if err != nil {
				return "", err
			}
			amount = node.Status.Allocatable[corev1.ResourceName(name)]
		}
	}
	// Amounts are in thousandths, and the default divisor is one whole unit.
	divisor := int64(1000)
	if !ref.Divisor.IsZero() {
		divisor = ref.Divisor.MilliValue()
	}
	return strconv.FormatFloat(math.Ceil(float64(amount.MilliValue())/float64(divisor)), 'f', 0, 64), nil
}
