package compat

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

// schema is a decoded JSON schema, of a CRD or of the chart's values.
type schema = map[string]any

// schemaBreaks returns the ways in which a later schema drops or refuses what an
// earlier one kept. It cannot judge a CEL rule: the tests of stored objects do.
func schemaBreaks(path string, earlier, later schema) []string {
	if later == nil {
		return []string{path + " is gone"}
	}
	var breaks []string
	keywords := maps.Clone(earlier)
	maps.Copy(keywords, later)
	for _, keyword := range slices.Sorted(maps.Keys(keywords)) {
		before, after := earlier[keyword], later[keyword]
		if narrows(keyword, before, after) {
			breaks = append(breaks, fmt.Sprintf("%s: %s was %v, and is %v", path, keyword, before, after))
		}
	}

	for _, keyword := range []string{"properties", "definitions"} {
		before, _ := earlier[keyword].(schema)
		after, _ := later[keyword].(schema)
		for _, name := range slices.Sorted(maps.Keys(before)) {
			kept, _ := after[name].(schema)
			breaks = append(breaks, schemaBreaks(path+"."+name, before[name].(schema), kept)...)
		}
	}
	for _, keyword := range []string{"items", "additionalProperties", "propertyNames"} {
		if before, isSchema := earlier[keyword].(schema); isSchema {
			kept, _ := later[keyword].(schema)
			breaks = append(breaks, schemaBreaks(path+"."+keyword, before, kept)...)
		}
	}
	return breaks
}

// narrows reports whether a change of one keyword could refuse or alter a value
// that was valid. Nil stands for an absent keyword.
func narrows(keyword string, before, after any) bool {
	switch {
	case reflect.DeepEqual(before, after):
		return false
	case keyword == "description" || keyword == "x-kubernetes-validations":
		return false
	case keyword == "properties" || keyword == "definitions":
		// schemaBreaks looks into these, and into the next three where they hold a schema.
		return false
	case keyword == "items" || keyword == "additionalProperties" || keyword == "propertyNames":
		_, wasSchema := before.(schema)
		return !wasSchema && after != nil && after != true
	case keyword == "required":
		return !containsAll(before, after)
	case keyword == "nullable" || keyword == "x-kubernetes-preserve-unknown-fields":
		return before == true
	case keyword == "default":
		return true
	case after == nil:
		return false
	case before == nil:
		return true
	case keyword == "type" || keyword == "enum":
		return !containsAll(after, before)
	case strings.HasPrefix(keyword, "min"):
		return after.(float64) > before.(float64)
	case strings.HasPrefix(keyword, "max"):
		return after.(float64) < before.(float64)
	}
	return true
}

// containsAll compares two keywords that each hold a list, one value or nothing.
func containsAll(whole, part any) bool {
	asList := func(value any) []any {
		list, isList := value.([]any)
		if isList || value == nil {
			return list
		}
		return []any{value}
	}
	return !slices.ContainsFunc(asList(part), func(value any) bool { return !slices.Contains(asList(whole), value) })
}

func TestSchemaBreaksAreFound(t *testing.T) {
	for _, test := range []struct{ earlier, later, want string }{
		{"{properties: {a: {}}}", "{properties: {a: {description: x}, b: {required: [c]}}}", ""},
		{"{type: string, enum: [a], maxLength: 1}", "{type: [string, number], enum: [b, a], maxLength: 2}", ""},
		{"{required: [a], pattern: a, minimum: 1}", "{minimum: 0, nullable: true}", ""},
		{"{properties: {a: {}}}", "{}", ".a is gone"},
		{"{items: {type: string}}", "{items: {type: integer}}", ".items: type was string, and is integer"},
		{"{}", "{required: [a]}", ": required was <nil>, and is [a]"},
		{"{enum: [a, b]}", "{enum: [a]}", ": enum was [a b], and is [a]"},
		{"{}", "{enum: [a]}", ": enum was <nil>, and is [a]"},
		{"{minimum: 0}", "{minimum: 1}", ": minimum was 0, and is 1"},
		{"{maxItems: 2}", "{maxItems: 1}", ": maxItems was 2, and is 1"},
		{"{pattern: a}", "{pattern: b}", ": pattern was a, and is b"},
		{"{default: 1}", "{}", ": default was 1, and is <nil>"},
		{"{nullable: true}", "{}", ": nullable was true, and is <nil>"},
		{"{}", "{additionalProperties: false}", ": additionalProperties was <nil>, and is false"},
	} {
		breaks := schemaBreaks("", decode[schema](t, []byte(test.earlier)), decode[schema](t, []byte(test.later)))
		assert.Equal(t, test.want, strings.Join(breaks, "\n"), "from %s to %s", test.earlier, test.later)
	}
}
