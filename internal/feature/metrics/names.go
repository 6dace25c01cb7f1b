package metrics

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
)

// maxLabels bounds what each series of a job carries.
const maxLabels = 10

var (
	validPrefix = regexp.MustCompile(`^[a-zA-Z][a-zA-Z0-9_]{0,62}$`)
	notInName   = regexp.MustCompile(`[^a-zA-Z0-9]`)
)

// ParsePrefix returns the start of every metric's name, ending in an underscore.
func ParsePrefix(text string) (string, error) {
	if !validPrefix.MatchString(text) {
		return "", errors.New("must be a letter followed by up to 62 letters, digits and underscores")
	}
	return strings.TrimRight(text, "_") + "_", nil
}

// ParseLabels reads a list of label keys that are set apart by commas.
func ParseLabels(text string) (keys []string, err error) {
	keyByName := map[string]string{}
	for key := range strings.SplitSeq(text, ",") {
		key = strings.TrimSpace(key)
		name := labelName(key)
		other, clash := keyByName[name]
		if key == "" || key == other {
			continue
		}
		switch {
		case len(validation.IsQualifiedName(key)) > 0:
			return nil, fmt.Errorf("%.80q is not the key of a label; give a list such as team,app.kubernetes.io/name", key)
		case clash:
			return nil, fmt.Errorf("%s and %s would both become %s", other, key, name)
		case len(keys) == maxLabels:
			return nil, fmt.Errorf("must name at most %d labels", maxLabels)
		}
		keyByName[name] = key
		keys = append(keys, key)
	}
	return keys, nil
}

// labelName spells a key as kube-state-metrics does.
func labelName(key string) string { return "label_" + notInName.ReplaceAllString(key, "_") }
