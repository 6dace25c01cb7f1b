package sandbox_test

import (
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metrics "k8s.io/metrics/pkg/client/clientset/versioned"

	"github.com/ballast/ballast/internal/dev/sandbox"
	"github.com/ballast/ballast/internal/dev/sandbox/podstatus"
)

const idle = "while :; do sleep 0.1; done"

func TestContainerSeesItsPod(t *testing.T) {
	s := parallelSpace(t)
	s.kubectl("create", "secret", "generic", "key", "--from-literal=word=hush")
	s.kubectl("create", "configmap", "settings", "--from-literal=RATE=0.1")
	s.run("pod", sandbox.Process, `
echo pid $$$$ session $(cut -d' ' -f6 /proc/1/stat) on $(hostname) in $PWD
echo $GREETING $IP $CPU $WORD $X_RATE $OMP_NUM_THREADS $GLOO_SOCKET_IFNAME
echo $(cat /usr/no/such/place/from-init) $(cat /etc/rate) $(cat /info/name)
touch /usr/no/such/place/x 2>/dev/null || echo read-only
touch /secret/x 2>/dev/null || cat /secret/word`, `
hostname: trainer-0
initContainers:
- {name: init, image: any, command: [sh, -c, 'mkdir /out/sub; echo copied > /out/sub/from-init'], volumeMounts: [{name: shared, mountPath: /out}]}
containers:
- workingDir: /no-such-workdir
  resources: {requests: {cpu: 250m}}
  envFrom: [{prefix: X_, configMapRef: {name: settings}}]
  env:
  - {name: NAME, valueFrom: {fieldRef: {fieldPath: "metadata.labels['pod']"}}}
  - {name: GREETING, value: "hello-$(NAME)-$$(NAME)"}
  - {name: IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
  - {name: CPU, valueFrom: {resourceFieldRef: {resource: requests.cpu, divisor: 1m}}}
  - {name: WORD, valueFrom: {secretKeyRef: {name: key, key: word}}}
  - {name: OMP_NUM_THREADS, value: "3"}
  volumeMounts:
  - {name: shared, mountPath: /usr/no/such/place, subPath: sub, readOnly: true}
  - {name: settings, mountPath: /etc/rate, subPath: RATE}
  - {name: info, mountPath: /info}
  - {name: secret, mountPath: /secret}
volumes:
- {name: shared, emptyDir: {medium: Memory}}
- {name: settings, configMap: {name: settings}}
- {name: secret, secret: {secretName: key}}
- {name: info, downwardAPI: {items: [{path: name, fieldRef: {fieldPath: metadata.name}}]}}`)
	pod := s.await("pod", finished)
	assert.Equal(t, corev1.PodSucceeded, pod.Status.Phase)
	assert.Regexp(t, `^127(\.\d{3}){3}$`, pod.Status.PodIP)
	assert.Equal(t, "pid 1 session 1 on trainer-0 in /no-such-workdir\n"+
		"hello-pod-$(NAME) "+pod.Status.PodIP+" 250 hush 0.1 3 lo\n"+
		"copied 0.1 pod\nread-only\nhush", s.logs("pod"))
	for _, path := range []string{"/usr/no", "/no-such-workdir", "/etc/rate"} {
		assert.NoFileExists(t, path)
		assert.NoDirExists(t, path)
	}
}

func TestImageClaimAndToken(t *testing.T) {
	s := parallelSpace(t)
	dir := t.TempDir()
	script := "#!/bin/sh\n{ echo $1 $FLAVOUR $(ls /workspace); kubectl auth whoami -o jsonpath={.status.userInfo.username}; } > /workspace/data/result"
	require.NoError(t, os.WriteFile(filepath.Join(dir, "train"), []byte(script), 0o755))
	require.NoError(t, box.SetImage("mine", sandbox.Image{
		Path: dir + ":" + filepath.Dir(box.Kubectl()), Env: map[string]string{"FLAVOUR": "plain", "HOME": "/"},
		Mounts: map[string]string{dir: "/workspace"}, Command: []string{"train"},
	}))
	size, err := sandbox.ParseResources("storage=1Gi")
	require.NoError(t, err)
	_, err = box.Client.CoreV1().PersistentVolumeClaims(s.name).Create(t.Context(), &corev1.PersistentVolumeClaim{
		ObjectMeta: metav1.ObjectMeta{Name: "data"},
		Spec: corev1.PersistentVolumeClaimSpec{
			AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteMany},
			Resources:   corev1.VolumeResourceRequirements{Requests: size},
		},
	}, metav1.CreateOptions{})
	require.NoError(t, err)
	s.run("pod", sandbox.Process, "", `
containers: [{image: "mine:v2", args: [fast], volumeMounts: [{name: data, mountPath: /workspace/data}]}]
volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]`)
	s.await("pod", finished)
	result, err := os.ReadFile(filepath.Join(box.ClaimDir(s.name, "data"), "result"))
	require.NoError(t, err, s.logs("pod"))
	assert.Equal(t, "fast plain data train\nsystem:serviceaccount:"+s.name+":default", string(result))
	assert.NoDirExists(t, filepath.Join(dir, "data"))
}

