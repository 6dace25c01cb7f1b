package sandbox_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/ballast/ballast/internal/dev/sandbox"
)

const (
	timeout = 90 * time.Second
	poll    = 50 * time.Millisecond
)

var box *sandbox.Sandbox

func TestMain(m *testing.M) {
	if dir := os.Getenv(doomedVariable); dir != "" {
		runDoomedSandbox(dir)
	}
	var err error
	box, err = sandbox.Start(context.Background(), sandbox.Options{
		Nodes:                  []sandbox.Node{{Kind: sandbox.Process}, {Kind: sandbox.Hollow}},
		Audit:                  true,
		BackOff:                300 * time.Millisecond,
		NodeMonitorGracePeriod: 6 * time.Second,
	})
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	defer box.Stop()
	m.Run()
}

// space is a test's own namespace.
type space struct {
	*testing.T
	name string
}

func newSpace(t *testing.T) space {
	ns, err := box.Client.CoreV1().Namespaces().Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "test-"}}, metav1.CreateOptions{})
	require.NoError(t, err)
	s := space{t, ns.Name}
	s.eventually(func(c *assert.CollectT) {
		_, err := box.Client.CoreV1().ServiceAccounts(s.name).Get(t.Context(), "default", metav1.GetOptions{})
		assert.NoError(c, err)
	})
	return s
}

func parallelSpace(t *testing.T) space {
	t.Parallel()
	return newSpace(t)
}

func (s space) eventually(check func(*assert.CollectT)) {
	s.Helper()
	require.EventuallyWithT(s, check, timeout, poll)
}

func (s space) kubectl(args ...string) string {
	s.Helper()
	out, err := exec.CommandContext(s.Context(), box.Kubectl(), append([]string{
		"--kubeconfig", box.Kubeconfig(), "--cache-dir", box.Dir + "/kubectl", "--namespace", s.name,
	}, args...)...).CombinedOutput()
	require.NoError(s, err, string(out))
	return string(out)
}

// run creates a pod from the YAML of its spec, on the first node of a kind
// unless it names one. The container "main" runs script.
func (s space) run(name string, kind any, script, spec string) {
	s.Helper()
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"pod": name}, Finalizers: []string{"test.ballast/keep"}}}
	require.NoError(s, yaml.UnmarshalStrict([]byte(spec), &pod.Spec))
	if len(pod.Spec.Containers) == 0 {
		pod.Spec.Containers = []corev1.Container{{}}
	}
	main := &pod.Spec.Containers[0]
	if main.Name = "main"; main.Image == "" {
		main.Image = "any"
	}
	if script != "" {
		main.Command = []string{"sh", "-c", script}
	}
	if pod.Spec.RestartPolicy == "" {
		pod.Spec.RestartPolicy = corev1.RestartPolicyNever
	}
	if pod.Spec.NodeSelector == nil {
		pod.Spec.NodeSelector = map[string]string{corev1.LabelHostname: fmt.Sprint(kind, "-0")}
	}
	_, err := box.Client.CoreV1().Pods(s.name).Create(s.Context(), pod, metav1.CreateOptions{})
	require.NoError(s, err)
}

func (s space) await(name string, reached func(*corev1.Pod) bool) (pod *corev1.Pod) {
	s.Helper()
	s.eventually(func(c *assert.CollectT) {
		var err error
		pod, err = box.Client.CoreV1().Pods(s.name).Get(s.Context(), name, metav1.GetOptions{})
		require.NoError(c, err)
		require.True(c, reached(pod), "%+v", pod.Status)
	})
	return pod
}

func (s space) awaitGone(get func() error) {
	s.Helper()
	s.eventually(func(c *assert.CollectT) { assert.True(c, apierrors.IsNotFound(get())) })
}

func (s space) delete(name string) {
	require.NoError(s, box.Client.CoreV1().Pods(s.name).Delete(s.Context(), name, metav1.DeleteOptions{}))
}

func (s space) logs(name string) string {
	out, _ := box.Client.CoreV1().Pods(s.name).GetLogs(name, &corev1.PodLogOptions{Container: "main"}).DoRaw(s.Context())
	return string(out)
}

func (s space) awaitLog(name, suffix string) {
	s.Helper()
	s.eventually(func(c *assert.CollectT) {
		log := s.logs(name)
		assert.True(c, strings.HasSuffix(log, suffix), "%q", log)
	})
}

func running(pod *corev1.Pod) bool { return pod.Status.Phase == corev1.PodRunning }

func finished(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

// released means that only finalizers keep the pod.
func released(pod *corev1.Pod) bool {
	return pod.DeletionGracePeriodSeconds != nil && *pod.DeletionGracePeriodSeconds == 0
}

func mainStatus(pod *corev1.Pod) corev1.ContainerStatus {
	for _, status := range pod.Status.ContainerStatuses {
		if status.Name == "main" {
			return status
		}
	}
	return corev1.ContainerStatus{}
}

func waiting(reason string) func(*corev1.Pod) bool {
	return func(pod *corev1.Pod) bool {
		state := mainStatus(pod).State.Waiting
		return state != nil && state.Reason == reason
	}
}
