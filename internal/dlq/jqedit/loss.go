package jqedit

import (
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/sqsward/sqsward/internal/problem"
)

const replacement = "\ufffd"

var (
	errRounded = problem.Hintf(problem.UseEditCommand, `jq would write a number that it has rounded, or that is not finite; `+
		`give its digits as text, as in '.n = ("1e20" | fromjson)'`)
	errReplaced = problem.Hintf(problem.UseEditCommand, `jq would write U+FFFD, as it does for half of a \u surrogate pair and for bytes that are not UTF-8; `+
		`drop them with gsub("\ufffd"; "")`)
	errConfused = problem.Hintf(problem.UseEditCommand, `the body has strings that differ only in half of a \u surrogate pair, which jq cannot tell apart`)
)

// loss reports what jq has silently lost in turning body into result, whose text is edited.
func loss(body string, result any, edited string) error {
	switch {
	case rounded(result):
		return errRounded
	case replacements(edited) > replacements(body):
		return errReplaced
	}
	return nil
}

// rounded looks for a float too large to have all its whole digits. Numbers that
// jq did not touch are not floats, and nor are integers that it kept exact.
func rounded(value any) bool {
	switch value := value.(type) {
	case float64:
		return math.IsNaN(value) || math.Abs(value) >= 1<<53
	case []any:
		return slices.ContainsFunc(value, rounded)
	case map[string]any:
		return slices.ContainsFunc(slices.Collect(maps.Values(value)), rounded)
	}
	return false
}

func replacements(text string) int {
	return strings.Count(text, replacement) + strings.Count(strings.ToLower(text), `\ufffd`)
}
