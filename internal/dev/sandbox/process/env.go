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
)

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
func (w *worker) imageEnv(image Image) map[string]string {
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
func (w *worker) declaredEnv(c *corev1.Container) (map[string]string, error) {
	env := map[string]string{
		"KUBERNETES_SERVICE_HOST": w.r.cfg.Addresses.Host(),
		"KUBERNETES_SERVICE_PORT": strconv.Itoa(w.r.cfg.APIPort),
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
		value, ok, err := expand(v.Value, env), true, error(nil)
		if v.ValueFrom != nil {
			value, ok, err = w.valueFrom(c, v.ValueFrom)
		}
		if err != nil {
			return nil, err
		}
		if ok {
			env[v.Name] = value
		}
	}
	return env, nil
}

func (w *worker) valueFrom(c *corev1.Container, from *corev1.EnvVarSource) (value string, ok bool, err error) {
	pick := func(kind, name, key string, optional *bool, get func(string, *bool) (map[string]string, error)) (string, bool, error) {
		data, err := get(name, optional)
		value, ok := data[key]
		if err == nil && !ok && !isSet(optional) {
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

func isSet(flag *bool) bool { return flag != nil && *flag }

func (w *worker) secret(name string, optional *bool) (map[string]string, error) {
	secret, err := w.r.cfg.Client.CoreV1().Secrets(w.pod.Namespace).Get(w.wanted, name, metav1.GetOptions{})
	if err != nil {
		return nil, excuse(err, "secret", name, optional)
	}
	return asText(secret.Data), nil
}

func (w *worker) configMap(name string, optional *bool) (map[string]string, error) {
	configMap, err := w.r.cfg.Client.CoreV1().ConfigMaps(w.pod.Namespace).Get(w.wanted, name, metav1.GetOptions{})
	if err != nil {
		return nil, excuse(err, "configmap", name, optional)
	}
	data := asText(configMap.BinaryData)
	maps.Copy(data, configMap.Data)
	return data, nil
}

// excuse drops the absence of an optional object, and words that of any other
// as the kubelet does.
func excuse(err error, kind, name string, optional *bool) error {
	switch {
	case !apierrors.IsNotFound(err):
		return err
	case isSet(optional):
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
