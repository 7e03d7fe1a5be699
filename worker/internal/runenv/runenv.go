// Package runenv carries, in a handler's context, the parts of a worker that a
// workflow must share with it. They are not configured twice, so cannot differ.
package runenv

import (
	"context"
	"log/slog"
	"time"

	"github.com/sqsward/sqsward/internal/failure"
)

// Env is what a worker passes to its handler.
type Env struct {
	Queue     string // account/name, which sets its keys apart in a shared store
	Store     any    // a worker.Store, which cannot be named here
	Retention time.Duration
	Log       *slog.Logger
	// Describe classes and redacts an error as the worker would.
	Describe func(err error, body []byte) failure.Note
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
