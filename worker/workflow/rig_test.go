package workflow_test

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"github.com/sqsward/sqsward/internal/emulator"
	"github.com/sqsward/sqsward/internal/emulator/emulatortest"
	"github.com/sqsward/sqsward/internal/failure"
	"github.com/sqsward/sqsward/internal/store/checkpoint"
	"github.com/sqsward/sqsward/internal/test/storetest"
	"github.com/sqsward/sqsward/worker"
	"github.com/sqsward/sqsward/worker/store/memory"
	"github.com/sqsward/sqsward/worker/workflow"
)

const (
	maxReceives = 4
	body        = `{"note":"for Ada Lovelace"}`
)

var (
	errDeclined     = worker.WithCause(worker.Permanent(errors.New("the card was declined")), "declined")
	errBusy         = errors.New("busy")
	errUnauthorized = &failure.Note{Err: errors.New("answered 401"), Class: "permanent", Cause: "http-401", Deployment: true}

	checkpointKey = checkpoint.Key(emulator.Account+"/jobs", "key")
)

type state struct {
	Note  string `json:"note"`
	Trail string `json:"trail"` // the names of the steps that succeeded
}

// rig runs the steps a, b and c on virtual time. Their undos are -a, -b and -c.
type rig struct {
	*emulatortest.Queue
	t      *testing.T
	env    *emulatortest.Env
	store  *faultyStore
	steps  []workflow.Step[state]
	config worker.Config

	mu      sync.Mutex
	scripts map[string][]func(context.Context) error
	calls   []call
	events  []worker.Event
	log     bytes.Buffer
}

type call struct {
	name string
	workflow.Call
	state state
}

func withRig(t *testing.T, test func(*testing.T, *rig)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		env := emulatortest.Start(t, emulator.Options{Latency: 20 * time.Millisecond})
		r := &rig{
			Queue: env.Queue("jobs", emulatortest.QueueOptions{MaxReceives: maxReceives}),
			t:     t, env: env, store: &faultyStore{Store: memory.New()}, scripts: map[string][]func(context.Context) error{},
		}
		r.steps = []workflow.Step[state]{r.step("a"), r.step("b"), r.step("c")}
		r.config = worker.Config{
			QueueURL: r.URL, Store: storetest.ForWorker(t, r.store), Logger: slog.New(slog.NewTextHandler(r, nil)), OnEvent: r.hear,
			Idempotency: worker.Idempotency{Key: func(*worker.Message) (string, error) { return "key", nil }},
			Retry:       worker.Backoff{Patience: worker.NoPatience},
		}
		test(t, r)
	})
}

func (r *rig) step(name string) workflow.Step[state] {
	return workflow.Step[state]{
		Name: name,
		Do: func(ctx context.Context, c *workflow.Call, s *state) error {
			given := *s
			s.Trail += name
			return r.perform(ctx, call{name, *c, given})
		},
		Undo: func(ctx context.Context, c *workflow.Call, s state) error {
			return r.perform(ctx, call{"-" + name, *c, s})
		},
	}
}

func (r *rig) perform(ctx context.Context, c call) error {
	r.mu.Lock()
	r.calls = append(r.calls, c)
	script := r.scripts[c.name]
	r.scripts[c.name] = script[min(1, len(script)):]
	r.mu.Unlock()
	if len(script) == 0 {
		return nil
	}
	return script[0](ctx)
}

// on scripts one further call of name. Calls beyond its script succeed.
func (r *rig) on(name string, do func(context.Context) error) {
	r.scripts[name] = append(r.scripts[name], do)
}

func (r *rig) fail(name string, errs ...error) {
	for _, err := range errs {
		r.on(name, func(context.Context) error { return err })
	}
}

func hang(ctx context.Context) error {
	<-ctx.Done()
	return ctx.Err()
}

func (r *rig) Write(line []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.log.Write(line)
}

func (r *rig) hear(event worker.Event) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.events = append(r.events, event)
}

