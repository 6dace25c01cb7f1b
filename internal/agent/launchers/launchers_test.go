package launchers

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestEveryLauncherIsFoundAsAWordAndInAScript(t *testing.T) {
	for name, framework := range frameworks {
		for _, word := range []string{name, "/env/bin/" + name} {
			assert.Equal(t, framework, FrameworkOf(word))
			assert.True(t, MentionedIn("cd /work && "+word+" train.py"), word)
			assert.True(t, MentionedIn(`exec "`+word+`" train.py`), word)
		}
	}
}

func TestSimilarNamesAreNoLaunchers(t *testing.T) {
	for _, word := range []string{"python", "torchrun.py", "mytorchrun", "torchrun/train", "torch-distributed-run"} {
		assert.Empty(t, FrameworkOf(word), word)
		assert.False(t, MentionedIn(word+" train.py"), word)
	}
}
