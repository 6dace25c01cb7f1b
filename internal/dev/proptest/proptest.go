// Package proptest sets up a package's property tests.
package proptest

import (
	"cmp"
	"flag"
	"os"
	"strconv"
	"testing"

	_ "pgregory.net/rapid" // It defines the flags.
)

// Run is the TestMain of a package whose properties each get so many checks. They try
// the same cases on every run, unless RAPID_SEED or rapid's flags choose others.
// make soak-properties sets RAPID_SEED to a fresh number.
func Run(m *testing.M, checks int) {
	seed := cmp.Or(os.Getenv("RAPID_SEED"), "1")
	defaults := map[string]string{
		"rapid.seed":       seed,
		"rapid.checks":     strconv.Itoa(checks),
		"rapid.nofailfile": "true",
	}
	for name, value := range defaults {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	m.Run()
}
