package v1

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
)

// parseTree reads JSON without converting its numbers.
func parseTree(data []byte) (tree any) {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	_ = decoder.Decode(&tree) // Malformed JSON has no fields to name.
	return tree
}

// locate returns the path, such as .trainer.sizes[1], of the innermost part of a
// document that fails to decode when all its siblings are left out.
func locate(data []byte, fails func(document []byte) bool) string {
	return locateWithin(parseTree(data), func(root any) bool {
		document, _ := json.Marshal(root) // What was parsed from JSON always encodes.
		return fails(document)
	})
}

// locateWithin is locate below one node. failsAs tries the whole document with a
// replacement for that node.
func locateWithin(node any, failsAs func(replacement any) bool) string {
	// An object or a list that fails even when it is empty is itself of the wrong type.
	switch node := node.(type) {
	case map[string]any:
		if failsAs(map[string]any{}) {
			return ""
		}
		for _, key := range slices.Sorted(maps.Keys(node)) {
			failsAlone := func(value any) bool { return failsAs(map[string]any{key: value}) }
			if failsAlone(node[key]) {
				return "." + key + locateWithin(node[key], failsAlone)
			}
		}
	case []any:
		if failsAs([]any{}) {
			return ""
		}
		failsAlone := func(item any) bool { return failsAs([]any{item}) }
		for i, item := range node {
			if failsAlone(item) {
				return fmt.Sprintf("[%d]", i) + locateWithin(item, failsAlone)
			}
		}
	}
	return ""
}
