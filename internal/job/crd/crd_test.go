package crd

import (
	"errors"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apiextensions "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apiextensions-apiserver/pkg/client/clientset/clientset/fake"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clienttesting "k8s.io/client-go/testing"

	v1 "github.com/ballast/ballast/pkg/apis/paddlepaddle/v1"
)

func TestLoad(t *testing.T) {
	for resource, kind := range map[string]string{"trainingjobs": v1.TrainingJobKind, "scheduledtrainingjobs": v1.ScheduledTrainingJobKind} {
		crd, err := Load(resource)
		require.NoError(t, err)
		assert.Equal(t, resource+"."+v1.GroupVersion.Group, crd.Name)
		assert.Equal(t, kind, crd.Spec.Names.Kind)
		assert.Positive(t, revision(crd))
	}
	_, err := Load("pods")
	assert.Error(t, err)
}

// definition returns a CRD whose spec tells who wrote it. Revision 0 leaves the annotation out.
func definition(author string, revision int) *apiextensions.CustomResourceDefinition {
	crd := &apiextensions.CustomResourceDefinition{ObjectMeta: metav1.ObjectMeta{Name: "jobs.example.com"}}
	crd.Spec.Names.ShortNames = []string{author}
	metav1.SetMetaDataAnnotation(&crd.ObjectMeta, "author", author)
	if revision > 0 {
		metav1.SetMetaDataAnnotation(&crd.ObjectMeta, v1.AnnotationSchemaRevision, strconv.Itoa(revision))
	}
	return crd
}

func TestOnlyAnOlderCRDIsReplaced(t *testing.T) {
	for name, c := range map[string]struct {
		stored, wantRevision int
		wantSpecOf           string
	}{
		"without a revision": {0, 9, "own"},
		"older":              {8, 9, "own"},
		"the same":           {9, 9, "other"},
		"newer":              {10, 10, "other"},
	} {
		t.Run(name, func(t *testing.T) {
			crds := fake.NewSimpleClientset(definition("other", c.stored)).ApiextensionsV1().CustomResourceDefinitions()
			require.NoError(t, apply(t.Context(), crds, definition("own", 9)))
			stored, err := crds.Get(t.Context(), "jobs.example.com", metav1.GetOptions{})
			require.NoError(t, err)
			assert.Equal(t, []string{c.wantSpecOf}, stored.Spec.Names.ShortNames)
			assert.Equal(t, c.wantRevision, revision(stored))
			assert.Equal(t, "other", stored.Annotations["author"], "others' annotations stay")
		})
	}
}

func TestARaceWithAnOlderReplicaEndsInAnUpgrade(t *testing.T) {
	client := fake.NewSimpleClientset()
	client.PrependReactor("create", "*", func(clienttesting.Action) (bool, runtime.Object, error) {
		return false, nil, client.Tracker().Add(definition("other", 8))
	})
	crds := client.ApiextensionsV1().CustomResourceDefinitions()
	require.NoError(t, apply(t.Context(), crds, definition("own", 9)))
	stored, err := crds.Get(t.Context(), "jobs.example.com", metav1.GetOptions{})
	require.NoError(t, err)
	assert.Equal(t, 9, revision(stored))
}

func TestARefusalIsNotTriedAgain(t *testing.T) {
	client := fake.NewSimpleClientset()
	client.PrependReactor("create", "*", func(clienttesting.Action) (bool, runtime.Object, error) {
		return true, nil, apierrors.NewForbidden(apiextensions.Resource("customresourcedefinitions"), "", errors.New("no"))
	})
	err := apply(t.Context(), client.ApiextensionsV1().CustomResourceDefinitions(), definition("own", 9))
	assert.True(t, apierrors.IsForbidden(err))
	assert.Len(t, client.Actions(), 2, "one get and one create")
}

func TestTheSchemaDescribesExactlyTheIgnoredFieldsAsSuch(t *testing.T) {
	crd, err := Load("trainingjobs")
	require.NoError(t, err)
	ignored := 0
	var walk func(prefix string, object apiextensions.JSONSchemaProps)
	walk = func(prefix string, object apiextensions.JSONSchemaProps) {
		for name, field := range object.Properties {
			_, listed := NoEffect(prefix + name)
			assert.Equal(t, strings.HasPrefix(field.Description, "Has no effect"), listed, prefix+name)
			if listed {
				ignored++
			}
			walk(prefix+name+".", field)
			if field.Items != nil {
				walk(prefix+name+"[].", *field.Items.Schema)
			}
		}
	}
	walk("", crd.Spec.Versions[0].Schema.OpenAPIV3Schema.Properties["spec"])
	assert.Equal(t, len(ignoredFields)+len(v1.Roles())*len(ignoredRoleFields), ignored, "each listed field exists")
}
