package config

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// Classify overrides how failures are classed.
type Classify struct {
	Default string `key:"default" default:"unknown" enum:"unknown,transient,defect,permanent" help:"Class of a failure that no rule or built-in class matches. Every class but permanent is retried."`
	Rules   []Rule `key:"rules" help:"Rules that override the built-in classes. The first that matches wins."`
}

// Rule matches a failure that meets every condition it states.
type Rule struct {
	Status    []Range `key:"status" help:"HTTP statuses, such as 409, 500-503 or 4xx."`
	ExitCode  []Range `key:"exit_code" help:"Exit codes, such as 2 or 64-78."`
	Pattern   string  `key:"pattern" help:"Regular expression to match against the error, the start of the response body and the end of stderr."`
	Class     string  `key:"class" enum:"transient,permanent,defect,unknown,drop" help:"Class to give the failure; drop deletes the message."`
	Cause     string  `key:"cause" help:"Short name by which these dead letters are grouped."`
	Throttled bool    `key:"throttled" help:"Treat the failure as a refusal, like 429: it is transient and uses no receive."`
}

func (r *Rule) validate(check checker) {
	check.failIf(len(r.Status)+len(r.ExitCode) == 0 && r.Pattern == "", "", "has no condition: give it status, exit_code or pattern")
	check.failIf(len(r.Status) > 0 && len(r.ExitCode) > 0, "", "can never match, as no failure has both a status and an exit_code: make it two rules")
	check.failIf(r.Class == "" && r.Cause == "" && !r.Throttled, "class", "is missing: give the rule a class, a cause or both")
	check.failIf(r.Throttled && r.Class != "" && r.Class != "transient", "class", "is %s, but a throttled failure is transient: leave class out", r.Class)
	for _, status := range r.Status {
		check.failIf(status.Low < 300 || status.High > 999, "status", "%s is not within 300-999: every 2xx is a success", status)
	}
	for _, code := range r.ExitCode {
		check.failIf(code.Low == 0, "exit_code", "cannot include 0, which is a success")
	}
	if r.Pattern != "" {
		check.pattern("pattern", r.Pattern)
	}
}

// Range is the numbers from Low to High, written as 404, 500-503 or 4xx.
type Range struct{ Low, High int }

var rangePattern = regexp.MustCompile(`^(?:(\d{1,9})(?:\s*(?:\p{Pd}|\.\.)\s*(\d{1,9}))?|(\dxx|\d\dx))$`)

// UnmarshalText reads a range.
func (r *Range) UnmarshalText(text []byte) error {
	match := rangePattern.FindStringSubmatch(strings.ToLower(strings.TrimSpace(string(text))))
	if match == nil {
		return errors.New("write a number or a range, such as 404, 500-503 or 4xx")
	}
	low, high := match[1], match[2]
	if wildcard := match[3]; wildcard != "" {
		low, high = strings.ReplaceAll(wildcard, "x", "0"), strings.ReplaceAll(wildcard, "x", "9")
	} else if high == "" {
		high = low
	}
	r.Low, _ = strconv.Atoi(low) // the pattern admits only what fits
	r.High, _ = strconv.Atoi(high)
	if r.Low > r.High {
		return errors.New("put the lower number first")
	}
	return nil
}

// MarshalText writes a range as UnmarshalText reads it.
func (r Range) MarshalText() ([]byte, error) { return []byte(r.String()), nil }

func (r Range) String() string {
	if r.Low == r.High {
		return strconv.Itoa(r.Low)
	}
	return fmt.Sprintf("%d-%d", r.Low, r.High)
}
