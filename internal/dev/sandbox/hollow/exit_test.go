package hollow

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestParseExit(t *testing.T) {
	for text, want := range map[string]Exit{
		"0":                                   {},
		" 1, after=2s, times=3":               {Code: 1, After: 2 * time.Second, Times: 3},
		"137,reason=OOMKilled,message=a, b=c": {Code: 137, Reason: "OOMKilled", Message: "a, b=c"},
	} {
		for _, text := range []string{text, want.String()} {
			got, err := ParseExit(text)
			require.NoError(t, err)
			assert.Equal(t, want, got)
		}
	}
	for _, text := range []string{"", "-1", "256", "1,after=2", "1,times=x", "1,delay=2s"} {
		_, err := ParseExit(text)
		assert.ErrorContains(t, err, "is not CODE", text)
	}
}
