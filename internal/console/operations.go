package console

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/sqsward/sqsward/internal/dlq"
	"github.com/sqsward/sqsward/internal/ops"
	"github.com/sqsward/sqsward/internal/problem"
	"github.com/sqsward/sqsward/redrive"
)

const (
	warningsKept = 20
	// doubleClick is how soon the same form has to come again to count as sent once.
	doubleClick = time.Second
)

// operation is a use case that runs apart from any request, so that it outlives its tab.
type operation struct {
	ID, Kind, Title string
	Command         command
	queue           *queueView
	// exclusive operations hide or count the messages of a dead-letter queue, so it has one at a time.
	exclusive bool
	// key is the same for requests that ask for the same thing. By default it is the whole form.
	key     string
	started time.Time
	// stop, if set, is called when somebody cancels it, before its context ends.
	stop   func(context.Context, *ops.Ops, ops.Hooks)
	cancel context.CancelFunc
	over   chan struct{}

	mu  sync.Mutex
	now operationState
}

// operationState is an operation at one moment.
type operationState struct {
	Stage           dlq.Stage
	Done, Total     int
	Warnings        []string
	MoreWarnings    int
	Cancelled, Over bool
	Outcome         outcome
	Err             error

	Redrive redrive.Event
	moves   []sample // moved, succeeded and failed again
}

// outcome is the result of an operation, in the words of its page.
type outcome struct {
	Headline, Detail, Tone string
	Figures                []figure
	Causes                 []figure // of the messages that failed again
	Groups                 []redrive.Group
	Problems               []dlq.Problem
	Archive                string
	HistoryID              string
	// next, if set, is the page to show in place of the operation's own.
	next string
	// snapshot, if set, is shown in its place, on the page that each tab came from.
	snapshot string
}

type figure struct {
	Name  string
	Count int
}

func (op *operation) running() bool { return !op.State().Over }

// State is the operation now.
func (op *operation) State() operationState {
	op.mu.Lock()
	defer op.mu.Unlock()
	return op.now
}

func (op *operation) update(change func(*operationState)) {
	op.mu.Lock()
	defer op.mu.Unlock()
	change(&op.now)
}

// Path is the operation's page.
func (op *operation) Path() string { return "operations/" + op.ID }

// CutShort reports whether it ended because it was cancelled.
func (s operationState) CutShort() bool { return errors.Is(s.Err, context.Canceled) }

// Chained reports whether the operation was refused only because its queue has a dead-letter queue of its own.
func (s operationState) Chained() bool { return hasHint(s.Err, problem.AllowChained) }

func (op *operation) holds(q *queueView) bool {
	return op.exclusive && q.DLQ != nil && op.queue.DLQ.ARN == q.DLQ.ARN && op.running()
}

type work func(context.Context, ops.Hooks) (outcome, error)

// start runs an operation and shows it, or else the one that the same request has started already.
func (r *request) start(op *operation, q *queueView, do work) error {
	op.key = cmp.Or(op.key, r.URL.Path+r.PostForm.Encode()+r.console.userOf(r.Request))
	op, err := r.console.launch(op, q, do)
	if err != nil {
		return err
	}
	return r.follow(op)
}

// follow gives a quick operation the time to end, which saves a page of progress.
func (r *request) follow(op *operation) error {
	select {
	case <-op.over:
	case <-time.After(400 * time.Millisecond):
	}
	if op.Kind == "read" {
		return r.redirect(r.console.link(op.Path(), "next", r.FormValue("next")))
	}
	return r.redirect(r.console.link(op.Path()))
}

// twinOf gives nil unless op repeats an operation that is running, or that has only just been asked for.
func (c *Console) twinOf(op *operation) *operation {
	latest := c.operations.latest(func(other *operation) bool { return other.queue.Key == op.queue.Key })
	return c.operations.latest(func(other *operation) bool {
		repeated := other == latest && time.Since(other.started) < doubleClick
		return other.ID == op.ID || (other.key == op.key && (repeated || other.running()))
	})
}

func (c *Console) launch(op *operation, q *queueView, do work) (*operation, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.ctx.Err() != nil {
		return nil, &refusal{http.StatusServiceUnavailable, "The console is stopping."}
	}
	op.ID, op.queue, op.started, op.over = cmp.Or(op.ID, newID()), q, time.Now(), make(chan struct{})
	if twin := c.twinOf(op); twin != nil {
		return twin, nil
	}
	if other := c.operations.latest(func(other *operation) bool { return other.holds(q) }); other != nil && op.exclusive {
		return nil, &refusal{http.StatusConflict, "Another action is running on " + q.DLQName + ": " + other.Title + ". Wait for it to end, or cancel it, and then try again."}
	}
	ctx, cancel := context.WithCancel(c.ctx)
	op.cancel = cancel
	hooks := c.hooks(op.warn)
	hooks.Progress = func(stage dlq.Stage, done, total int) {
		op.update(func(s *operationState) { s.Stage, s.Done, s.Total = stage, done, total })
	}
	c.operations.add(op.ID, 1, op)
	c.running.Go(func() {
		defer close(op.over)
		defer cancel()
		result, err := do(ctx, hooks)
		if result.next == "" {
			c.watch.refresh(c.ctx)
		}
		op.update(func(s *operationState) { s.Outcome, s.Err, s.Over = result, err, true })
	})
	return op, nil
}

func (op *operation) warn(warning string) {
	op.update(func(s *operationState) {
		if len(s.Warnings) == warningsKept {
			s.MoreWarnings++
		} else if !slices.Contains(s.Warnings, warning) {
			s.Warnings = append(s.Warnings, warning)
		}
	})
}

// onOperation gives next the operation in the address.
func (c *Console) onOperation(next func(*request, *operation) error) handler {
	return func(r *request) error {
		if op := c.operations.get(r.PathValue("id")); op != nil {
			return next(r, op)
		}
		return notFound("This console no longer has that result. If the action changed a queue, it is in the history.")
	}
}

func (c *Console) showOperation(r *request, op *operation) error {
	switch result := op.State().Outcome; {
	case result.next != "":
		return r.redirect(result.next)
	case result.snapshot != "":
		next := r.next()
		if !strings.HasPrefix(next.Path, c.link("queues/")) {
			next.Path = c.link(op.queue.Path() + "/dead-letters")
		}
		return r.redirect(inSnapshot(next, result.snapshot))
	}
	r.showQueue(op.queue, op.Kind)
	return r.render("operation", op.Title, op)
}

// showQueue heads a page with a queue's present counts, or else its last.
func (r *request) showQueue(q *queueView, kind string) {
	tab := "dead-letters"
	switch kind {
	case "pause", "resume":
		tab = "queue"
	case "cancel":
		tab = "jobs"
	case "redrive", "heal", "stop":
		tab = "redrive"
	}
	if _, err := r.queueByKey(q.Key, tab); err != nil {
		r.page.Queue, r.page.Tab = q, tab
	}
}

func (c *Console) cancelOperation(r *request, op *operation) error {
	first := false
	op.update(func(s *operationState) {
		first = !s.Cancelled && !s.Over
		s.Cancelled = s.Cancelled || first
	})
	if first {
		c.spawn(func() {
			defer op.cancel()
			if op.stop != nil {
				op.stop(c.ctx, r.ops, c.hooks(op.warn))
			}
		})
	}
	return r.follow(op)
}
