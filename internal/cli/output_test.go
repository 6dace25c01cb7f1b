package cli

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/ballast/ballast/internal/dev/proptest"
	v1 "github.com/ballast/ballast/pkg/apis/paddlepaddle/v1"
	"github.com/ballast/ballast/pkg/autoscaler"
)

func TestMain(m *testing.M) { proptest.Run(m, 100) }

func TestNoFormatLetsTextSteerTheTerminal(t *testing.T) {
	piece := rapid.SampledFrom([]string{"\x1b", "[", "2J", "]0;", "\a", "\b", "\r", "\n", "\t", "\f", "\x7f", "\u009b", "\x9b", "\xff", "\u202e", "é", " "})
	rapid.Check(t, func(t *rapid.T) {
		text := strings.Join(rapid.SliceOf(piece).Draw(t, "pieces"), "")
		for _, format := range []string{"", "yaml", "json"} {
			var out bytes.Buffer
			require.NoError(t, show(&out, format, text, func(p *page) {
				p.row(text, text)
				p.prose("", text)
			}))
			require.True(t, utf8.Valid(out.Bytes()))
			require.NotRegexp(t, `[\x00-\x08\x0b-\x1f\x7f-\x{9f}]`, out.String())
			if format != "yaml" {
				require.NotContains(t, out.String(), "\u202e")
			}
			if format == "json" && utf8.ValidString(text) {
				var back string
				require.NoError(t, json.Unmarshal(out.Bytes(), &back))
				require.Equal(t, text, back)
			}
		}
	})
}

func TestLogLinesStayReadable(t *testing.T) {
	for line, want := range map[string]string{
		"\x1b[1;32mINFO\x1b[0m\t训练": "INFO\t训练",
		"\r 10%\r 20%\r":            " 20%",
	} {
		assert.Equal(t, want, sanitize(lastDrawn(line)))
	}
}

func TestLoadBar(t *testing.T) {
	for want, r := range map[string]autoscaler.ResourceView{
		"██████▒▒▒▒▒▒▒▒▒············|···": {Requested: 50, Elastic: 30, Target: 0.9},
		"███████████████|███████████████": {Requested: 120, Target: 0.5},
		"······························":  {},
	} {
		r.Allocatable = 100
		assert.Equal(t, want, loadBar(r))
	}
}

func TestOnlyFinishedWorkIsComplete(t *testing.T) {
	assert.Equal(t, "99%", completion(&v1.Progress{Done: 9999, Total: 10000}))
	assert.Equal(t, "29%", completion(&v1.Progress{Done: 29, Total: 100}))
	assert.Equal(t, "100%", completion(&v1.Progress{Done: 11, Total: 10}))
	assert.Equal(t, "7", completion(&v1.Progress{Done: 7}))
}

func TestAFrameFitsTheTerminal(t *testing.T) {
	frame := controlSequence.ReplaceAllString(string(screenful([]byte(strings.Repeat("x", 30)+"\nb\nc\nd\ne\n"), 20, 4)), "")
	assert.Equal(t, strings.Repeat("x", 18)+"…\nb\n… and 3 more lines\n", frame)
}
