package console

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"html/template"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/sqsward/sqsward/internal/dlq"
	"github.com/sqsward/sqsward/internal/ops"
	"github.com/sqsward/sqsward/internal/problem"
	"github.com/sqsward/sqsward/internal/text/termtext"
	"github.com/sqsward/sqsward/redrive"
)

func hasHint(err error, hint problem.Hint) bool {
	known, ok := errors.AsType[*problem.Error](err)
	return ok && known.Hint == hint
}

func (c *Console) explain(err error) string {
	if errors.Is(err, context.Canceled) {
		return "It was cancelled."
	}
	return sentence(c.reword(err).Error())
}

func (c *Console) reword(err error) error {
	return c.options.Explain(problem.Reword(err, func(e *problem.Error) string {
		if e.Hint.Page != "" {
			return e.Error() + strings.TrimSuffix(e.Hint.Page, ".")
		}
		return c.options.Explain(e).Error()
	}))
}

// hooks have no Confirm: a use case is called only once its preview has been confirmed.
func (c *Console) hooks(warn func(string)) ops.Hooks {
	return ops.Hooks{Selector: c.options.Selector, Warn: func(format string, args ...any) {
		for i, arg := range args {
			if err, ok := arg.(error); ok {
				args[i] = c.reword(err)
			}
		}
		warn(sentence(fmt.Sprintf(format, args...)))
	}}
}

// sentence ends a text with a full stop. It keeps the case of a first word that
// may be the name of a queue, and adds nothing to a command.
func sentence(text string) string {
	first, _, _ := strings.Cut(text, " ")
	if !strings.ContainsAny(first, "-_.:") {
		text = capital(text)
	}
	if text == "" || strings.HasSuffix(text, ".") || strings.Contains(text, " --") {
		return text
	}
	return text + "."
}

func capital(text string) string {
	first, size := utf8.DecodeRuneInString(text)
	if size == 0 {
		return text
	}
	return string(unicode.ToUpper(first)) + text[size:]
}

// roughly gives a length of time in its largest unit.
func roughly(d time.Duration) string {
	switch d = max(d, 0); {
	case d < time.Minute:
		return fmt.Sprintf("%d s", d/time.Second)
	case d < 2*time.Hour:
		return fmt.Sprintf("%d min", d/time.Minute)
	case d < 48*time.Hour:
		return fmt.Sprintf("%d h", d/time.Hour)
	}
	return fmt.Sprintf("%d days", d/(24*time.Hour))
}

func relative(t time.Time) string {
	switch since := time.Since(t); {
	case since.Abs() < 2*time.Second:
		return "just now"
	case since < 0:
		return "in " + roughly(-since)
	default:
		return roughly(since) + " ago"
	}
}

func (c *Console) functions() template.FuncMap {
	return template.FuncMap{
		"link": c.link, "outside": c.door.outside, "oneLine": termtext.Line, "payload": c.ops.Payload,
		"clock":   func(t time.Time) string { return t.UTC().Format("15:04:05 UTC") },
		"capital": capital, "sentence": sentence, "relative": relative, "explain": c.explain,
		"count": termtext.Count[int], "plural": termtext.Plural[int], "bytes": termtext.Bytes[int], "duration": termtext.Duration,
		// These two show the characters that would hide or reorder what is around them.
		"line":      func(limit int, text string) string { return termtext.Line(termtext.Truncate(text, limit)) },
		"lines":     termtext.Block,
		"seconds":   func(n int) string { return termtext.Duration(time.Duration(n) * time.Second) },
		"utc":       func(t time.Time) string { return t.UTC().Format("2006-01-02 15:04:05 UTC") },
		"iso":       func(t time.Time) string { return t.UTC().Format(time.RFC3339) },
		"soon":      func(t time.Time) bool { return !t.IsZero() && time.Until(t) < 24*time.Hour },
		"causesOf":  func(s *ops.Snapshot) []dlq.Group { return s.Groups(dlq.ByCause) },
		"sourcesOf": func(s *ops.Snapshot) []dlq.Group { return s.Groups(dlq.BySource) },
		"canUndo":   c.ops.CanUndo, "errorKey": dlq.ErrorKey, "whyPartial": ops.WhyPartial, "diff": diffOf, "tokens": tokensOf,
		"tone": toneOf, "groupsOf": groupsOf, "describeWait": ops.DescribeWait, "describeLimit": ops.DescribeLimit,
	}
}

// groupTable is the verdict on each group of a replay, a redrive or a heal.
type groupTable struct {
	Queue  *queueView // nil if the console does not show it
	Groups []redrive.Group
}

func groupsOf(q *queueView, groups []redrive.Group) groupTable {
	return groupTable{q, slices.DeleteFunc(slices.Clone(groups), func(g redrive.Group) bool { return g.Letters == 0 })}
}

func toneOf(word any) string {
	switch state, isState := word.(ops.State); {
	case !isState:
		return cmp.Or(tones[fmt.Sprint(word)], "plain")
	case state == ops.Healthy:
		return "good"
	case state.Urgent():
		return "bad"
	}
	return "warn"
}

// tones colour the words for alarms, breakers, severities and outcomes.
var tones = func() map[string]string {
	byWord := map[string]string{}
	for tone, words := range map[string]string{
		"bad":  "ALARM,error,open,bounced,failed,failed again,stopped,stuck,permanent,in the DLQ",
		"warn": "paused,warning,half-open,inconclusive,partial,interrupted,abandoned,retrying,waiting,refused,undone,undoing",
		"good": "OK,ok,closed,healthy,done,succeeded",
		"busy": "running,unfinished,started,pending",
	} {
		for word := range strings.SplitSeq(words, ",") {
			byWord[word] = tone
		}
	}
	return byWord
}()
