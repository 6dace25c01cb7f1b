package v1

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

var (
	// hugeExponent finds, in raw JSON, what may be a quantity such as 1e999999999.
	hugeExponent = regexp.MustCompile(`[0-9.][eE][-+]?[0-9]{3,}\s*("|[,}\]])`)
	// hugeQuantity matches a whole value whose exponent is 100 or more.
	hugeQuantity = regexp.MustCompile(`^\s*[-+]?[0-9.]+[eE][-+]?0*[1-9][0-9]{2,}\s*$`)
	// quantityFields are the fields of a pod that hold a quantity, or a map of them.
	quantityFields = []string{"limits", "requests", "overhead", "sizeLimit", "divisor"}
)

// refuseHugeQuantities names the first quantity with an exponent of 100 or more.
// The quantity library could compute for hours on one, so this runs before decoding.
func refuseHugeQuantities(data []byte, path string) error {
	// Nearly every document passes this test, and is spared a second parse.
	if !hugeExponent.Match(data) {
		return nil
	}
	return findHugeQuantity(parseTree(data), path, false)
}

func findHugeQuantity(node any, path string, inQuantityField bool) error {
	switch node := node.(type) {
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(node)) {
			isQuantityField := slices.ContainsFunc(quantityFields, func(field string) bool { return strings.EqualFold(field, key) })
			if err := findHugeQuantity(node[key], path+"."+key, inQuantityField || isQuantityField); err != nil {
				return err
			}
		}
	case []any:
		for i, item := range node {
			if err := findHugeQuantity(item, fmt.Sprintf("%s[%d]", path, i), inQuantityField); err != nil {
				return err
			}
		}
	default:
		if inQuantityField && hugeQuantity.MatchString(fmt.Sprint(node)) {
			return fmt.Errorf("%s: the exponent of a quantity must be below 100", path)
		}
	}
	return nil
}
