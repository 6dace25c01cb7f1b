package cli

import (
	"regexp"
	"strings"
)

var (
	// plainWord matches a word in which no character means anything to a shell.
	plainWord = regexp.MustCompile(`^[\w@%+=:,./-]+$`)
	// notAProgram matches what a shell reads as an assignment or a keyword when it comes first.
	notAProgram = regexp.MustCompile(`=|^(case|coproc|do|done|elif|else|esac|fi|for|function|if|in|select|then|time|until|while)$`)
)

// shellLine returns a line from which a shell runs exactly these words. It quotes
// only where it must, so that a manifest stays readable.
func shellLine(words []string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		misreadAsSyntax := i == 0 && notAProgram.MatchString(word)
		if misreadAsSyntax || !plainWord.MatchString(word) {
			word = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
		quoted[i] = word
	}
	return strings.Join(quoted, " ")
}
