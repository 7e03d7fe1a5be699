// Package gate lets the program around a worker close its intake for a while.
// A gate travels in the context of Run, so that it is no part of the public API.
package gate

import (
	"context"
	"sync/atomic"
)

// Gate is open until it is given a reason. It is safe for concurrent use.
type Gate struct{ reason atomic.Value }

// Close stops new polls within a second, and "" lets them go on. The messages
// that the worker has, or that an open poll brings, are still handled.
func (g *Gate) Close(reason string) { g.reason.Store(reason) }

// Reason says why the gate is closed, or is "" if it is open.
func (g *Gate) Reason() string {
	reason, _ := g.reason.Load().(string)
	return reason
}

type key struct{}

// With gives a context in which a worker obeys g.
func With(ctx context.Context, g *Gate) context.Context { return context.WithValue(ctx, key{}, g) }

// From gives the gate of ctx, or else one that stays open.
func From(ctx context.Context) *Gate {
	if g, ok := ctx.Value(key{}).(*Gate); ok {
		return g
	}
	return &Gate{}
}
