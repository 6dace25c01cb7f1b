package process

import (
	"fmt"
	"maps"
	"os"
	"regexp"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

// reference matches $$ and $(NAME).
var reference = regexp.MustCompile(`\$\$|\$\([^)]*\)`)

// expand follows Kubernetes: $$ is a dollar, and an unknown $(NAME) stays as it is.
func expand(text string, env map[string]string) string {
	return reference.ReplaceAllStringFunc(text, func(match string) string {
		if match == "$$" {
			return "$"
		}
		if value, ok := env[match[2:len(match)-1]]; ok {
			return value
		}
		return match
	})
}

// imageEnv is what an image would set. Of the host's variables it takes only
// those that find its programs.
func (w *podWorker) imageEnv(image Image) map[string]string {
	env := map[string]string{
		"PATH": os.Getenv("PATH"), "HOME": os.Getenv("HOME"), "HOSTNAME": w.hostname(),
		// Pods share the machine's cores, and its loopback interface.
		"OMP_NUM_THREADS": "1", "GLOO_SOCKET_IFNAME": "lo",
	}
	maps.Copy(env, image.Env)
	if image.Path != "" {
		env["PATH"] = image.Path + ":" + env["PATH"]
	}
	return env
}

// declaredEnv is what the kubelet sets, and so what $(NAME) can refer to.
func (w *podWorker) declaredEnv(c *corev1.Container) (map[string]string, error) {
	env := map[string]string{
		"KUBERNETES_SERVICE_HOST": w.runtime.cfg.Addresses.Host(),
		"KUBERNETES_SERVICE_PORT": strconv.Itoa(w.runtime.cfg.APIPort),
	}
	for _, from := range c.EnvFrom {
		var data map[string]string
		var err error
		if ref := from.ConfigMapRef; ref != nil {
			data, err = w.configMap(ref.Name, ref.Optional)
		} else if ref := from.SecretRef; ref != nil {
			data, err = w.secret(ref.Name, ref.Optional)
		}
		if err != nil {
			return nil, err
		}
		for key, value := range data {
			env[from.Prefix+key] = value
		}
	}
	for _, v := range c.Env {
		if v.ValueFrom == nil {
			env[v.Name] = expand(v.Value, env)
			continue
		}
		value, ok, err := w.valueFrom(c, v.ValueFrom)
		if err != nil {
			return nil, err
		}
		if ok {
			env[v.Name] = value
		}
	}
	return env, nil
}

// valueFrom resolves a variable's source. It is not ok if an optional key is absent.
func (w *podWorker) valueFrom(c *corev1.Container, from *corev1.EnvVarSource) (value string, ok bool, err error) {
	pick := func(kind, name, key string, optional *bool, get dataReader) (string, bool, error) {
		data, err := get(name, optional)
		value, ok := data[key]
		if err == nil && !ok && !ptr.Deref(optional, false) {
			err = fmt.Errorf("couldn't find key %s in %s %s/%s", key, kind, w.pod.Namespace, name)
		}
		return value, ok, err
	}
	if ref := from.SecretKeyRef; ref != nil {
		return pick("Secret", ref.Name, ref.Key, ref.Optional, w.secret)
	}
	if ref := from.ConfigMapKeyRef; ref != nil {
		return pick("ConfigMap", ref.Name, ref.Key, ref.Optional, w.configMap)
	}
	value, err = w.downward(c, from.FieldRef, from.ResourceFieldRef)
	return value, true, err
}

// dataReader reads the keys of a Secret or a ConfigMap. One that is optional and absent has none.
type dataReader func(name string, optional *bool) (map[string]string, error)

func (w *podWorker) secret(name string, optional *bool) (map[string]string, error) {
	secret, err := w.runtime.cfg.Client.CoreV1().Secrets(w.pod.Namespace).Get(w.untilStop, name, metav1.GetOptions{})
	if err != nil {
		return nil, ignoreIfOptional(err, "secret", name, optional)
	}
	return asText(secret.Data), nil
}

func (w *podWorker) configMap(name string, optional *bool) (map[string]string, error) {
	configMap, err := w.runtime.cfg.Client.CoreV1().ConfigMaps(w.pod.Namespace).Get(w.untilStop, name, metav1.GetOptions{})
	if err != nil {
		return nil, ignoreIfOptional(err, "configmap", name, optional)
	}
	data := asText(configMap.BinaryData)
	maps.Copy(data, configMap.Data)
	return data, nil
}

// ignoreIfOptional drops the absence of an optional object, and words that of any other
// as the kubelet does.
func ignoreIfOptional(err error, kind, name string, optional *bool) error {
	switch {
	case !apierrors.IsNotFound(err):
		return err
	case ptr.Deref(optional, false):
		return nil
	}
	return fmt.Errorf("%s %q not found", kind, name)
}

func asText(binary map[string][]byte) map[string]string {
	text := map[string]string{}
	for key, value := range binary {
		text[key] = string(value)
	}
	return text
}
