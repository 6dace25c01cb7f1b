// Command outside is an operator of a user's own, in another module than Ballast's.
// Its argument is the path of a kubeconfig.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"example.com/outside/released"
	v1 "github.com/ballast/ballast/pkg/apis/paddlepaddle/v1"
	"github.com/ballast/ballast/pkg/controller/trainingjob"
)

// approval labels each pod, and keeps a job from succeeding until it is annotated.
type approval struct{}

func (approval) OnChange(func(types.NamespacedName)) {}

func (approval) Advise(job *v1.TrainingJob, _ []*corev1.Pod) trainingjob.Advice {
	advice := trainingjob.Advice{
		ShapePod: func(pod *corev1.Pod) { pod.Labels["example.com/shaped"] = "true" },
		ShapeStatus: func(status *v1.TrainingJobStatus, decided trainingjob.Decided) {
			if decided.SuccessHeld {
				status.Reason = "Only the approval is missing."
			}
		},
	}
	if job.Annotations["example.com/approved"] == "" {
		advice.HoldSuccess = "The job is not approved."
	}
	return advice
}

func main() { log.Fatal(run(context.Background(), os.Args[1])) }

func run(ctx context.Context, kubeconfig string) error {
	cluster, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	if err != nil {
		return err
	}
	if err := errors.Join(v1.AddToScheme(scheme.Scheme), trainingjob.InstallCRD(ctx, cluster)); err != nil {
		return err
	}
	mgr, err := manager.New(cluster, manager.Options{
		Metrics: metricsserver.Options{BindAddress: "0"},
		Cache:   cache.Options{ByObject: map[client.Object]cache.ByObject{&corev1.Pod{}: {Transform: trainingjob.TrimPod}}},
	})
	if err != nil {
		return err
	}
	fmt.Println("empty options:", trainingjob.Setup(ctx, mgr, trainingjob.Options{}))

	err = released.Setup(ctx, mgr, func(options *trainingjob.Options) {
		options.Pods = trainingjob.PodOptions{Outter: true}
		options.Extensions = []trainingjob.Extension{approval{}}
	})
	if err != nil {
		return err
	}
	fmt.Println("set up")
	return mgr.Start(ctx)
}
