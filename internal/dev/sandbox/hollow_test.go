package sandbox_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ballast/ballast/internal/dev/sandbox"
	"github.com/ballast/ballast/internal/dev/sandbox/controlplane"
	"github.com/ballast/ballast/internal/dev/sandbox/podstatus"
)

func TestHollowPodCostsThreeWrites(t *testing.T) {
	s := parallelSpace(t)
	gpus, err := sandbox.ParseResources("nvidia.com/gpu=8")
	require.NoError(t, err)
	names, err := box.AddNodes(t.Context(), sandbox.Node{
		Kind: sandbox.Hollow, Name: "gpu", Count: 2, Allocatable: gpus, Labels: map[string]string{"pool": "gpu"},
		Taints: []corev1.Taint{{Key: "gpu", Effect: corev1.TaintEffectNoSchedule}},
	})
	require.NoError(t, err)
	s.run("pod", sandbox.Hollow, "", `
nodeSelector: {pool: gpu}
tolerations: [{key: gpu, operator: Exists}]
initContainers: [{name: init, image: any}, {name: proxy, image: any, restartPolicy: Always}]
containers: [{resources: {limits: {nvidia.com/gpu: 8}}}]`)
	assert.Contains(t, names, s.await("pod", podstatus.Ready).Spec.NodeName)
	s.delete("pod")
	assert.EqualValues(t, 143, mainStatus(s.await("pod", released)).State.Terminated.ExitCode)
	s.eventually(func(c *assert.CollectT) {
		writes, err := box.Writes()
		require.NoError(c, err)
		var verbs []string
		for _, w := range writes {
			if w.User == controlplane.NodeUser && w.Namespace == s.name && w.Code < 300 {
				verbs = append(verbs, w.Verb)
			}
		}
		assert.ElementsMatch(c, []string{"update", "update", "delete"}, verbs)
	})
	require.NoError(t, box.RemoveNode(t.Context(), names[0]))
	s.awaitGone(func() error {
		_, err := box.Client.CoreV1().Nodes().Get(t.Context(), names[0], metav1.GetOptions{})
		return err
	})
}

func TestSteeringHollowPods(t *testing.T) {
	s := parallelSpace(t)
	s.run("done", sandbox.Hollow, "", "")
	s.run("oom", sandbox.Hollow, "", "")
	s.run("crash", sandbox.Hollow, "", "restartPolicy: Always")
	start := time.Now()
	require.NoError(t, box.ExitContainer(t.Context(), s.name, "done", "main", sandbox.Exit{After: time.Second}))
	require.NoError(t, box.ExitContainer(t.Context(), s.name, "oom", "main", sandbox.Exit{Code: 137, Reason: "OOMKilled"}))
	require.NoError(t, box.ExitContainer(t.Context(), s.name, "crash", "main", sandbox.Exit{Code: 2, Times: 2}))

	assert.Equal(t, corev1.PodSucceeded, s.await("done", finished).Status.Phase)
	assert.GreaterOrEqual(t, time.Since(start), time.Second)
	pod := s.await("oom", finished)
	assert.Equal(t, corev1.PodFailed, pod.Status.Phase)
	assert.Equal(t, "OOMKilled", mainStatus(pod).State.Terminated.Reason)
	pod = s.await("crash", func(p *corev1.Pod) bool { return mainStatus(p).RestartCount == 2 && podstatus.Ready(p) })
	assert.EqualValues(t, 2, mainStatus(pod).LastTerminationState.Terminated.ExitCode)
}

func TestBothKindsOfNode(t *testing.T) {
	for _, node := range []sandbox.Node{{Kind: sandbox.Process}, {Kind: sandbox.Hollow}} {
		t.Run(string(node.Kind)+" cannot pull", func(t *testing.T) {
			s := parallelSpace(t)
			s.run("pod", node.Kind, "true", `containers: [{image: "registry.invalid:5000/x:1"}]`)
			for _, reason := range []string{"ErrImagePull", "ImagePullBackOff", "ErrImagePull"} {
				assert.Equal(t, corev1.PodPending, s.await("pod", waiting(reason)).Status.Phase)
			}
			s.delete("pod")
			assert.Equal(t, corev1.PodFailed, s.await("pod", released).Status.Phase)
		})
		t.Run(string(node.Kind)+" keeps an eviction", func(t *testing.T) {
			s := parallelSpace(t)
			s.run("pod", node.Kind, "trap exit TERM; "+idle, "")
			s.await("pod", running)
			s.kubectl("patch", "pod", "pod", "--subresource=status", "-p", `{"status":{"phase":"Failed","reason":"Evicted"}}`)
			s.delete("pod")
			pod := s.await("pod", released)
			assert.Equal(t, corev1.PodFailed, pod.Status.Phase)
			assert.Equal(t, "Evicted", pod.Status.Reason)
		})
		t.Run(string(node.Kind)+" loses power", func(t *testing.T) {
			s := parallelSpace(t)
			node.Name = s.name
			_, err := box.AddNodes(t.Context(), node)
			require.NoError(t, err)
			on := "nodeSelector: {kubernetes.io/hostname: " + node.Name + "}"
			s.run("deleted", node.Kind, "sleep 1000", on)
			s.run("kept", node.Kind, "sleep 1000", on+"\nrestartPolicy: Always")
			s.await("deleted", running)
			s.await("kept", podstatus.Ready)
			var pids []int
			if node.Kind == sandbox.Process {
				pid, err := box.Pid(s.name, "kept", "main")
				require.NoError(t, err)
				pids = append(pids, pid)
			}

			require.NoError(t, box.PowerOff(node.Name))
			assert.Empty(t, alive(pids))
			s.delete("deleted")
			s.awaitTaint(node.Name, true)
			assert.False(t, released(s.await("deleted", running)))

			require.NoError(t, box.PowerOn(node.Name))
			assert.Equal(t, corev1.PodFailed, s.await("deleted", released).Status.Phase)
			s.awaitTaint(node.Name, false)
			s.await("kept", func(p *corev1.Pod) bool { return podstatus.Ready(p) && int(mainStatus(p).RestartCount) == len(pids) })
		})
	}
}

func (s space) awaitTaint(name string, tainted bool) {
	s.eventually(func(c *assert.CollectT) {
		node, err := box.Client.CoreV1().Nodes().Get(s.Context(), name, metav1.GetOptions{})
		require.NoError(c, err)
		assert.Equal(c, tainted, len(node.Spec.Taints) > 0)
	})
}
