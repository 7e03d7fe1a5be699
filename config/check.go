package config

import (
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/sqsward/sqsward/internal/aws/queueinfo"
)

// validator is a section with checks that tags cannot express. It is called
// once the section's keys are read, for every command, so it must accept a
// section that is left out.
type validator interface{ validate(checker) }

// checker takes a section's faults. A key is relative to the section, and empty for all of it.
type checker func(key, message string)

func (check checker) failIf(wrong bool, key, format string, args ...any) {
	if wrong {
		check(key, fmt.Sprintf(format, args...))
	}
}

// url does not quote the URL, which may be a secret.
func (check checker) url(key, text, example string) {
	u, err := url.Parse(text)
	valid := err == nil && u.Hostname() != "" && (u.Scheme == "http" || u.Scheme == "https")
	check.failIf(text != "" && !valid, key, "must be an http or https URL, such as %s", example)
}

func (check checker) queue(key, queue string) {
	_, err := queueinfo.Parse(queue)
	check.failIf(queue != "" && err != nil, key, "%v", err)
}

func (check checker) pattern(key, pattern string) {
	compiled, err := regexp.Compile(pattern)
	check.failIf(err != nil, key, "%v; the syntax is RE2", err)
	check.failIf(err == nil && compiled.MatchString(""), key, "%q matches even an empty text: look for a stray | or a * that should be +", pattern)
}

// headers also takes off the blanks that come with a pasted value.
func (check checker) headers(headers map[string]string) {
	for _, name := range slices.Sorted(maps.Keys(headers)) {
		headers[name] = strings.TrimSpace(headers[name])
		if !httpguts.ValidHeaderFieldName(name) { // it may have a secret value run into it
			check("headers", "has a name that no header can have: use letters, digits and -")
		} else if !httpguts.ValidHeaderFieldValue(headers[name]) {
			check("headers", "has a line break or another control character in the value of "+name)
		}
	}
}
