package compat

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"
)

// surface lists what one version offers, such as its flags: each name, with what
// must stay the same about it. A later version may only add names.
type surface map[string]string

// lostIn describes each entry that a later surface lacks or has changed.
func (s surface) lostIn(later surface) []string {
	var lost []string
	for _, name := range slices.Sorted(maps.Keys(s)) {
		now, kept := later[name]
		if !kept {
			lost = append(lost, name+" is gone")
		} else if now != s[name] {
			lost = append(lost, fmt.Sprintf("%s was %q, and is %q", name, s[name], now))
		}
	}
	return lost
}

// assertKept fails unless today has all of a release's surface. An empty surface
// means that the test has failed to read the release.
func assertKept(t *testing.T, released, today surface) {
	t.Helper()
	require.NotEmpty(t, released)
	t.Logf("the release has %d entries", len(released))
	assertNoBreaks(t, released.lostIn(today))
}

func assertNoBreaks(t *testing.T, breaks []string) {
	t.Helper()
	if len(breaks) > 0 {
		t.Errorf("this breaks what was released:\n%s", strings.Join(breaks, "\n"))
	}
}

// addValues adds every scalar of a decoded document, under its path.
func (s surface) addValues(path string, document any) {
	switch document := document.(type) {
	case map[string]any:
		s[path] = "object"
		for key, value := range document {
			s.addValues(path+"."+key, value)
		}
	case []any:
		s[path] = "list"
		for i, value := range document {
			s.addValues(fmt.Sprintf("%s[%d]", path, i), value)
		}
	default:
		s[path] = fmt.Sprint(document)
	}
}

// addFields adds the type of every field of a decoded document, under its path.
// All items of a list share one path.
func (s surface) addFields(path string, document any) {
	if document == nil {
		return
	}
	s[path] = fmt.Sprintf("%T", document)
	switch document := document.(type) {
	case map[string]any:
		for key, value := range document {
			s.addFields(path+"."+key, value)
		}
	case []any:
		for _, value := range document {
			s.addFields(path+"[]", value)
		}
	}
}

// decode reads YAML or JSON.
func decode[T any](t *testing.T, text []byte) T {
	t.Helper()
	var value T
	require.NoError(t, yaml.Unmarshal(text, &value), "%.1000s", text)
	return value
}

func TestASurfaceMayOnlyGrow(t *testing.T) {
	read := func(add func(surface, string, any), text string) surface {
		s := surface{}
		add(s, "", decode[any](t, []byte(text)))
		return s
	}
	const released = "{a: 1, b: [{c: x}]}"
	for _, test := range []struct {
		later                  string
		lostValues, lostFields []string
	}{
		{later: "{a: 1, b: [{c: x, d: 2}, {}], e: 3}"},
		{later: "{a: 2, b: [{c: x}]}", lostValues: []string{`.a was "1", and is "2"`}},
		{later: "{a: 1, b: [{d: x}]}", lostValues: []string{".b[0].c is gone"}, lostFields: []string{".b[].c is gone"}},
		{
			later:      "{a: one, b: [{c: x}]}",
			lostValues: []string{`.a was "1", and is "one"`},
			lostFields: []string{`.a was "float64", and is "string"`},
		},
	} {
		assert.Equal(t, test.lostValues, read(surface.addValues, released).lostIn(read(surface.addValues, test.later)), test.later)
		assert.Equal(t, test.lostFields, read(surface.addFields, released).lostIn(read(surface.addFields, test.later)), test.later)
	}
}
