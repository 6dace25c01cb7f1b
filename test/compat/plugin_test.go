package compat

import (
	"bytes"
	"maps"
	"regexp"
	"strings"

	"github.com/stretchr/testify/assert"
)

// jsonExamples has, for each command that prints JSON, arguments that bring out its fields.
var jsonExamples = []string{
	"top",
	"status running",
	"status scaling",
	"status failed",
	"status suspended",
	"why running",
	"why pending",
	"logs scaling",
	"simulate --policy fair",
	"simulate --from-cluster",
	"run scratch --image ring --trainers 1:2 --cpu 1 --env A=b --workspace /jobs -- train",
	"resize scratch --trainers 2:3",
	"suspend scratch",
	"resume scratch",
}

// outputFlag matches the entry, in a command line's surface, of a command's choice of format.
var outputFlag = regexp.MustCompile(`^` + plugin + ` (\w+) --output$`)

// pluginJSON lists the fields that a version's plugin prints. No operator may be
// running, since it would change the objects and start the job named scratch.
func (s *site) pluginJSON(v version) surface {
	fields := surface{}
	for _, example := range jsonExamples {
		maps.Copy(fields, s.fieldsOf(v, example))
	}
	assert.NoError(s.t, s.API.Delete(s.t.Context(), s.Job("scratch")))

	for entry := range commandLine(s.release, plugin) {
		if match := outputFlag.FindStringSubmatch(entry); match != nil {
			assert.NotEmpty(s.t, fields[match[1]], "jsonExamples brings out nothing of the command %s", match[1])
		}
	}
	return fields
}

// fieldsOf lists the fields that one command line prints.
func (s *site) fieldsOf(v version, example string) surface {
	words := strings.Fields(example)
	command := words[0]
	printed := s.plugin(v, append([]string{command, "--output=json"}, words[1:]...)...)
	if command == "logs" {
		// It prints an object for each line.
		printed, _, _ = bytes.Cut(printed, []byte("\n"))
	}
	fields := surface{}
	fields.addFields(command, decode[any](s.t, printed))
	return fields
}
