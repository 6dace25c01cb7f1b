// Package yamlfile reads the YAML files in which an admin names notification
// targets and federation peers.
package yamlfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/util/validation"
)

// maxBytes is as much as a Secret can hold.
const maxBytes = 1 << 20

// Read decodes a file's one document, and refuses fields that into lacks.
func Read(path string, into any) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	text, err := io.ReadAll(io.LimitReader(file, maxBytes+1))
	if err != nil {
		return err
	}
	if len(text) > maxBytes {
		return errors.New("the file is larger than 1 MiB")
	}
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	decoder.KnownFields(true)
	if err := decoder.Decode(into); errors.Is(err, io.EOF) {
		return errors.New("the file is empty")
	} else if err != nil {
		return err
	}
	for {
		var more any
		if err := decoder.Decode(&more); errors.Is(err, io.EOF) {
			break
		} else if err != nil || more != nil {
			return errors.New("the file holds more than one YAML document")
		}
	}
	var root yaml.Node
	return errors.Join(yaml.Unmarshal(text, &root), refuseBlanks(&root))
}

// refuseBlanks finds a key without a value. Taking it for absent would make a
// list of namespaces whose last item was removed allow them all.
func refuseBlanks(node *yaml.Node) error {
	for i, child := range node.Content {
		if node.Kind == yaml.MappingNode && i%2 == 1 && child.Tag == "!!null" {
			key := node.Content[i-1]
			return fmt.Errorf("line %d: %s has no value; give it one, or remove it", key.Line, key.Value)
		}
		if err := refuseBlanks(child); err != nil {
			return err
		}
	}
	return nil
}

// Entry is what targets and peers have in common: jobs pick them by name.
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

// Index checks the entries of a list, and returns them by name.
func Index[T any, P interface {
	*T
	entry() *Entry
}](list string, entries []T, check func(P) error) (map[string]P, error) {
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
