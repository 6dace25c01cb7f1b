package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/controller-runtime/pkg/client"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/ballast/ballast/internal/job/podspec"
	v1 "github.com/ballast/ballast/pkg/apis/paddlepaddle/v1"
)

// The limits of the clients, which are those of kubectl.
const (
	clientQPS   = 50
	clientBurst = 300
)

// connection is the cluster and the namespace that kubectl's flags select.
type connection struct {
	namespace string
	// core reads Kubernetes' own objects, and jobs reads and writes Ballast's.
	core kubernetes.Interface
	jobs client.Client
}

func connect(kube *genericclioptions.ConfigFlags) (*connection, error) {
	config, err := kube.ToRESTConfig()
	if err != nil {
		return nil, err
	}
	config.QPS = clientQPS
	config.Burst = clientBurst
	c := &connection{}
	if c.namespace, _, err = kube.ToRawKubeConfigLoader().Namespace(); err != nil {
		return nil, err
	}
	if c.core, err = kubernetes.NewForConfig(config); err != nil {
		return nil, err
	}
	scheme := runtime.NewScheme()
	if err := v1.AddToScheme(scheme); err != nil {
		return nil, err
	}
	ctrllog.SetLogger(logr.Discard())
	c.jobs, err = client.New(config, client.Options{Scheme: scheme})
	return c, err
}

// jobFunc is the body of a command that works on one job.
type jobFunc func(*cobra.Command, *connection, *v1.TrainingJob) error

// jobCommand has a command run on the job that its one argument names.
func jobCommand(kube *genericclioptions.ConfigFlags, cmd *cobra.Command, run jobFunc) *cobra.Command {
	cmd.ValidArgsFunction = completeJobs(kube)
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if len(args) != 1 {
			return fmt.Errorf("give the name of one job: %s", cmd.UseLine())
		}
		return nil
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		c, err := connect(kube)
		if err != nil {
			return err
		}
		job, err := c.job(cmd.Context(), args[0])
		if err != nil {
			return err
		}
		return run(cmd, c, job)
	}
	return cmd
}

// job reads a job. It also takes a name as kubectl writes it, such as tj/NAME or
// trainingjob.paddlepaddle.org/NAME.
func (c *connection) job(ctx context.Context, name string) (*v1.TrainingJob, error) {
	if resource, rest, found := strings.Cut(name, "/"); found {
		kind, _, _ := strings.Cut(strings.ToLower(resource), ".")
		if !slices.Contains([]string{"tj", "trainingjob", "trainingjobs"}, kind) {
			return nil, fmt.Errorf("%q is not the name of a job; give its namespace with -n", name)
		}
		name = rest
	}
	job := &v1.TrainingJob{}
	err := c.jobs.Get(ctx, client.ObjectKey{Namespace: c.namespace, Name: name}, job)
	if apierrors.IsNotFound(err) {
		return nil, fmt.Errorf("namespace %s has no job named %q", c.namespace, name)
	}
	job.SetGroupVersionKind(v1.GroupVersion.WithKind(v1.TrainingJobKind))
	return job, explainAbsence(err)
}

// listJobs returns the jobs of a namespace, or of all.
func (c *connection) listJobs(ctx context.Context, namespace string) ([]v1.TrainingJob, error) {
	var list v1.TrainingJobList
	err := c.jobs.List(ctx, &list, client.InNamespace(namespace))
	return list.Items, explainAbsence(err)
}

// explainAbsence rewords the error of a cluster that lacks the CRD.
func explainAbsence(err error) error {
	if meta.IsNoMatchError(err) {
		return errors.New("this cluster has no TrainingJobs: install Ballast, or choose another --context")
	}
	return err
}

func podSelector(job *v1.TrainingJob) string { return v1.LabelJobUID + "=" + string(job.UID) }

// pods returns those that a selector matches, in order of role, index and attempt.
func (c *connection) pods(ctx context.Context, selector string) ([]corev1.Pod, error) {
	list, err := c.core.CoreV1().Pods(c.namespace).List(ctx, metav1.ListOptions{LabelSelector: selector})
	if err != nil {
		return nil, err
	}
	slices.SortFunc(list.Items, func(a, b corev1.Pod) int {
		aSlot, aAttempt, _ := podspec.Identify(&a)
		bSlot, bAttempt, _ := podspec.Identify(&b)
		return cmp.Or(cmp.Compare(aSlot.Role, bSlot.Role), cmp.Compare(aSlot.Index, bSlot.Index), cmp.Compare(aAttempt, bAttempt))
	})
	return list.Items, nil
}

// mainStatus returns the status of the container that is named after a pod's role.
func mainStatus(pod *corev1.Pod) corev1.ContainerStatus {
	for _, status := range pod.Status.ContainerStatuses {
		if status.Name == pod.Labels[v1.LabelRole] {
			return status
		}
	}
	return corev1.ContainerStatus{}
}
