package outside

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/ballast/ballast/internal/dev/sandbox"
	v1 "github.com/ballast/ballast/pkg/apis/paddlepaddle/v1"
	"github.com/ballast/ballast/test/harness"
)

// hollowJob has only trainers, on hollow nodes.
func hollowJob(trainers int) string {
	return fmt.Sprintf(`
		image: train
		frame_work: {type: nccl2}
		trainer:
			min-instance: %d
			resources: {requests: {cpu: 100m}}
			template: {spec: {nodeSelector: {%s: hollow}}}`, trainers, sandbox.KindLabel)
}

// example returns a file under example/, with pairs of texts replaced.
func example(t *testing.T, file string, replacements ...string) string {
	text, err := os.ReadFile(harness.Path("example", file))
	require.NoError(t, err)
	return strings.NewReplacer(replacements...).Replace(string(text))
}

func awaitFailure(s *harness.Space, name, reason, message string) {
	s.T.Helper()
	status := s.AwaitPhase(name, v1.PhaseFailed).Status
	assert.Equal(s.T, reason, meta.FindStatusCondition(status.Conditions, v1.ConditionFailed).Reason, status.Reason)
	assert.Contains(s.T, status.Reason, message)
}

func awaitGone(s *harness.Space, name string, object client.Object) {
	s.T.Helper()
	s.Eventually(func(c *assert.CollectT) {
		assert.True(c, apierrors.IsNotFound(s.Get(name, object)), "%T %s is still there", object, name)
	})
}

// together runs subtests at once, however few cores there are: they mostly wait.
func together(t *testing.T, tests map[string]func(*testing.T)) {
	done := make(chan struct{})
	for name, test := range tests {
		go func() {
			defer func() { done <- struct{}{} }()
			t.Run(name, test)
		}()
	}
	for range tests {
		<-done
	}
}