func TestStopping(t *testing.T) {
	s := parallelSpace(t)
	s.run("polite", sandbox.Process, `trap 'cat /hook > /dev/termination-log; exit 7' TERM; echo up; `+idle,
		`containers: [{lifecycle: {preStop: {exec: {command: [sh, -c, 'printf hooked > /hook']}}}}]`)
	s.run("deaf", sandbox.Process, `setsid sleep 1000 & echo up; wait`, `terminationGracePeriodSeconds: 1`)
	s.awaitLog("polite", "up\n")
	s.awaitLog("deaf", "up\n")
	s.await("deaf", running)
	pid, err := box.Pid(s.name, "deaf", "main")
	require.NoError(t, err)
	family := descendants(t, pid)
	require.NotEmpty(t, family)
	s.delete("polite")
	s.delete("deaf")

	end := mainStatus(s.await("polite", released)).State.Terminated
	require.NotNil(t, end)
	assert.EqualValues(t, 7, end.ExitCode)
	assert.Equal(t, "hooked", end.Message)
	pod := s.await("deaf", released)
	assert.Equal(t, corev1.PodFailed, pod.Status.Phase)
	assert.EqualValues(t, 137, mainStatus(pod).State.Terminated.ExitCode)
	assert.Empty(t, alive(family))
}

func TestCrashLoopAndLogs(t *testing.T) {
	s := parallelSpace(t)
	s.run("pod", sandbox.Process, `echo >> /n/runs; n=$(wc -l < /n/runs); echo first; echo run $n >> /dev/stderr; [ $n = 3 ] || exit 5; until [ -e /n/go ]; do sleep 0.1; done; echo last`, `
restartPolicy: OnFailure
containers: [{terminationMessagePolicy: FallbackToLogsOnError, volumeMounts: [{name: host, mountPath: /n}]}]
volumes: [{name: host, hostPath: {path: `+box.Dir+`/crash}}]`)
	status := mainStatus(s.await("pod", func(p *corev1.Pod) bool { return mainStatus(p).RestartCount == 2 && podstatus.Ready(p) }))
	assert.EqualValues(t, 5, status.LastTerminationState.Terminated.ExitCode)
	assert.Equal(t, "first\nrun 2\n", status.LastTerminationState.Terminated.Message)
	s.awaitLog("pod", "run 3\n")
	assert.Equal(t, "run 2\n", s.kubectl("logs", "pod", "--previous", "--tail=1"))

	stream, err := box.Client.CoreV1().Pods(s.name).GetLogs("pod", &corev1.PodLogOptions{Follow: true}).Stream(t.Context())
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(box.Dir+"/crash/go", nil, 0o644))
	followed, err := io.ReadAll(stream)
	require.NoError(t, err)
	assert.Equal(t, "first\nrun 3\nlast\n", string(followed))
	assert.Equal(t, corev1.PodSucceeded, s.await("pod", finished).Status.Phase)
}

func TestContainersThatCannotStart(t *testing.T) {
	s := parallelSpace(t)
	s.run("secret", sandbox.Process, "true", `containers: [{envFrom: [{secretRef: {name: late}}]}]`)
	s.run("typo", sandbox.Process, "", `containers: [{command: [no-such-program]}]`)
	s.run("init", sandbox.Process, "true", `initContainers: [{name: init, image: any, command: ["false"]}]`)
	s.run("loop", sandbox.Process, "false", `restartPolicy: Always`)

	assert.Equal(t, `secret "late" not found`, mainStatus(s.await("secret", waiting("CreateContainerConfigError"))).State.Waiting.Message)
	s.kubectl("create", "secret", "generic", "late")
	assert.Equal(t, corev1.PodSucceeded, s.await("secret", finished).Status.Phase)
	end := mainStatus(s.await("typo", finished)).State.Terminated
	assert.Equal(t, "StartError", end.Reason)
	assert.Contains(t, end.Message, "no-such-program")
	pod := s.await("init", finished)
	assert.Equal(t, corev1.PodFailed, pod.Status.Phase)
	assert.True(t, waiting("PodInitializing")(pod))
	s.await("loop", waiting("CrashLoopBackOff"))
	s.delete("loop")
	assert.EqualValues(t, 1, mainStatus(s.await("loop", released)).State.Terminated.ExitCode)
}

