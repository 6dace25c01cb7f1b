package jobdashboards

import (
	"cmp"
	"fmt"
	"maps"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/ballast/ballast/internal/job/podspec"
	v1 "github.com/ballast/ballast/pkg/apis/paddlepaddle/v1"
)

// Options is what the admin decides about Ingresses. A job decides none of it.
type Options struct {
	Format Format
	// Class is the IngressClass, or empty for the cluster's default.
	Class string
	// TLSSecret is a Secret in the job's namespace.
	TLSSecret string
	// ClientCASecret is NAMESPACE/NAME, or a name in the job's namespace.
	ClientCASecret string
	Annotations    map[string]string
}

// objectMeta is that of both the Service and the Ingress.
func objectMeta(job *v1.TrainingJob) metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Name:            podspec.BaseName(job.Name) + "-dashboard",
		Namespace:       job.Namespace,
		Labels:          map[string]string{v1.LabelJobName: podspec.LabelValue(job.Name), v1.LabelJobUID: string(job.UID)},
		OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(job, v1.GroupVersion.WithKind(v1.TrainingJobKind))},
	}
}

func serviceURL(job *v1.TrainingJob) string {
	return fmt.Sprintf("http://%s.%s.svc:%d", objectMeta(job).Name, job.Namespace, job.Spec.Dashboard.Port)
}

// shapeService makes a Service select the pod in the job's status. Without one it
// selects the empty role, which no pod has.
func shapeService(service *corev1.Service, job *v1.TrainingJob) {
	slot, attempt, _ := podspec.ParsePodName(job.Name, job.Status.Dashboard.Pod)
	service.Spec.Selector = map[string]string{
		v1.LabelJobUID:  string(job.UID),
		v1.LabelRole:    string(slot.Role),
		v1.LabelIndex:   strconv.Itoa(int(slot.Index)),
		v1.LabelAttempt: strconv.Itoa(int(attempt)),
	}
	port := job.Spec.Dashboard.Port
	service.Spec.Ports = []corev1.ServicePort{{Name: "http", Protocol: corev1.ProtocolTCP, Port: port, TargetPort: intstr.FromInt32(port)}}
	// A pod whose training has ended is not ready, though its sidecar still serves.
	service.Spec.PublishNotReadyAddresses = true
}

// shapeIngress routes a job's URL to its Service, which has the Ingress's name.
func (o *Options) shapeIngress(ingress *networkingv1.Ingress, job *v1.TrainingJob) {
	annotations := map[string]string{}
	if secret := o.ClientCASecret; secret != "" {
		if !strings.Contains(secret, "/") {
			secret = job.Namespace + "/" + secret
		}
		annotations["nginx.ingress.kubernetes.io/auth-tls-secret"] = secret
		annotations["nginx.ingress.kubernetes.io/auth-tls-verify-client"] = "on"
	}
	maps.Copy(annotations, o.Annotations)
	// Ingress controllers keep annotations of their own here, so the map is not replaced.
	for key, value := range annotations {
		metav1.SetMetaDataAnnotation(&ingress.ObjectMeta, key, value)
	}
	if o.Class != "" {
		ingress.Spec.IngressClassName = new(o.Class)
	}
	address := o.Format.url(job)
	ingress.Spec.Rules = []networkingv1.IngressRule{{Host: address.Hostname()}}
	ingress.Spec.Rules[0].HTTP = &networkingv1.HTTPIngressRuleValue{Paths: []networkingv1.HTTPIngressPath{{
		Path:     cmp.Or(address.Path, "/"),
		PathType: new(networkingv1.PathTypePrefix),
		Backend: networkingv1.IngressBackend{Service: &networkingv1.IngressServiceBackend{
			Name: ingress.Name,
			Port: networkingv1.ServiceBackendPort{Name: "http"},
		}},
	}}}
	ingress.Spec.TLS = nil
	if o.Format.Secure() {
		ingress.Spec.TLS = []networkingv1.IngressTLS{{Hosts: []string{address.Hostname()}, SecretName: o.TLSSecret}}
	}
}
