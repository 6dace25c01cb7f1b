package gangs

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"
	schedulingv1beta1 "k8s.io/api/scheduling/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	volcanov1beta1 "volcano.sh/apis/pkg/apis/scheduling/v1beta1"

	v1 "github.com/ballast/ballast/pkg/apis/paddlepaddle/v1"
)

// The values of Options.Scheduler.
const (
	Kubernetes   = "kubernetes"
	Volcano      = "volcano"
	Coscheduling = "coscheduling"
)

const (
	volcanoTaskAnnotation = "volcano.sh/task-spec"
	coschedulingLabel     = "scheduling.x-k8s.io/pod-group"
)

// scheduler is all that differs between the schedulers.
type scheduler struct {
	// api has the scheduler's kind PodGroup, and installHint tells an admin how to get it.
	api         schema.GroupVersion
	installHint string
	// defaultName is the schedulerName under which it is usually installed.
	defaultName string
	// reserves says that a group holds room even while it has no pods.
	reserves bool
	// onePriority says that no pod is placed unless all have the group's priority.
	onePriority bool

	// spec returns a pointer to those fields of a group's spec that are Ballast's to set.
	spec func(*gang) any
	// join puts a pod in a group.
	join func(pod *corev1.Pod, group string)
	// groupOf returns the group that a pod has joined, or nothing.
	groupOf func(*corev1.Pod) string
}

var schedulers = map[string]*scheduler{
	Kubernetes: {
		api: schedulingv1beta1.SchemeGroupVersion,
		installHint: "it takes Kubernetes 1.37 with --feature-gates=GenericWorkload=true " +
			"and --runtime-config=scheduling.k8s.io/v1beta1=true",
		defaultName: corev1.DefaultSchedulerName,
		onePriority: true,
		spec: func(g *gang) any {
			return &schedulingv1beta1.PodGroupSpec{
				SchedulingPolicy:  schedulingv1beta1.PodGroupSchedulingPolicy{Gang: &schedulingv1beta1.GangSchedulingPolicy{MinCount: g.size}},
				PriorityClassName: g.priorityClass,
			}
		},
		join: func(pod *corev1.Pod, group string) {
			pod.Spec.SchedulingGroup = &corev1.PodSchedulingGroup{PodGroupName: &group}
		},
		groupOf: func(pod *corev1.Pod) string {
			if group := pod.Spec.SchedulingGroup; group != nil && group.PodGroupName != nil {
				return *group.PodGroupName
			}
			return ""
		},
	},

	Volcano: {
		api:         volcanov1beta1.SchemeGroupVersion,
		installHint: "install Volcano, which brings that CRD",
		defaultName: "volcano",
		reserves:    true,
		spec: func(g *gang) any {
			return &volcanov1beta1.PodGroupSpec{
				MinMember:         g.size,
				MinTaskMember:     g.byRole,
				MinResources:      &g.requests,
				Queue:             g.queue,
				PriorityClassName: g.priorityClass,
			}
		},
		join: func(pod *corev1.Pod, group string) {
			metav1.SetMetaDataAnnotation(&pod.ObjectMeta, volcanov1beta1.KubeGroupNameAnnotationKey, group)
			metav1.SetMetaDataAnnotation(&pod.ObjectMeta, volcanoTaskAnnotation, pod.Labels[v1.LabelRole])
		},
		groupOf: func(pod *corev1.Pod) string {
			return cmp.Or(
				pod.Annotations[volcanov1beta1.KubeGroupNameAnnotationKey],
				pod.Annotations[volcanov1beta1.VolcanoGroupNameAnnotationKey],
			)
		},
	},

	// The spec is written out here, because the module with the plugin's own types depends on all of Kubernetes.
	Coscheduling: {
		api:         schema.GroupVersion{Group: "scheduling.x-k8s.io", Version: "v1alpha1"},
		installHint: "install scheduler-plugins, which brings that CRD",
		defaultName: "scheduler-plugins-scheduler",
		spec: func(g *gang) any {
			return &struct {
				MinMember    int32               `json:"minMember"`
				MinResources corev1.ResourceList `json:"minResources"`
			}{g.size, g.requests}
		},
		join: func(pod *corev1.Pod, group string) {
			metav1.SetMetaDataLabel(&pod.ObjectMeta, coschedulingLabel, group)
		},
		groupOf: func(pod *corev1.Pod) string { return pod.Labels[coschedulingLabel] },
	},
}
