package dlq

import (
	"cmp"
	"context"
	"errors"
	"time"

	letters "github.com/sqsward/sqsward/internal/dlq"
	"github.com/sqsward/sqsward/internal/ops"
	"github.com/sqsward/sqsward/worker"
)

// Letter is a dead letter. Its Queue is the one that it failed in, if that is
// known, and its ReceiveCount includes each reading of the dead-letter queue.
// Its IdempotencyKey is taken as the configuration says, so it is empty where
// the workers' key is a Go function. Its MaxReceives is zero.
type Letter struct {
	worker.Message
	// Cause is the short name of its last failure, or "no record".
	Cause string
	// ExpiresAt is the earliest time at which SQS may delete it.
	ExpiresAt time.Time
	// Failures is its failure record, oldest first: the first and the last 19.
	Failures []Failure
}

// Failure is one failed attempt at a message. Its text is redacted.
type Failure struct {
	Time         time.Time
	ReceiveCount int
	Class        worker.Class
	Cause        string
	Step         string // of a workflow
	Error        string
	Detail       string // the start of an answer, the end of stderr, or a stack
	Host         string
	TraceID      string
	LogRef       string // also on the worker's log line
}

func (q *Queue) letterOf(ctx context.Context, l letters.Letter) Letter {
	letter := Letter{Message: *l.ForHandler(), Cause: l.Cause, ExpiresAt: l.ExpiresAt}
	letter.IdempotencyKey = q.keyOf(ctx, l)
	if l.Record == nil {
		return letter
	}
	for _, a := range l.Record.Attempts {
		letter.Failures = append(letter.Failures, Failure{
			Time: a.Time, ReceiveCount: a.ReceiveCount, Class: worker.Class(a.Class), Cause: a.Cause, Step: a.Step,
			Error: a.Error, Detail: a.Detail, Host: a.Host, TraceID: a.TraceID, LogRef: a.LogRef,
		})
	}
	return letter
}

// Selection picks dead letters. One must meet every condition that is set, so
// the zero value picks them all. An empty list that is not nil is refused, as it
// is more likely the result of a search that found nothing.
type Selection struct {
	Causes   []string // any of these
	IDs      []string // any of these
	Contains []string // all of these texts, in the message or its record
	Since    time.Time
	Where    string // a jq condition on the body, such as .tenant == "acme"
	Limit    int
	// Payload makes Where and an edit work inside a body's SNS or EventBridge envelope.
	Payload bool
	// AllowChained permits a dead-letter queue that has one of its own, to
	// which reading may move its messages.
	AllowChained bool
}

func (s Selection) picksAll() bool {
	return len(s.Causes)+len(s.IDs)+len(s.Contains) == 0 && s.Since.IsZero() && s.Where == "" && s.Limit == 0
}

func (s Selection) reading() (ops.Reading, error) {
	for _, list := range [][]string{s.Causes, s.IDs, s.Contains} {
		if list != nil && len(list) == 0 {
			return ops.Reading{}, errors.New("dlq: the selection has an empty list; make it nil to set no such condition")
		}
	}
	if s.Limit < 0 {
		return ops.Reading{}, errors.New("dlq: the selection's Limit is negative; make it zero for no limit")
	}
	return ops.Reading{AllowChained: s.AllowChained, Selection: ops.Selection{
		Causes: s.Causes, IDs: s.IDs, Contains: s.Contains, Since: s.Since, Where: s.Where, Payload: s.Payload, Limit: s.Limit,
	}}, nil
}

// List calls visit for each selected letter, until visit returns an error. The
// messages are hidden meanwhile, so visit should be quick, and must not call q.
func (q *Queue) List(ctx context.Context, selection Selection, visit func(Letter) error) error {
	reading, err := selection.reading()
	if err != nil {
		return err
	}
	views, err := q.ops.List(ctx, reading, q.hooks, func(l ops.Listed) error { return visit(q.letterOf(ctx, l.Letter)) })
	for _, view := range views {
		err = errors.Join(err, partial(view))
	}
	return explain(err)
}

// Group is the letters that have something in common.
type Group struct {
	Name                string
	Count               int
	FirstSeen, LastSeen time.Time
	ExpiresAt           time.Time // of the first to go
	// ExampleID is the latest letter with the group's commonest error.
	ExampleID, ExampleError string
}

// Summary counts the selected letters in groups, the largest first. By is
// "cause" (or empty), "error", "step", "source" or a jq expression such as .tenant.
func (q *Queue) Summary(ctx context.Context, selection Selection, by string) (groups []Group, _ error) {
	reading, err := selection.reading()
	if err != nil {
		return nil, err
	}
	var unseen error
	err = q.ops.Summarise(ctx, ops.SummaryRequest{Reading: reading, By: cmp.Or(by, "cause")}, q.hooks, func(summary ops.Summary) {
		unseen = partial(summary.View)
		for _, g := range summary.Groups {
			groups = append(groups, Group{
				Name: g.Name, Count: g.Count, FirstSeen: g.FirstSeen, LastSeen: g.LastSeen, ExpiresAt: g.ExpiresAt,
				ExampleID: g.Example.ID, ExampleError: g.Example.Error,
			})
		}
	})
	return groups, explain(errors.Join(err, unseen))
}

func partial(view letters.View) error {
	if !view.Partial {
		return nil
	}
	return incompletef("%s: %s", view.DLQ, ops.WhyPartial(view))
}
