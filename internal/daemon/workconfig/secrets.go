package workconfig

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/sqsward/sqsward/config"
)

// Shorter values, such as "true" or "debug", are words that errors need.
const shortestSecret = 8

var publicHeaders = []string{"accept", "content-type", "host", "user-agent"}

// secretsOf gives patterns for worker.Config.Redact that hide a handler's
// headers and variables, should it repeat them when it fails.
func secretsOf(handler config.Handler) (patterns []*regexp.Regexp) {
	destinations := []config.Destination{handler.Destination}
	for _, step := range handler.Steps {
		destinations = append(destinations, step.Destination, step.Undo)
	}
	var values []string
	for _, to := range destinations {
		values = slices.AppendSeq(values, maps.Values(to.Command.Env))
		for name, value := range to.HTTP.Headers {
			if !slices.Contains(publicHeaders, strings.ToLower(name)) {
				_, credential, _ := strings.Cut(value, " ") // what follows a scheme such as Bearer
				values = append(values, value, credential)
			}
		}
	}
	// Longest first, or hiding a part of one secret would leave the rest to be seen.
	slices.SortFunc(values, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	for _, value := range values {
		value = strings.TrimSpace(value)
		pattern, err := regexp.Compile(regexp.QuoteMeta(value))
		if len(value) >= shortestSecret && err == nil { // bytes that are not text cannot survive in a record
			patterns = append(patterns, pattern)
		}
	}
	return patterns
}
