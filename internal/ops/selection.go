package ops

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/sqsward/sqsward/internal/aws/queueinfo"
	"github.com/sqsward/sqsward/internal/dlq"
	"github.com/sqsward/sqsward/internal/dlq/jqedit"
	"github.com/sqsward/sqsward/internal/problem"
)

// Selection picks dead letters. One has to meet every condition that is set, so
// the zero value picks them all.
type Selection struct {
	Causes, IDs  []string
	Errors       []string  // error groups, by name or by key
	Contains     []string  // all of these texts
	Sources      []string  // names, URLs or ARNs
	Releases     []string  // of the handler, at the last failure
	Since, Until time.Time // bounds on when it last failed
	Where        string    // a jq condition on the body
	// Payload makes conditions, groupings and edits work inside a body's envelopes.
	Payload bool
	Limit   int

	words string // if set, what the history says in place of a long list of ids
}

// Compile checks a selection. The result's Match and Filter need no scan.
func (o *Ops) Compile(s Selection) (dlq.Selection, error) {
	selection := dlq.Selection{Causes: s.Causes, Errors: s.Errors, Releases: s.Releases, IDs: s.IDs, Since: s.Since, Until: s.Until, Limit: s.Limit}
	if !s.Until.IsZero() && !s.Since.Before(s.Until) {
		return selection, problem.Hintf(problem.FixField, "until must be later than the time since which messages are selected")
	}
	for _, text := range s.Contains {
		selection.Contains = append(selection.Contains, dlq.NewPhrase(text))
	}
	for _, source := range s.Sources {
		address, err := queueinfo.Parse(source)
		if err != nil {
			return selection, problem.Hintf(problem.FixField, "source: %w", err)
		}
		selection.Sources = append(selection.Sources, address.Name)
	}
	if s.Where != "" {
		condition, err := jqedit.CompileWhere(s.Where)
		if err != nil {
			return selection, problem.Hintf(problem.FixField, "%w", err)
		}
		selection.Where = onInput(o.inputOf(condition, s.Payload), condition.Match)
	}
	return selection, nil
}

// Grouping names the group that a letter counts in. It needs no scan.
type Grouping func(context.Context, dlq.Letter) (string, error)

var groupings = map[string]dlq.Grouping{"cause": dlq.ByCause, "error": dlq.ByError, "release": dlq.ByRelease, "step": dlq.ByStep, "source": dlq.BySource}

// Grouping takes cause, error, release, step, source or a jq expression.
func (o *Ops) Grouping(by string, payload bool) (Grouping, error) {
	if named := groupings[by]; named != nil {
		return func(_ context.Context, l dlq.Letter) (string, error) { return named(l), nil }, nil
	}
	program, err := jqedit.Compile(by)
	if err != nil {
		return nil, problem.Hintf(problem.FixField, "by takes cause, error, release, step, source or a jq expression such as .tenant or $attributes.tenant, not %q", by)
	}
	return onInput(o.inputOf(program, payload), program.Group), nil
}

func onInput[T any](input func(dlq.Letter) (dlq.Letter, error), run func(context.Context, dlq.Letter) (T, error)) func(context.Context, dlq.Letter) (T, error) {
	return func(ctx context.Context, l dlq.Letter) (result T, err error) {
		if l, err = input(l); err != nil {
			return result, err
		}
		return run(ctx, l)
	}
}

// describe is a selection in words, and empty for all.
func (s Selection) describe() string {
	if s.words != "" {
		return s.words
	}
	var parts []string
	add := func(name string, values ...string) {
		if text := strings.Join(values, ", "); text != "" {
			parts = append(parts, name+" "+text)
		}
	}
	add("cause", s.Causes...)
	add("error", s.Errors...)
	add("release", s.Releases...)
	add("contains", s.Contains...)
	add("source", s.Sources...)
	add("where", s.Where)
	if !s.Since.IsZero() {
		add("since", s.Since.UTC().Format(time.RFC3339))
	}
	if !s.Until.IsZero() {
		add("until", s.Until.UTC().Format(time.RFC3339))
	}
	if s.Limit > 0 {
		add("limit", fmt.Sprint(s.Limit))
	}
	if s.Payload {
		add("inside", "envelopes")
	}
	add("id", s.IDs...)
	return strings.Join(parts, "; ")
}
