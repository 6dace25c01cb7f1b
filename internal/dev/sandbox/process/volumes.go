package process

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

// prepare writes the pod's volumes and name files to the host.
func (w *podWorker) prepare() error {
	for _, name := range []string{"root", "shm", "empty"} {
		if err := os.MkdirAll(filepath.Join(w.dir, name), 0o755); err != nil {
			return err
		}
	}
	w.volumes = map[string]string{}
	for _, v := range w.pod.Spec.Volumes {
		path, err := w.volume(v)
		if err != nil {
			return fmt.Errorf("volume %s: %w", v.Name, err)
		}
		w.volumes[v.Name] = path
	}
	return w.prepareNames()
}

func (w *podWorker) volume(v corev1.Volume) (string, error) {
	switch {
	case v.HostPath != nil:
		return hostPath(v.HostPath)
	case v.PersistentVolumeClaim != nil:
		return w.claimPath(v.PersistentVolumeClaim.ClaimName)
	case v.Ephemeral != nil:
		return w.claimPath(w.pod.Name + "-" + v.Name)
	}
	dir := filepath.Join(w.dir, "volumes", v.Name)
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return "", err
	}
	if v.EmptyDir != nil {
		return dir, nil
	}
	projected := asProjected(v)
	if projected == nil {
		return "", errors.New("the sandbox does not support this type of volume")
	}
	for _, source := range projected.Sources {
		files, err := w.project(source)
		if err != nil {
			return "", err
		}
		for _, f := range files {
			mode := ptr.Deref(cmp.Or(f.mode, projected.DefaultMode), corev1.ProjectedVolumeSourceDefaultMode)
			if err := writeFile(filepath.Join(dir, f.path), f.content, fs.FileMode(mode)); err != nil {
				return "", err
			}
		}
	}
	return dir, nil
}

func writeFile(path, content string, mode fs.FileMode) error {
	// An earlier try may have left a file that its mode protects.
	return errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.RemoveAll(path), os.WriteFile(path, []byte(content), mode))
}

// readOnly tells whether a volume is read-only, whatever its mount says.
func (w *podWorker) readOnly(name string) bool {
	return slices.ContainsFunc(w.pod.Spec.Volumes, func(v corev1.Volume) bool {
		readOnlyClaim := v.PersistentVolumeClaim != nil && v.PersistentVolumeClaim.ReadOnly
		return v.Name == name && (asProjected(v) != nil || readOnlyClaim)
	})
}

func hostPath(source *corev1.HostPathVolumeSource) (string, error) {
	_, err := os.Stat(source.Path)
	if errors.Is(err, fs.ErrNotExist) {
		switch ptr.Deref(source.Type, corev1.HostPathUnset) {
		case corev1.HostPathUnset, corev1.HostPathDirectoryOrCreate:
			err = os.MkdirAll(source.Path, 0o755)
		case corev1.HostPathFileOrCreate:
			err = os.WriteFile(source.Path, nil, 0o644)
		}
	}
	return source.Path, err
}

func (w *podWorker) claimPath(name string) (string, error) {
	core := w.runtime.cfg.Client.CoreV1()
	claim, err := core.PersistentVolumeClaims(w.pod.Namespace).Get(w.untilStop, name, metav1.GetOptions{})
	if err != nil {
		return "", err
	}
	if claim.Spec.VolumeName == "" {
		return "", fmt.Errorf("claim %s is not bound", name)
	}
	volume, err := core.PersistentVolumes().Get(w.untilStop, claim.Spec.VolumeName, metav1.GetOptions{})
	if err != nil {
		return "", err
	}
	if volume.Spec.HostPath == nil {
		return "", fmt.Errorf("the sandbox mounts only hostPath volumes, and %s is not one", volume.Name)
	}
	return hostPath(volume.Spec.HostPath)
}

// asProjected gives all volumes made from API objects one form. It returns nil for others.
func asProjected(v corev1.Volume) *corev1.ProjectedVolumeSource {
	one := func(mode *int32, source corev1.VolumeProjection) *corev1.ProjectedVolumeSource {
		return &corev1.ProjectedVolumeSource{DefaultMode: mode, Sources: []corev1.VolumeProjection{source}}
	}
	if s := v.ConfigMap; s != nil {
		return one(s.DefaultMode, corev1.VolumeProjection{ConfigMap: &corev1.ConfigMapProjection{
			LocalObjectReference: s.LocalObjectReference, Items: s.Items, Optional: s.Optional,
		}})
	}
	if s := v.Secret; s != nil {
		return one(s.DefaultMode, corev1.VolumeProjection{Secret: &corev1.SecretProjection{
			LocalObjectReference: corev1.LocalObjectReference{Name: s.SecretName}, Items: s.Items, Optional: s.Optional,
		}})
	}
	if s := v.DownwardAPI; s != nil {
		return one(s.DefaultMode, corev1.VolumeProjection{DownwardAPI: &corev1.DownwardAPIProjection{Items: s.Items}})
	}
	return v.Projected
}

type file struct {
	path, content string
	mode          *int32
}

func (w *podWorker) project(source corev1.VolumeProjection) ([]file, error) {
	if s := source.ConfigMap; s != nil {
		return selectKeys(w.configMap, s.Name, s.Items, s.Optional)
	}
	if s := source.Secret; s != nil {
		return selectKeys(w.secret, s.Name, s.Items, s.Optional)
	}
	if s := source.ServiceAccountToken; s != nil {
		token, err := w.token(s)
		return []file{{path: s.Path, content: token}}, err
	}
	if source.DownwardAPI == nil {
		return nil, errors.New("the sandbox does not support this type of projection")
	}
	var files []file
	for _, item := range source.DownwardAPI.Items {
		content, err := w.downward(nil, item.FieldRef, item.ResourceFieldRef)
		if err != nil {
			return nil, err
		}
		files = append(files, file{item.Path, content, item.Mode})
	}
	return files, nil
}

func selectKeys(get dataReader, name string, items []corev1.KeyToPath, optional *bool) ([]file, error) {
	data, err := get(name, optional)
	if err != nil {
		return nil, err
	}
	var files []file
	if len(items) == 0 {
		for key, content := range data {
			files = append(files, file{path: key, content: content})
		}
	}
	for _, item := range items {
		if content, ok := data[item.Key]; ok {
			files = append(files, file{item.Path, content, item.Mode})
		} else if !ptr.Deref(optional, false) {
			return nil, fmt.Errorf("%s has no key %s", name, item.Key)
		}
	}
	return files, nil
}

// token is never renewed. The API server lets a pod's default token last a year.
func (w *podWorker) token(source *corev1.ServiceAccountTokenProjection) (string, error) {
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{
		ExpirationSeconds: source.ExpirationSeconds,
		BoundObjectRef:    &authenticationv1.BoundObjectReference{APIVersion: "v1", Kind: "Pod", Name: w.pod.Name, UID: w.pod.UID},
	}}
	if source.Audience != "" {
		request.Spec.Audiences = []string{source.Audience}
	}
	accounts := w.runtime.cfg.Client.CoreV1().ServiceAccounts(w.pod.Namespace)
	response, err := accounts.CreateToken(w.untilStop, w.pod.Spec.ServiceAccountName, request, metav1.CreateOptions{})
	if err != nil {
		return "", err
	}
	return response.Status.Token, nil
}
