package cli

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"regexp"

	"github.com/spf13/cobra"
	"sigs.k8s.io/yaml"
)

func outputFlag(cmd *cobra.Command) *choice {
	return choiceFlag(cmd, "output", "o", "", "print this format instead of text", "json", "yaml")
}

// show prints a value as json or yaml. In any other format it prints the page that draw fills.
func show(out io.Writer, format string, value any, draw func(*page)) error {
	var text []byte
	var err error
	switch format {
	case "json":
		text, err = encodeJSON(value, "  ")
	case "yaml":
		text, err = encodeYAML(value)
	default:
		text = render(draw)
	}
	if err != nil {
		return err
	}
	_, err = out.Write(text)
	return err
}

// rawInJSON are the characters that steer a terminal and that JSON leaves as they are.
var rawInJSON = regexp.MustCompile(`[\x7f-\x{9f}\x{202a}-\x{202e}\x{2066}-\x{2069}]`)

// encodeJSON returns JSON that is harmless to a terminal, and ends in a newline.
func encodeJSON(value any, indent string) ([]byte, error) {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", indent)
	if err := encoder.Encode(value); err != nil {
		return nil, err
	}
	escape := func(char []byte) []byte { return fmt.Appendf(nil, `\u%04x`, bytes.Runes(char)[0]) }
	return rawInJSON.ReplaceAllFunc(text.Bytes(), escape), nil
}

func encodeYAML(value any) ([]byte, error) {
	text, err := encodeJSON(value, "")
	if err != nil {
		return nil, err
	}
	return yaml.JSONToYAML(text)
}
