package console

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/sqsward/sqsward/internal/dlq"
	"github.com/sqsward/sqsward/internal/ops"
	"github.com/sqsward/sqsward/internal/problem"
	"github.com/sqsward/sqsward/redrive"
)

const warningsKept = 20

// job is a use case that runs apart from any request, so that it outlives its tab.
type job struct {
	ID, Kind, Title string
	Command         command
	queue           *queueView
	// exclusive jobs hide or count the messages of a dead-letter queue, so it has one at a time.
	exclusive bool
	cancel    context.CancelFunc
	over      chan struct{}

	mu  sync.Mutex
	now jobState
}

// jobState is a job at one moment.
type jobState struct {
	Stage           dlq.Stage
	Done, Total     int
	Warnings        []string
	MoreWarnings    int
	Cancelled, Over bool
	Outcome         outcome
	Err             error

	Redrive redrive.Event
	moves   []sample // moved, succeeded and came back
}

// outcome is the result of a job, in the words of its page.
type outcome struct {
	Headline, Detail, Tone string
	Figures                []figure
	Causes                 []figure // of the messages that failed again
	Problems               []dlq.Problem
	Archive                string
	HistoryID              string
	// next, if set, is the page to show in place of the job's own.
	next string
}

type figure struct {
	Name  string
	Count int
}

func (j *job) pinned() bool { return !j.state().Over }

func (j *job) state() jobState {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.now
}

func (j *job) update(change func(*jobState)) {
	j.mu.Lock()
	defer j.mu.Unlock()
	change(&j.now)
}

// Path is the job's page.
func (j *job) Path() string { return "jobs/" + j.ID }

// State is for the job's page.
func (j *job) State() jobState { return j.state() }

// Chained reports whether the job was refused only because its queue has a dead-letter queue of its own.
func (s jobState) Chained() bool {
	refused, ok := errors.AsType[*problem.Error](s.Err)
	return ok && refused.Hint == problem.AllowChained
}

func (j *job) holds(q *queueView) bool {
	return j.exclusive && q.DLQ != nil && j.queue.DLQ.ARN == q.DLQ.ARN && !j.state().Over
}

type work func(context.Context, ops.Hooks) (outcome, error)

// start runs a job and shows it.
func (r *request) start(j *job, q *queueView, do work) error {
	if err := r.console.launch(j, q, do); err != nil {
		return err
	}
	return r.follow(j)
}

// follow gives a quick job the time to end, which saves a page of progress.
func (r *request) follow(j *job) error {
	select {
	case <-j.over:
	case <-time.After(400 * time.Millisecond):
	}
	return r.redirect(r.console.link(j.Path()))
}

func (c *Console) launch(j *job, q *queueView, do work) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.ctx.Err() != nil {
		return &refusal{http.StatusServiceUnavailable, "The console is stopping."}
	}
	if other := c.jobs.latest(func(other *job) bool { return other.holds(q) }); other != nil && j.exclusive {
		return &refusal{http.StatusConflict, "Another action is running on " + q.DLQName + ": " + other.Title + ". Wait for it to end, or cancel it, and then try again."}
	}
	ctx, cancel := context.WithCancel(c.ctx)
	j.ID, j.queue, j.cancel, j.over = newID(), q, cancel, make(chan struct{})
	hooks := c.hooks(j.warn)
	hooks.Progress = func(stage dlq.Stage, done, total int) {
		j.update(func(s *jobState) { s.Stage, s.Done, s.Total = stage, done, total })
	}
	c.jobs.add(j.ID, 1, j)
	c.running.Go(func() {
		defer close(j.over)
		defer cancel()
		result, err := do(ctx, hooks)
		if result.next == "" {
			c.watch.refresh(c.ctx)
		}
		j.update(func(s *jobState) { s.Outcome, s.Err, s.Over = result, err, true })
	})
	return nil
}

func (j *job) warn(warning string) {
	j.update(func(s *jobState) {
		if len(s.Warnings) == warningsKept {
			s.MoreWarnings++
		} else if !slices.Contains(s.Warnings, warning) {
			s.Warnings = append(s.Warnings, warning)
		}
	})
}

func (r *request) findJob() (*job, error) {
	j := r.console.jobs.get(r.PathValue("id"))
	if j == nil {
		return nil, notFound("This console no longer has that result. If the action changed a queue, it is in the history.")
	}
	return j, nil
}

func (c *Console) showJob(r *request) error {
	j, err := r.findJob()
	if err != nil {
		return err
	}
	if next := j.state().Outcome.next; next != "" {
		return r.redirect(next)
	}
	r.showQueue(j.queue, j.Kind)
	return r.render("job", j.Title, j)
}

// showQueue heads a page with a queue's present counts, or else its last.
func (r *request) showQueue(q *queueView, kind string) {
	tab := "dead-letters"
	switch kind {
	case "pause", "resume":
		tab = "queue"
	case "redrive", "check", "cancel":
		tab = "redrive"
	}
	if _, err := r.queueByKey(q.Key, tab); err != nil {
		r.page.Queue, r.page.Tab = q, tab
	}
}

func (c *Console) cancelJob(r *request) error {
	j, err := r.findJob()
	if err != nil {
		return err
	}
	j.update(func(s *jobState) { s.Cancelled = s.Cancelled || !s.Over })
	j.cancel()
	return r.follow(j)
}
