package main

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

var self = regexp.MustCompile(`\bself\b`)

// hoistRules moves the rules on the spec and its objects to the root, the only
// place from which they can see that a job is invalid and let its status say so.
func hoistRules(root *schema) {
	var walk func(parent *schema, path []string)
	walk = func(parent *schema, path []string) {
		name := path[len(path)-1]
		field := parent.Properties[name]
		place := specField("self", path[1:])
		for _, rule := range field.XValidations {
			rule.Rule = fmt.Sprintf("(%s) || %s", self.ReplaceAllString(rule.Rule, place.value), isInvalid)
			if len(path) > 1 {
				// Where it stood, the rule ran only if its field was present.
				rule.Rule = "!" + place.present + " || " + rule.Rule
			}
			rule.FieldPath = "." + strings.Join(path, ".") + rule.FieldPath
			root.XValidations = append(root.XValidations, rule)
		}
		field.XValidations = nil
		parent.Properties[name] = field
		for _, child := range slices.Sorted(maps.Keys(field.Properties)) {
			walk(&field, append(slices.Clip(path), child))
		}
	}
	walk(root, []string{"spec"})
}
