package forward

import (
	"cmp"
	"errors"
	"regexp"
	"slices"

	"github.com/sqsward/sqsward/internal/failure"
	"github.com/sqsward/sqsward/internal/failure/provider"
	"github.com/sqsward/sqsward/worker"
)

// Rules override the class and the cause of failures. The first match wins.
type Rules []Rule

// Rule matches a failure that meets every condition it states.
type Rule struct {
	Statuses  []Range
	ExitCodes []Range
	// Pattern is sought in the error and in the kept part of the answer or of stderr.
	Pattern *regexp.Regexp

	Class worker.Class // empty keeps the class
	Cause string       // empty keeps the cause
	// Throttled makes the failure a refusal, which is transient and spends no receive.
	Throttled bool
}

// Range is the numbers from Low to High, both included.
type Range struct{ Low, High int }

// Apply returns err as the first matching rule would have it.
func (rules Rules) Apply(err error) error {
	if err == nil || len(rules) == 0 {
		return err
	}
	note := failure.Notes(err)
	for _, rule := range rules {
		if rule.matches(note) {
			if rule.Throttled {
				rule.Class = worker.ClassTransient
			}
			return &failure.Note{
				Blocked:     note.Blocked, // which counts only while it is a refusal
				Err:         err,
				Class:       string(rule.Class),
				Cause:       rule.Cause,
				Unreachable: note.Unreachable && rule.Class == worker.ClassTransient,
				Refused:     rule.Throttled || (note.Refused && rule.Class == worker.ClassTransient),
			}
		}
	}
	return err
}

func (r Rule) matches(note failure.Note) bool {
	sdk, _ := provider.InError(note.Err)
	if len(r.Statuses) > 0 {
		if status, _ := failure.StatusIn(note.Err); !inAny(r.Statuses, cmp.Or(status, sdk.Status)) {
			return false
		}
	}
	if len(r.ExitCodes) > 0 {
		if exit, ok := errors.AsType[*exitError](note.Err); !ok || !inAny(r.ExitCodes, exit.code) {
			return false
		}
	}
	// The text of OpenAI's error has neither its code nor its message.
	texts := append([]string{note.Detail, sdk.Message}, sdk.Codes...)
	return r.Pattern == nil || r.Pattern.MatchString(note.Error()) ||
		slices.ContainsFunc(texts, func(text string) bool { return text != "" && r.Pattern.MatchString(text) })
}

func inAny(ranges []Range, n int) bool {
	return slices.ContainsFunc(ranges, func(r Range) bool { return r.Low <= n && n <= r.High })
}