// runFor runs a worker for that long, and stops it.
func (r *rig) runFor(d time.Duration) {
	r.t.Helper()
	config := r.config
	if config.Handler == nil {
		var err error
		if config.Handler, err = workflow.New(workflow.Config[state]{Steps: r.steps}); err != nil {
			r.t.Fatal(err)
		}
	}
	w, err := worker.New(r.env.SQS, config)
	if err != nil {
		r.t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(r.t.Context(), d)
	defer cancel()
	if err := w.Run(ctx); err != nil {
		r.t.Fatal(err)
	}
}

// settle runs a worker for longer than any test's retries take.
func (r *rig) settle() {
	r.t.Helper()
	if r.runFor(3 * time.Minute); r.Len() != 0 {
		r.t.Fatalf("the queue is not empty:\n%s", &r.log)
	}
}

func (r *rig) deliver(body string) {
	r.t.Helper()
	r.Send(body)
	r.settle()
}

func (r *rig) redrive() {
	r.t.Helper()
	if _, err := r.env.SQS.StartMessageMoveTask(r.t.Context(), &sqs.StartMessageMoveTaskInput{SourceArn: &r.DLQ.ARN}); err != nil {
		r.t.Fatal(err)
	}
	r.settle()
}

// wantCalls checks the calls since it was last called, and returns them.
func (r *rig) wantCalls(want string) []call {
	r.t.Helper()
	calls := r.calls
	r.calls = nil
	var names []string
	for _, c := range calls {
		names = append(names, c.name)
	}
	if got := strings.Join(names, " "); got != want {
		r.t.Fatalf("calls: %s\nwant:  %s\n%s", got, want, &r.log)
	}
	return calls
}

func (r *rig) checkpoint() checkpoint.Checkpoint {
	r.t.Helper()
	c, err := checkpoint.Decode(r.item(checkpointKey).Value)
	if err != nil {
		r.t.Fatal(err)
	}
	return c
}

func (r *rig) item(key string) worker.Item {
	items, _ := r.store.Load(context.Background(), key) // the memory store fails only with its context
	return items[key]
}

// wantEnd checks the status of the workflow and of each step, and the number of dead letters.
func (r *rig) wantEnd(statuses string, dead int) {
	r.t.Helper()
	c := r.checkpoint()
	got := string(c.Status) + ":"
	for _, step := range c.Steps {
		got += " " + string(step.Status)
	}
	if got != statuses || r.DLQ.Len() != dead {
		r.t.Errorf("%q with %d dead letters, want %q with %d\n%s", got, r.DLQ.Len(), statuses, dead, &r.log)
	}
}

// deadLetter is the failure record of the first one.
func (r *rig) deadLetter() failure.Record {
	r.t.Helper()
	if r.DLQ.Len() == 0 {
		r.t.Fatalf("no dead letter:\n%s", &r.log)
	}
	record, err := failure.Decode(r.item(failure.Key(r.DLQ.Messages()[0].ID)).Value)
	if err != nil {
		r.t.Fatal(err)
	}
	return record
}

func (r *rig) wantDeadLetter(step, cause, text string) {
	r.t.Helper()
	if last := r.deadLetter().Last(); last.Step != step || last.Cause != cause || !strings.Contains(last.Error, text) {
		r.t.Errorf("dead letter: %+v\nwant step %q, cause %q and %q", last, step, cause, text)
	}
}

// alerts lists the steps that a person was asked to undo.
func (r *rig) alerts() string {
	var alerts []string
	for _, event := range r.events {
		if event.Kind == worker.EventUndoFailed {
			alerts = append(alerts, event.Step+": "+event.Error)
		}
	}
	return strings.Join(alerts, "; ")
}

// faultyStore lets a test fail the writing of checkpoints.
type faultyStore struct {
	worker.Store
	fault func(checkpoint.Checkpoint) (applied bool, err error)
}

func (s *faultyStore) Swap(ctx context.Context, key, old string, next worker.Item) (bool, error) {
	if c, err := checkpoint.Decode(next.Value); err == nil && s.fault != nil {
		if applied, err := s.fault(c); err != nil {
			if applied {
				_, _ = s.Store.Swap(ctx, key, old, next)
			}
			return false, err
		}
	}
	return s.Store.Swap(ctx, key, old, next)
}

func want[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s = %v, want %v", what, got, want)
	}
}
