package outside

import (
	"fmt"
	"net"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/ballast/ballast/internal/dev/sandbox"
	"github.com/ballast/ballast/test/harness"
)

// deployStandby runs the chart's own Deployment beside a site's operator, with its
// files in Secrets. It returns the site as seen at that pod, and a way to stop it.
func deployStandby(t *testing.T, s *site) (standby site, stop func()) {
	home := &harness.Space{Cluster: s.Cluster, T: t, Namespace: harness.ReleaseNamespace}
	require.NoError(t, s.SetImage("ballast", sandbox.Image{Path: harness.Bin(t)}))
	home.Kubectl("create", "secret", "generic", "peers", "--from-file", s.dir)
	home.Kubectl("create", "secret", "generic", "hooks", "--from-literal", "targets.yaml=targets: [{name: unused, url: 'http://"+harness.FreeAddress(t)+"'}]")
	for _, object := range harness.Render(t, fmt.Sprintf(`
		replicas: 1
		nodeSelector: {%s: process}
		networkPolicy: {enabled: true}
		notifications: {secret: hooks, stuckAfter: 1h}
		federation: {secret: peers}`, sandbox.KindLabel)) {
		require.NoError(t, client.IgnoreAlreadyExists(s.API.Create(t.Context(), object)))
	}
	home.AwaitDeployment(harness.ReleaseName, 1)

	service, pods := &corev1.Service{}, &corev1.PodList{}
	require.NoError(t, home.Get(harness.ReleaseName+"-federation", service))
	require.NoError(t, s.API.List(t.Context(), pods, client.InNamespace(home.Namespace), client.MatchingLabels(service.Spec.Selector)))
	require.Len(t, pods.Items, 1)
	pod := pods.Items[0]
	assert.Contains(t, pod.Spec.Containers[0].Args, "-notify-targets=/etc/ballast/notifications/targets.yaml")
	standby = *s
	for _, port := range pod.Spec.Containers[0].Ports {
		if port.Name == service.Spec.Ports[0].TargetPort.StrVal {
			standby.address = net.JoinHostPort(pod.Status.PodIP, fmt.Sprint(port.ContainerPort))
		}
	}
	require.NotEqual(t, s.address, standby.address, "the Service leads to no port")
	return standby, func() { home.Kubectl("delete", "deployment", harness.ReleaseName) }
}
