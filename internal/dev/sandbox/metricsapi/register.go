package metricsapi

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	metrics "k8s.io/metrics/pkg/apis/metrics/v1beta1"

	"github.com/ballast/ballast/internal/dev/sandbox/controlplane"
)

// Register points the API server at a Server, and waits until requests reach it.
func Register(ctx context.Context, client kubernetes.Interface, host string, port int, ca []byte) error {
	// An ExternalName needs no endpoints, which could not be on loopback.
	if _, err := client.CoreV1().Services(metav1.NamespaceSystem).Create(ctx, &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Name: controlplane.MetricsService},
		Spec:       corev1.ServiceSpec{Type: corev1.ServiceTypeExternalName, ExternalName: host},
	}, metav1.CreateOptions{}); err != nil {
		return err
	}
	gv := metrics.SchemeGroupVersion
	body, err := json.Marshal(map[string]any{
		"apiVersion": "apiregistration.k8s.io/v1", "kind": "APIService",
		"metadata": map[string]any{"name": gv.Version + "." + gv.Group},
		"spec": map[string]any{
			"group": gv.Group, "version": gv.Version, "groupPriorityMinimum": 100, "versionPriority": 100, "caBundle": ca,
			"service": map[string]any{"namespace": metav1.NamespaceSystem, "name": controlplane.MetricsService, "port": port},
		},
	})
	if err != nil {
		return err
	}
	rest := client.Discovery().RESTClient()
	if err := rest.Post().AbsPath("/apis/apiregistration.k8s.io/v1/apiservices").
		SetHeader("Content-Type", "application/json").Body(body).Do(ctx).Error(); err != nil {
		return err
	}
	var last error
	if err := wait.PollUntilContextTimeout(ctx, 50*time.Millisecond, time.Minute, true, func(ctx context.Context) (bool, error) {
		last = rest.Get().AbsPath("/apis", groupVersion).Do(ctx).Error()
		return last == nil, nil
	}); err != nil {
		return fmt.Errorf("waiting for %s: %w (last answer: %w)", groupVersion, err, last)
	}
	return nil
}
