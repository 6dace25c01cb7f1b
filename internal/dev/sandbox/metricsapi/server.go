// Package metricsapi serves the usage of process pods as metrics.k8s.io.
package metricsapi

import (
	"encoding/json"
	"net/http"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	listers "k8s.io/client-go/listers/core/v1"
	metrics "k8s.io/metrics/pkg/apis/metrics/v1beta1"

	"github.com/ballast/ballast/internal/dev/sandbox/process"
)

var (
	groupVersion = metrics.SchemeGroupVersion.String()
	window       = metav1.Duration{Duration: process.UsageWindow}
)

// Server answers requests that the API server has already authorised.
type Server struct {
	Usage func() []process.PodUsage
	Nodes listers.NodeLister
}

// Route adds the API's paths to mux.
func (s Server) Route(mux *http.ServeMux) {
	base := "GET /apis/" + groupVersion
	mux.HandleFunc(base, func(out http.ResponseWriter, _ *http.Request) {
		// Without the delete verb, the namespace controller leaves these alone.
		verbs := metav1.Verbs{"get", "list"}
		reply(out, http.StatusOK, metav1.APIResourceList{
			TypeMeta:     metav1.TypeMeta{APIVersion: "v1", Kind: "APIResourceList"},
			GroupVersion: groupVersion,
			APIResources: []metav1.APIResource{
				{Name: "nodes", Kind: "NodeMetrics", Verbs: verbs},
				{Name: "pods", Kind: "PodMetrics", Verbs: verbs, Namespaced: true},
			},
		})
	})
	for _, path := range []string{"/pods", "/namespaces/{namespace}/pods", "/namespaces/{namespace}/pods/{name}"} {
		mux.HandleFunc(base+path, func(out http.ResponseWriter, r *http.Request) { serve(out, r, "pods", "PodMetricsList", s.pods()) })
	}
	for _, path := range []string{"/nodes", "/nodes/{name}"} {
		mux.HandleFunc(base+path, func(out http.ResponseWriter, r *http.Request) { serve(out, r, "nodes", "NodeMetricsList", s.nodes()) })
	}
}

func (s Server) pods() []metav1.Object {
	var items []metav1.Object
	for _, u := range s.Usage() {
		item := &metrics.PodMetrics{
			TypeMeta:   metav1.TypeMeta{APIVersion: groupVersion, Kind: "PodMetrics"},
			ObjectMeta: metav1.ObjectMeta{Namespace: u.Pod.Namespace, Name: u.Pod.Name, Labels: u.Pod.Labels},
			Timestamp:  metav1.NewTime(u.At), Window: window,
		}
		for name, usage := range u.Containers {
			item.Containers = append(item.Containers, metrics.ContainerMetrics{Name: name, Usage: usage})
		}
		items = append(items, item)
	}
	return items
}

func (s Server) nodes() []metav1.Object {
	var items []metav1.Object
	byName := map[string]corev1.ResourceList{}
	nodes, _ := s.Nodes.List(labels.Everything())
	for _, node := range nodes {
		byName[node.Name] = corev1.ResourceList{corev1.ResourceCPU: {}, corev1.ResourceMemory: {}}
		items = append(items, &metrics.NodeMetrics{
			TypeMeta:   metav1.TypeMeta{APIVersion: groupVersion, Kind: "NodeMetrics"},
			ObjectMeta: metav1.ObjectMeta{Name: node.Name, Labels: node.Labels},
			Timestamp:  metav1.Now(), Window: window, Usage: byName[node.Name],
		})
	}
	for _, u := range s.Usage() {
		total := byName[u.Pod.Spec.NodeName]
		for _, usage := range u.Containers {
			for name, sum := range total {
				sum.Add(usage[name])
				total[name] = sum
			}
		}
	}
	return items
}

func serve(out http.ResponseWriter, r *http.Request, resource, listKind string, all []metav1.Object) {
	selector, err := labels.Parse(r.URL.Query().Get("labelSelector"))
	if err != nil {
		http.Error(out, err.Error(), http.StatusBadRequest)
		return
	}
	namespace, name := r.PathValue("namespace"), r.PathValue("name")
	items := []metav1.Object{}
	for _, item := range all {
		inNamespace := namespace == "" || namespace == item.GetNamespace()
		named := name == "" || name == item.GetName()
		if inNamespace && named && selector.Matches(labels.Set(item.GetLabels())) {
			items = append(items, item)
		}
	}
	switch {
	case name == "":
		reply(out, http.StatusOK, map[string]any{"apiVersion": groupVersion, "kind": listKind, "metadata": struct{}{}, "items": items})
	case len(items) > 0:
		reply(out, http.StatusOK, items[0])
	default:
		status := apierrors.NewNotFound(metrics.Resource(resource), name).Status()
		status.TypeMeta = metav1.TypeMeta{APIVersion: "v1", Kind: "Status"}
		reply(out, http.StatusNotFound, status)
	}
}

func reply(out http.ResponseWriter, code int, body any) {
	out.Header().Set("Content-Type", "application/json")
	out.WriteHeader(code)
	_ = json.NewEncoder(out).Encode(body)
}
