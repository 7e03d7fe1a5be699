// Package runenv carries, in a handler's context, the parts of a worker that a
// workflow must share with it. They are not configured twice, so cannot differ.
package runenv

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sqsward/sqsward/internal/failure"
)

// ErrCancelled is the cause of a context that an operator's cancel has ended.
var ErrCancelled = &failure.Note{Err: errors.New("the job was cancelled"), Class: "permanent", Cause: "cancelled"}

// ErrUndoing marks the failure of a cancelled workflow that is to go on being undone.
var ErrUndoing = errors.New("the cancelled workflow is not yet undone")

// Env is what a worker passes to its handler.
type Env struct {
	Queue     string // account/name, which sets its keys apart in a shared store
	Store     any    // a worker.Store, which cannot be named here
	Retention time.Duration
	Timeout   time.Duration // of a job
	Log       *slog.Logger
	// Describe classes and redacts an error as the worker would.
	Describe func(err error, body []byte) failure.Note
	// Emit announces a worker.Event.
	Emit func(event any)
	// Refusals has, for each optional step, the run of refusals since its last success.
	Refusals sync.Map
}

// Run is one call of a handler. It knows which checkpoints the call has used.
type Run struct {
	// Content gives the mark of the message as it is in the queue, inside any envelope.
	Content func() string

	mu   sync.Mutex
	used map[string]any // by whom
	step atomic.Value
}

// SetStep says which step of a workflow is running.
func (r *Run) SetStep(name string) { r.step.Store(name) }

// Step is empty until a workflow has begun one. It may be called on nil.
func (r *Run) Step() (name string) {
	if r != nil {
		name, _ = r.step.Load().(string)
	}
	return name
}

// Take gives a checkpoint to user, which must be comparable. It reports false if
// another has it.
func (r *Run) Take(key string, user any) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if holder, taken := r.used[key]; taken {
		return holder == user
	}
	if r.used == nil {
		r.used = map[string]any{}
	}
	r.used[key] = user
	return true
}

// Release frees the checkpoint of a workflow that has failed.
func (r *Run) Release(key string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.used, key)
}

type runKey struct{}

// WithRun returns the context for one call of a handler.
func WithRun(ctx context.Context, run *Run) context.Context {
	return context.WithValue(ctx, runKey{}, run)
}

// RunOf is nil outside a handler.
func RunOf(ctx context.Context) *Run {
	run, _ := ctx.Value(runKey{}).(*Run)
	return run
}

type contextKey struct{}

// With returns a context that carries env.
func With(ctx context.Context, env *Env) context.Context {
	return context.WithValue(ctx, contextKey{}, env)
}

// From is nil unless a worker with idempotency keys supplied ctx.
func From(ctx context.Context) *Env {
	env, _ := ctx.Value(contextKey{}).(*Env)
	return env
}
