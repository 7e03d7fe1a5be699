// Package ecs keeps ECS from stopping a task while its handlers are at work.
package ecs

import (
	"context"
	"fmt"
	"log/slog"
	"math"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/sqsward/sqsward/worker"
)

const (
	// linger bridges the gaps between messages, so that there is no call for each.
	linger = 5 * time.Second
	// term is short, so that protection which cannot be dropped soon ends by itself.
	term       = 10 * time.Minute
	renewEvery = 2 * time.Minute
	// rest is how long a task must go unprotected for ECS to have had its chance.
	rest = 2 * time.Minute

	firstRetry   = 2 * time.Second
	longestRetry = time.Minute
)

// Protector holds scale-in protection while any handler that it wraps is running.
// Handlers never wait for it, so trouble with the agent cannot fail a message.
type Protector struct {
	agent agent
	limit time.Duration
	log   *slog.Logger

	running atomic.Int64
	worked  atomic.Bool // a handler has ended since the last look
	started chan struct{}

	busyAt    time.Time
	since     time.Time // the start of protection that has had no full rest
	until     time.Time // protection has surely ended by then
	renewAt   time.Time
	retryAt   time.Time
	retryWait time.Duration // zero unless the last call failed
}

// NewProtector returns a protector that rests after limit, so that a task which
// is never idle cannot stall a deployment.
func NewProtector(transport http.RoundTripper, agentURI string, limit time.Duration, log *slog.Logger) *Protector {
	return &Protector{agent: agent{transport, agentURI}, limit: limit, log: log, started: make(chan struct{}, 1)}
}

// Wrap makes the task count as busy while next runs.
func (p *Protector) Wrap(next worker.Handler) worker.Handler {
	return func(ctx context.Context, m *worker.Message) error {
		if p.running.Add(1) == 1 {
			select {
			case p.started <- struct{}{}:
			default:
			}
		}
		defer func() {
			p.worked.Store(true)
			p.running.Add(-1)
		}()
		return next(ctx, m)
	}
}

// Run keeps the protection in step with the handlers until ctx ends. Call Release after it.
func (p *Protector) Run(ctx context.Context) {
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-p.started:
		case <-ticker.C:
		}
		p.adjust(ctx, time.Now())
	}
}

func (p *Protector) adjust(ctx context.Context, now time.Time) {
	busy, protected := p.running.Load() > 0, now.Before(p.until)
	if p.worked.Swap(false) || busy {
		p.busyAt = now
	}
	if now.Sub(p.until) >= rest {
		p.since = now
	}
	left := p.limit - now.Sub(p.since)
	wanted := left > 0 && now.Sub(p.busyAt) < linger

	switch {
	case now.Before(p.retryAt):
	case wanted && !now.Before(p.renewAt):
		p.note(ctx, p.protect(ctx, min(term, left)))
	case !wanted && protected:
		err := p.Release(ctx)
		if p.note(ctx, err); err == nil && busy {
			p.log.Info("task protection is off for a while, so that a deployment can replace this task", "after", p.limit, "for", rest)
		}
	}
}

func (p *Protector) protect(ctx context.Context, d time.Duration) error {
	minutes := int(math.Ceil(d.Minutes()))
	err := p.agent.protectFor(ctx, minutes)
	p.until = time.Now().Add(time.Duration(minutes) * time.Minute) // a call that failed may yet have had its effect
	if err == nil {
		p.renewAt = time.Now().Add(renewEvery)
	}
	return err
}

// Release drops the protection, if the task may have any.
func (p *Protector) Release(ctx context.Context) error {
	if !time.Now().Before(p.until) {
		return nil
	}
	p.renewAt = time.Time{}
	if err := p.agent.protectFor(ctx, 0); err != nil {
		return fmt.Errorf("task protection was not dropped, and will expire by itself: %w", err)
	}
	p.until = time.Now()
	return nil
}

// note spaces out the calls to an agent that fails, and logs only the change.
func (p *Protector) note(ctx context.Context, err error) {
	if err == nil {
		if p.retryWait > 0 {
			p.log.Info("task protection works again")
		}
		p.retryWait = 0
		return
	}
	if p.retryWait == 0 && ctx.Err() == nil {
		p.log.Warn("task protection is not working; messages are handled all the same", "error", err)
	}
	p.retryWait = min(max(2*p.retryWait, firstRetry), longestRetry)
	p.retryAt = time.Now().Add(p.retryWait)
}
