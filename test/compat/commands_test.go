package compat

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const plugin = "kubectl-ballast"

func TestCommandsAndFlags(t *testing.T) {
	againstEachRelease(t, func(t *testing.T, release, today version) {
		folders, err := filepath.Glob(release.path("cmd", "*"))
		require.NoError(t, err)
		require.NotEmpty(t, folders)
		for _, folder := range folders {
			program := filepath.Base(folder)
			t.Run(program, func(t *testing.T) { assertKept(t, commandLine(release, program), commandLine(today, program)) })
		}
	})
}

// commandLine reads the commands and flags of a program from its help.
func commandLine(v version, program string) surface {
	s := surface{}
	var visit func(words []string)
	visit = func(words []string) {
		for _, subcommand := range s.addHelp(strings.Join(words, " "), help(v, words[0], words[1:]...)) {
			visit(append(slices.Clone(words), subcommand))
		}
	}
	visit([]string{program})
	return s
}

func help(v version, program string, subcommands ...string) string {
	// The agent prints its usage as an error. A program that prints none has an empty surface, which fails.
	text, _ := v.command(program, append(slices.Clone(subcommands), "--help")...).CombinedOutput()
	return string(text)
}

var (
	// goFlag matches package flag's two lines: the name and placeholder, then the usage.
	goFlag = regexp.MustCompile(`(?m)^  (-[\w-]+)(?: (\S+))?\n    \t(.*)$`)
	// cobraFlag matches the shorthand, name, placeholder and usage.
	cobraFlag = regexp.MustCompile(`(?m)^ +(?:(-\w), )?(--[\w-]+)(?: (\S+))?  +(.*)$`)
	// cobraCommands matches the lines that each start with the name of a subcommand.
	cobraCommands = regexp.MustCompile(`\nAvailable Commands:\n((?:  .*\n)+)`)
	// cobraAliases matches a command's other names.
	cobraAliases = regexp.MustCompile(`\nAliases:\n  (.*)\n`)
	// agentUsage matches the forms of the agent's command line.
	agentUsage   = regexp.MustCompile(`usage: ballast-agent (.*)`)
	defaultValue = regexp.MustCompile(`\(default (.*)\)$`)
)

// addHelp adds what the help of one command names, and returns its subcommands.
func (s surface) addHelp(command, text string) (subcommands []string) {
	for _, match := range goFlag.FindAllStringSubmatch(text, -1) {
		s.addFlag(command+" "+match[1], match[2], match[3])
	}
	for _, match := range cobraFlag.FindAllStringSubmatch(text, -1) {
		s.addFlag(command+" "+match[2], match[3], match[4])
		if shorthand := match[1]; shorthand != "" {
			s[command+" "+shorthand] = match[2]
		}
	}
	if match := agentUsage.FindStringSubmatch(text); match != nil {
		for form := range strings.SplitSeq(match[1], " | ") {
			s[command+" "+form] = "command"
		}
	}
	if match := cobraAliases.FindStringSubmatch(text); match != nil {
		for alias := range strings.SplitSeq(match[1], ", ") {
			s[command+" as "+alias] = "alias"
		}
	}
	if match := cobraCommands.FindStringSubmatch(text); match != nil {
		for line := range strings.Lines(match[1]) {
			name := strings.Fields(line)[0]
			s[command+" "+name] = "command"
			subcommands = append(subcommands, name)
		}
	}
	return subcommands
}

// addFlag adds whether a flag takes a value, its default, and the choices of a
// placeholder such as json|yaml or none|client[=client].
func (s surface) addFlag(flag, placeholder, usage string) {
	s[flag] = "switch"
	if placeholder != "" {
		s[flag] = "value"
	}
	if match := defaultValue.FindStringSubmatch(usage); match != nil {
		s[flag] += ", default " + strings.Trim(match[1], `"`)
	}
	choices, implied, optional := strings.Cut(placeholder, "[=")
	if optional {
		s[flag+" without a value"] = strings.TrimSuffix(implied, "]")
	}
	if strings.Contains(choices, "|") {
		for choice := range strings.SplitSeq(choices, "|") {
			s[flag+"="+choice] = "choice"
		}
	}
}

func TestHelpIsRead(t *testing.T) {
	s := surface{}
	subcommands := s.addHelp("x", `usage: ballast-agent install DIR | -version
  -autoclean
    	delete pods
  -thread number
    	jobs at once (default 10)

Aliases:
  x, y

Available Commands:
  top         Show the load

Flags:
  -o, --output json|yaml          a format
      --dry-run string[=client]   create nothing (default "none")
`)
	assert.Equal(t, []string{"top"}, subcommands)
	assert.Equal(t, surface{
		"x install DIR":               "command",
		"x -version":                  "command",
		"x -autoclean":                "switch",
		"x -thread":                   "value, default 10",
		"x as x":                      "alias",
		"x as y":                      "alias",
		"x top":                       "command",
		"x -o":                        "--output",
		"x --output":                  "value",
		"x --output=json":             "choice",
		"x --output=yaml":             "choice",
		"x --dry-run":                 "value, default none",
		"x --dry-run without a value": "client",
	}, s)
}
