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
func Run(m *testing.M, checks int) {
	for name, value := range map[string]string{
		"rapid.seed": cmp.Or(os.Getenv("RAPID_SEED"), "1"), "rapid.checks": strconv.Itoa(checks), "rapid.nofailfile": "true",
	} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	m.Run()
}
