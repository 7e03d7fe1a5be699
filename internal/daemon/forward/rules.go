package forward

import (
	"cmp"
	"errors"
	"regexp"
	"slices"

	"github.com/sqsward/sqsward/config"
	"github.com/sqsward/sqsward/internal/failure"
	"github.com/sqsward/sqsward/internal/failure/provider"
	"github.com/sqsward/sqsward/worker"
)

// Rules override the class and the cause of failures. The first match wins.
type Rules []rule

type rule struct {
	config.Rule
	pattern *regexp.Regexp // empty matches every failure
}

// NewRules takes rules that config has checked.
func NewRules(settings ...config.Rule) (rules Rules) {
	for _, s := range settings {
		if s.Throttled {
			s.Class = string(worker.ClassTransient)
		}
		rules = append(rules, rule{s, regexp.MustCompile(s.Pattern)})
	}
	return rules
}

// Apply returns err as the first matching rule would have it.
func (rules Rules) Apply(err error) error {
	if err == nil || len(rules) == 0 {
		return err
	}
	note := failure.Notes(err)
	for _, rule := range rules {
		if rule.matches(note) {
			transient := rule.Class == string(worker.ClassTransient)
			return &failure.Note{
				Blocked:     note.Blocked, // which counts only while it is a refusal
				Err:         err,
				Class:       rule.Class,
				Cause:       rule.Cause,
				Unreachable: note.Unreachable && transient,
				Refused:     rule.Throttled || (note.Refused && transient),
			}
		}
	}
	return err
}

func (r rule) matches(note failure.Note) bool {
	sdk, _ := provider.InError(note.Err)
	if len(r.Status) > 0 {
		if status, _ := failure.StatusIn(note.Err); !inAny(r.Status, cmp.Or(status, sdk.Status)) {
			return false
		}
	}
	if len(r.ExitCode) > 0 {
		if exit, ok := errors.AsType[*exitError](note.Err); !ok || !inAny(r.ExitCode, exit.code) {
			return false
		}
	}
	// The text of OpenAI's error has neither its code nor its message.
	texts := append([]string{note.Detail, sdk.Message}, sdk.Codes...)
	return r.pattern.MatchString(note.Error()) ||
		slices.ContainsFunc(texts, func(text string) bool { return text != "" && r.pattern.MatchString(text) })
}

func inAny(ranges []config.Range, n int) bool {
	return slices.ContainsFunc(ranges, func(r config.Range) bool { return r.Low <= n && n <= r.High })
}
