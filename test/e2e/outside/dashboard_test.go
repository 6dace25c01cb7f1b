package outside

import (
	"fmt"
	"io"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/ballast/ballast/internal/dev/sandbox"
	v1 "github.com/ballast/ballast/pkg/apis/paddlepaddle/v1"
	"github.com/ballast/ballast/test/harness"
)

// awaitDashboard waits until a job's status and its Service name one pod.
func awaitDashboard(s *harness.Space, job, pod string) (status *v1.DashboardStatus) {
	s.T.Helper()
	s.Eventually(func(c *assert.CollectT) {
		stored, service, pods := &v1.TrainingJob{}, &corev1.Service{}, &corev1.PodList{}
		require.NoError(c, s.Get(job, stored))
		status = stored.Status.Dashboard
		require.NotNil(c, status)
		assert.Equal(c, pod, status.Pod)
		assert.NotEmpty(c, status.URL)
		require.NoError(c, s.Get(job+"-dashboard", service))
		require.NoError(c, s.API.List(s.T.Context(), pods, client.InNamespace(s.Namespace), client.MatchingLabels(service.Spec.Selector)))
		require.Len(c, pods.Items, 1)
		assert.Equal(c, pod, pods.Items[0].Name)
	})
	return status
}

func TestDashboards(t *testing.T) {
	python := harness.Python(t, "example/dashboard/requirements.txt")
	cluster := harness.Start(t, sandbox.Options{
		Nodes:  []sandbox.Node{harness.Nodes(sandbox.Process, 1, "cpu=8,memory=16Gi"), harness.Nodes(sandbox.Hollow, 1, "cpu=8,memory=16Gi")},
		Images: map[string]sandbox.Image{"dashboard": {Path: python, Mounts: map[string]string{harness.Path("example/dashboard"): "/workspace"}}},
	})
	operator := cluster.StartOperator(t)

	t.Run("a Service alone", func(t *testing.T) {
		s := cluster.Space(t)
		s.Submit("plain", hollowJob(1))
		s.Submit("board", hollowJob(2), "dashboard: {port: 6006}")
		assert.Equal(t, "http://board-dashboard."+s.Namespace+".svc:6006", awaitDashboard(s, "board", "board-trainer-0-0").URL)
		assert.Nil(t, s.AwaitSize("plain", 1).Status.Dashboard)
		assert.Error(t, s.Get("plain-dashboard", &corev1.Service{}))
		assert.Error(t, s.Get("board-dashboard", &networkingv1.Ingress{}))

		s.Exit("board-trainer-0-0", sandbox.Exit{})
		awaitDashboard(s, "board", "board-trainer-1-0")
		s.Kubectl("delete", "service", "board-dashboard")
		awaitDashboard(s, "board", "board-trainer-1-0")
		s.Exit("board-trainer-1-0", sandbox.Exit{})
		assert.Nil(t, s.AwaitPhase("board", v1.PhaseSucceeded).Status.Dashboard)
		awaitGone(s, "board-dashboard", &corev1.Service{})
	})

	operator.Kill()
	cluster.UseChart(t, `
		jobIngress:
			urlFormat: https://train.example.com/{namespace}/{job}
			className: inner
			tlsSecret: wildcard
			clientCASecret: auth/staff
			annotations: {example.com/tier: gold}`)
	cluster.StartOperator(t)

	together(t, map[string]func(*testing.T){
		"the example's address follows rank 0": func(t *testing.T) {
			s := cluster.Space(t)
			s.Apply(example(t, "dashboard/job.yaml", "      spec:\n", "      spec:\n        nodeSelector: {"+sandbox.KindLabel+": process}\n"))
			showsRankZero := func(pod string) {
				t.Helper()
				assert.Equal(t, "https://train.example.com/"+s.Namespace+"/watched", awaitDashboard(s, "watched", pod).URL)
				page := fmt.Sprintf("http://%s:6006/%s/watched/data/plugin/scalars/tags", s.AwaitPod(pod).Status.PodIP, s.Namespace)
				s.Eventually(func(c *assert.CollectT) {
					response, err := http.Get(page)
					require.NoError(c, err)
					defer func() { _ = response.Body.Close() }()
					body, _ := io.ReadAll(response.Body)
					assert.Contains(c, string(body), `"loss"`, "only rank 0 writes it")
				})
			}
			members := s.AwaitSize("watched", 2).Status.Generation.Members
			showsRankZero(members[0].Pod)

			ingress := &networkingv1.Ingress{}
			require.NoError(t, s.Get("watched-dashboard", ingress))
			assert.Equal(t, "inner", *ingress.Spec.IngressClassName)
			assert.Equal(t, []networkingv1.IngressTLS{{Hosts: []string{"train.example.com"}, SecretName: "wildcard"}}, ingress.Spec.TLS)
			assert.Equal(t, map[string]string{
				"nginx.ingress.kubernetes.io/auth-tls-secret": "auth/staff", "nginx.ingress.kubernetes.io/auth-tls-verify-client": "on", "example.com/tier": "gold",
			}, ingress.Annotations)
			route := ingress.Spec.Rules[0].HTTP.Paths[0]
			assert.Equal(t, []string{"train.example.com", "/" + s.Namespace + "/watched", "watched-dashboard"}, []string{ingress.Spec.Rules[0].Host, route.Path, route.Backend.Service.Name})

			// The replacement takes the lost leader's index, but the last rank.
			s.Kubectl("delete", "pod", members[0].Pod, "--wait=false")
			s.Await("watched", func(status *v1.TrainingJobStatus) bool {
				return len(status.Generation.Members) == 2 && status.Generation.Members[0].Pod == members[1].Pod
			})
			showsRankZero(members[1].Pod)

			s.Kubectl("annotate", "ingress", "watched-dashboard", "nginx.ingress.kubernetes.io/auth-tls-verify-client-")
			s.Eventually(func(c *assert.CollectT) {
				ingress := &networkingv1.Ingress{}
				require.NoError(c, s.Get("watched-dashboard", ingress))
				assert.Len(c, ingress.Annotations, 3)
			})
			s.Edit("watched", "{activeDeadlineSeconds: 1}")
			awaitGone(s, "watched-dashboard", &networkingv1.Ingress{})
		},
		"another's Service is left alone": func(t *testing.T) {
			s := cluster.Space(t)
			theirs := &corev1.Service{ObjectMeta: metav1.ObjectMeta{Name: "board-dashboard"}, Spec: corev1.ServiceSpec{Ports: []corev1.ServicePort{{Port: 80}}}}
			s.Create(theirs)
			s.Submit("board", hollowJob(1), "dashboard: {port: 6006}")
			status := s.Await("board", func(status *v1.TrainingJobStatus) bool {
				return status.Dashboard != nil && status.Dashboard.Problem != ""
			}).Status.Dashboard
			assert.Contains(t, status.Problem, "is not this job's")
			assert.Empty(t, status.URL)
			assert.Error(t, s.Get("board-dashboard", &networkingv1.Ingress{}), "it would publish the other Service")

			require.NoError(t, s.API.Delete(t.Context(), theirs, client.Preconditions{ResourceVersion: &theirs.ResourceVersion}))
			assert.Empty(t, awaitDashboard(s, "board", "board-trainer-0-0").Problem)
		},
	})
}
