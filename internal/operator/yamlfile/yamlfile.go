// Package yamlfile reads the YAML files in which an admin names notification
// targets and federation peers.
package yamlfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"

	"go.yaml.in/yaml/v3"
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
	err = decoder.Decode(into)
	if errors.Is(err, io.EOF) {
		return errors.New("the file is empty")
	}
	if err != nil {
		return err
	}
	if err := refuseMoreDocuments(decoder); err != nil {
		return err
	}
	var root yaml.Node
	if err := yaml.Unmarshal(text, &root); err != nil {
		return err
	}
	return refuseBlanks(&root)
}

// refuseMoreDocuments allows only empty documents, such as a final "---", to follow.
func refuseMoreDocuments(decoder *yaml.Decoder) error {
	for {
		var document any
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil || document != nil {
			return errors.New("the file holds more than one YAML document")
		}
	}
}

// refuseBlanks finds a key without a value. Taking it for absent would make a
// list of namespaces whose last item was removed allow them all.
func refuseBlanks(node *yaml.Node) error {
	for i, child := range node.Content {
		// The children of a mapping are its keys and values in turn.
		isValue := node.Kind == yaml.MappingNode && i%2 == 1
		if isValue && child.Tag == "!!null" {
			key := node.Content[i-1]
			return fmt.Errorf("line %d: %s has no value; give it one, or remove it", key.Line, key.Value)
		}
		if err := refuseBlanks(child); err != nil {
			return err
		}
	}
	return nil
}
