// Package crd holds the generated CustomResourceDefinitions, and installs them.
package crd

import (
	"context"
	"embed"
	"fmt"
	"strconv"
	"time"

	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensions "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	crdclient "k8s.io/apiextensions-apiserver/pkg/client/clientset/clientset/typed/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/yaml"

	v1 "github.com/ballast/ballast/pkg/apis/paddlepaddle/v1"
)

//go:embed *.yaml
var files embed.FS

// Load returns the CRD of a resource, such as trainingjobs.
func Load(resource string) (*apiextensions.CustomResourceDefinition, error) {
	text, err := files.ReadFile(resource + ".yaml")
	if err != nil {
		return nil, err
	}
	own := &apiextensions.CustomResourceDefinition{}
	return own, yaml.Unmarshal(text, own)
}

// Install creates the CRD of a resource, such as trainingjobs, or upgrades an
// older one, and waits until it is served. It leaves a newer one alone, so that
// an old replica cannot drop the fields of a new one.
func Install(ctx context.Context, config *rest.Config, resource string) error {
	own, err := Load(resource)
	if err != nil {
		return err
	}
	client, err := crdclient.NewForConfig(config)
	if err != nil {
		return err
	}
	// Another replica may be doing the same.
	raced := func(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }
	if err = retry.OnError(retry.DefaultRetry, raced, func() error { return apply(ctx, client.CustomResourceDefinitions(), own) }); err == nil {
		err = awaitServed(ctx, client, own)
	}
	if err != nil {
		return fmt.Errorf("installing the CRD %s: %w", own.Name, err)
	}
	return nil
}

func apply(ctx context.Context, crds crdclient.CustomResourceDefinitionInterface, own *apiextensions.CustomResourceDefinition) error {
	stored, err := crds.Get(ctx, own.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		_, err = crds.Create(ctx, own, metav1.CreateOptions{})
		return err
	}
	if err != nil || revision(stored) >= revision(own) {
		return err
	}
	stored.Spec = own.Spec
	metav1.SetMetaDataAnnotation(&stored.ObjectMeta, v1.AnnotationSchemaRevision, own.Annotations[v1.AnnotationSchemaRevision])
	_, err = crds.Update(ctx, stored, metav1.UpdateOptions{})
	return err
}

func revision(crd *apiextensions.CustomResourceDefinition) int {
	number, _ := strconv.Atoi(crd.Annotations[v1.AnnotationSchemaRevision]) // A CRD without one is the oldest.
	return number
}

func awaitServed(ctx context.Context, client *crdclient.ApiextensionsV1Client, own *apiextensions.CustomResourceDefinition) error {
	served := discovery.NewDiscoveryClient(client.RESTClient())
	return wait.PollUntilContextTimeout(ctx, 50*time.Millisecond, time.Minute, true, func(ctx context.Context) (bool, error) {
		stored, err := client.CustomResourceDefinitions().Get(ctx, own.Name, metav1.GetOptions{})
		if err != nil || !apihelpers.IsCRDConditionTrue(stored, apiextensions.Established) {
			return false, err
		}
		// Discovery, which clients depend on, follows a moment later.
		_, resources, _, err := served.GroupsAndMaybeResources()
		if list := resources[v1.GroupVersion]; err == nil && list != nil {
			for _, resource := range list.APIResources {
				if resource.Name == own.Spec.Names.Plural {
					return true, nil
				}
			}
		}
		return false, err
	})
}
