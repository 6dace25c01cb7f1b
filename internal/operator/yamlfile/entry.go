package yamlfile

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation"
)

// Entry is what notification targets and federation peers have in common: jobs pick them by name.
type Entry struct {
	Name string `yaml:"name"`
	// Namespaces are those whose jobs may use the entry. Without the field, all may.
	Namespaces []string `yaml:"namespaces"`
}

// Allows reports whether the jobs of a namespace may use the entry.
func (e *Entry) Allows(namespace string) bool {
	return e.Namespaces == nil || slices.Contains(e.Namespaces, namespace)
}

func (e *Entry) entry() *Entry { return e }

// embedsEntry is a pointer to a struct that embeds Entry.
type embedsEntry[T any] interface {
	*T
	entry() *Entry
}

// Index returns the entries of a list by name. It checks their common fields, and
// calls check for the rest. Errors start with list, the name of the list in the file.
func Index[T any, P embedsEntry[T]](list string, entries []T, check func(P) error) (map[string]P, error) {
	if len(entries) == 0 {
		return nil, fmt.Errorf("%s: needs at least one entry", list)
	}
	named := map[string]P{}
	for i := range entries {
		item := P(&entries[i])
		e := item.entry()
		if len(validation.IsDNS1123Label(e.Name)) > 0 {
			return nil, fmt.Errorf("%s[%d]: name: %q must be 1 to 63 lower-case letters, digits and dashes", list, i, e.Name)
		}
		if named[e.Name] != nil {
			return nil, fmt.Errorf("%s[%d]: name: %q is used twice", list, i, e.Name)
		}
		for _, namespace := range e.Namespaces {
			if len(validation.IsDNS1123Label(namespace)) > 0 {
				return nil, fmt.Errorf("%s: %s: namespaces: %q is not the name of a namespace", list, e.Name, namespace)
			}
		}
		if err := check(item); err != nil {
			return nil, fmt.Errorf("%s: %s: %w", list, e.Name, err)
		}
		named[e.Name] = item
	}
	return named, nil
}
