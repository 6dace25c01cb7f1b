package cli

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	v1 "github.com/ballast/ballast/pkg/apis/paddlepaddle/v1"
)

// choice is a flag that takes one of a few words.
type choice struct {
	value   string
	allowed []string
}

// choiceFlag adds such a flag to a command, with completion of its words.
func choiceFlag(cmd *cobra.Command, name, short, initial, usage string, allowed ...string) *choice {
	c := &choice{value: initial, allowed: allowed}
	cmd.Flags().VarP(c, name, short, usage)
	completeFlag(cmd, name, cobra.FixedCompletions(allowed, cobra.ShellCompDirectiveNoFileComp))
	return c
}

func (c *choice) String() string { return c.value }
func (c *choice) Type() string   { return strings.Join(c.allowed, "|") }

func (c *choice) Set(text string) error {
	if !slices.Contains(c.allowed, text) {
		return errors.New("must be one of " + strings.Join(c.allowed, ", "))
	}
	c.value = text
	return nil
}

// trainerRange is the value of --trainers. A side that was left out is 0.
type trainerRange struct {
	text     string
	min, max int32
}

func (r *trainerRange) String() string { return r.text }
func (r *trainerRange) Type() string   { return "MIN:MAX" }

func (r *trainerRange) Set(text string) error {
	lowText, highText, isRange := strings.Cut(text, ":")
	if !isRange {
		highText = lowText
	}
	low, lowOK := parseTrainerCount(lowText)
	high, highOK := parseTrainerCount(highText)
	bothLeftOut := low == 0 && high == 0
	if !lowOK || !highOK || bothLeftOut {
		return fmt.Errorf("must be a number such as 4 or a range such as 2:8, from 1 to %d", v1.MaxTrainers)
	}
	if high > 0 && low > high {
		return errors.New("the minimum comes first, as in 2:8")
	}
	*r = trainerRange{text: text, min: low, max: high}
	return nil
}

// parseTrainerCount reads one side of a range, and returns 0 for one that is left out.
func parseTrainerCount(text string) (count int32, ok bool) {
	text = strings.TrimSpace(text)
	if text == "" {
		return 0, true
	}
	n, err := strconv.ParseInt(text, 10, 32)
	return int32(n), err == nil && n >= 1 && n <= v1.MaxTrainers
}