func TestSidecarsAndProbes(t *testing.T) {
	s := parallelSpace(t)
	s.run("native", sandbox.Process, "test -e /dev/shm/up", `
initContainers:
- name: proxy
  image: any
  restartPolicy: Always
  command: [sh, -c, 'trap "exit 3" TERM; sleep 0.3; touch /dev/shm/up; `+idle+`']
  startupProbe: {exec: {command: [test, -e, /dev/shm/up]}, periodSeconds: 1, timeoutSeconds: 20, failureThreshold: 60}`)
	s.run("plain", sandbox.Process, "true", `containers: [{}, {name: proxy, image: any, command: [sleep, "1000"]}]`)
	s.run("sick", sandbox.Process, "sleep 1000", `
terminationGracePeriodSeconds: 1
containers: [{livenessProbe: {tcpSocket: {port: 1}, failureThreshold: 1}}]`)
	s.run("web", sandbox.Process, "sleep 1000", `
containers: [{ports: [{name: web, containerPort: 18731}], readinessProbe: {httpGet: {port: web}, periodSeconds: 1, failureThreshold: 1}}]`)

	pod := s.await("native", finished)
	assert.Equal(t, corev1.PodSucceeded, pod.Status.Phase)
	assert.EqualValues(t, 3, pod.Status.InitContainerStatuses[0].State.Terminated.ExitCode)
	assert.True(t, running(s.await("plain", func(p *corev1.Pod) bool { return mainStatus(p).State.Terminated != nil })))
	assert.EqualValues(t, 137, mainStatus(s.await("sick", finished)).State.Terminated.ExitCode)

	pod = s.await("web", running)
	assert.False(t, podstatus.Ready(pod))
	listener, err := net.Listen("tcp", pod.Status.PodIP+":18731")
	require.NoError(t, err)
	go func() { _ = http.Serve(listener, http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})) }()
	s.await("web", podstatus.Ready)
	require.NoError(t, listener.Close())
	s.await("web", func(p *corev1.Pod) bool { return !podstatus.Ready(p) })
}

func TestNames(t *testing.T) {
	s := parallelSpace(t)
	// The last line is the latest answer.
	s.run("asker", sandbox.Process, `while sleep 0.2; do echo "=$(getent hosts a.early a.strict.`+s.name+`.svc.cluster.local b.strict | cut -d' ' -f1 | xargs)"; done`, "")
	for name, early := range map[string]bool{"early": true, "strict": false} {
		_, err := box.Client.CoreV1().Services(s.name).Create(t.Context(), &corev1.Service{
			ObjectMeta: metav1.ObjectMeta{Name: name},
			Spec:       corev1.ServiceSpec{ClusterIP: corev1.ClusterIPNone, PublishNotReadyAddresses: early, Selector: map[string]string{"pod": name}},
		}, metav1.CreateOptions{})
		require.NoError(t, err)
	}
	const unready = "\nreadinessGates: [{conditionType: test.ballast/gate}]"
	s.run("strict", sandbox.Hollow, "", "hostname: a\nsubdomain: strict"+unready)
	s.run("unselected", sandbox.Hollow, "", "hostname: b\nsubdomain: strict")
	strict := s.await("strict", running).Status.PodIP
	s.await("unselected", running)
	s.run("early", sandbox.Hollow, "", "hostname: a\nsubdomain: early"+unready)
	early := s.await("early", running).Status.PodIP
	s.awaitLog("asker", "="+early+"\n")

	s.kubectl("patch", "pod", "strict", "--subresource=status", "-p", `{"status":{"conditions":[{"type":"test.ballast/gate","status":"True"}]}}`)
	s.awaitLog("asker", "="+early+" "+strict+"\n")
	s.delete("early")
	s.awaitLog("asker", "="+strict+"\n")
	s.delete("asker")
}

func TestUsage(t *testing.T) {
	s := parallelSpace(t)
	s.run("busy", sandbox.Process, `trap exit TERM; sh -c 'while :; do :; done' & wait`, "")
	defer s.delete("busy")
	client := metrics.NewForConfigOrDie(box.Config).MetricsV1beta1()
	s.eventually(func(c *assert.CollectT) {
		pods, err := client.PodMetricses(s.name).List(t.Context(), metav1.ListOptions{LabelSelector: "pod=busy"})
		require.NoError(c, err)
		require.Len(c, pods.Items, 1)
		assert.Positive(c, pods.Items[0].Containers[0].Usage.Cpu().MilliValue())
		node, err := client.NodeMetricses().Get(t.Context(), "process-0", metav1.GetOptions{})
		require.NoError(c, err)
		assert.Positive(c, node.Usage.Memory().Value())
	})
}
