// Package ecs keeps ECS from stopping a task while its handlers are at work,
// and tells its scaling policy how many tasks are of use.
package ecs

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"net/http"
	"time"

	"github.com/sqsward/sqsward/worker"
)

const (
	// linger bridges the gaps between messages, so that there is no call for each.
	linger = 5 * time.Second
	// term is asked for beyond the longest job. It is short, so that protection which
	// cannot be dropped ends by itself.
	term       = 10 * time.Minute
	renewEvery = 2 * time.Minute
	// rest is how long a task must go unprotected for ECS to have had its chance.
	rest = 2 * time.Minute

	firstRetry   = 2 * time.Second
	longestRetry = time.Minute
)

// Why a task takes no new job.
const (
	whileBlocked   = "ECS is refusing task protection for now, so the worker starts no new job that a stop could interrupt"
	whileFinishing = "the task has been protected for ecs.max_protection, so it is finishing its jobs and starting no new ones, to let a deployment replace it"
)

// Protector holds scale-in protection while any handler that it wraps is running.
// Handlers never wait for it, so trouble with the agent cannot fail a message.
type Protector struct {
	agent       agent
	limit       time.Duration
	closeIntake func(reason string)
	log         *slog.Logger
	jobs        jobs
	longestJob  time.Duration // of those that a stop could cut short

	busyAt    time.Time
	since     time.Time // the start of protection that has had no full rest
	granted   time.Time // the end of the protection that ECS has confirmed
	until     time.Time // protection has surely ended by then
	blocked   bool      // the last request was refused because of a deployment
	closedFor string
	renewAt   time.Time
	retryAt   time.Time
	retryWait time.Duration // zero unless the last call failed
}

// NewProtector returns a protector that rests after limit, so that a task which
// is never idle cannot stall a deployment. It calls closeIntake with a reason when
// the queues whose jobs may be long must take no more, and with "" when they may.
func NewProtector(transport http.RoundTripper, agentURI string, limit time.Duration, closeIntake func(reason string), log *slog.Logger) *Protector {
	return &Protector{agent: agent{transport, agentURI}, limit: limit, closeIntake: closeIntake, log: log, jobs: jobs{started: make(chan struct{}, 1)}}
}

// Wrap makes the task count as busy while next runs. Call it before Run.
func (p *Protector) Wrap(limits Limits, next worker.Handler) worker.Handler {
	if limits.MayBeLong() {
		p.longestJob = max(p.longestJob, limits.Timeout)
	}
	return p.jobs.count(limits, next)
}

// Run keeps the protection in step with the handlers until ctx ends. Call Release after it.
func (p *Protector) Run(ctx context.Context) {
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-p.jobs.started:
		case <-ticker.C:
		}
		p.adjust(ctx, time.Now())
	}
}

func (p *Protector) adjust(ctx context.Context, now time.Time) {
	if p.jobs.worked.Swap(false) || p.jobs.running.Load() > 0 {
		p.busyAt = now
	}
	rested := now.Sub(p.granted) >= rest
	if rested {
		p.since = now
		p.jobs.wasLong.Store(false)
	}
	left := p.limit - now.Sub(p.since)
	// A task whose jobs have all been short works on through its rest.
	finishing := left <= 0 && (now.Before(p.granted) || p.jobs.wasLong.Load())
	wanted := left > 0 && now.Sub(p.busyAt) < linger
	if finishing || p.blocked {
		// Once rested, a blocked task asks with no job, to learn when it may take one.
		wanted = p.jobs.mayBeLong.Load() > 0 || rested
	}

	switch {
	case now.Before(p.retryAt):
	case wanted && !now.Before(p.renewAt):
		p.note(ctx, p.protect(ctx, left))
	case !wanted && now.Before(p.until):
		if err := p.Release(ctx); err != nil {
			p.note(ctx, err)
		} else if left <= 0 {
			p.log.Info("task protection is off for a while, so that a deployment can replace this task", "after", p.limit, "for", rest)
		}
	}

	switch {
	case p.blocked:
		p.closeFor(whileBlocked)
	case finishing:
		p.closeFor(whileFinishing)
	default:
		p.closeFor("")
	}
}

func (p *Protector) closeFor(reason string) {
	if reason != p.closedFor {
		p.closedFor = reason
		p.closeIntake(reason)
		if reason == whileFinishing && p.jobs.wasLong.Load() {
			p.log.Info(reason)
		}
	}
}

// protect asks for the whole time of any job that starts before the next
// renewal, because ECS may refuse that renewal.
func (p *Protector) protect(ctx context.Context, left time.Duration) error {
	span := p.longestJob + term
	if p.longestJob == 0 {
		span = min(term, left)
	}
	minutes := max(1, int(math.Ceil(span.Minutes())))
	err := p.agent.protectFor(ctx, minutes)
	p.blocked = errors.Is(err, errDeploymentBlocked)
	if p.blocked {
		return err
	}
	now := time.Now()
	p.until = now.Add(time.Duration(minutes) * time.Minute) // a call that failed may yet have had its effect
	if err == nil {
		p.granted, p.renewAt, p.busyAt = p.until, now.Add(renewEvery), now
	}
	return err
}

// Release drops the protection, if the task may have any.
func (p *Protector) Release(ctx context.Context) error {
	now := time.Now()
	if !now.Before(p.until) {
		return nil
	}
	p.renewAt = time.Time{}
	if now.Before(p.granted) {
		p.granted = now // even if the call fails, so that a failing agent cannot keep intake closed
	}
	if err := p.agent.protectFor(ctx, 0); err != nil {
		return fmt.Errorf("task protection could not be turned off, and will expire by itself: %w", err)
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
		outcome := "messages are still being handled, without it"
		if p.blocked && p.longestJob > 0 {
			outcome = "running jobs continue, but the worker starts no new job that a stop could interrupt"
		}
		p.log.Warn("task protection is not working; "+outcome, "error", err)
	}
	p.retryWait = min(max(2*p.retryWait, firstRetry), longestRetry)
	p.retryAt = time.Now().Add(p.retryWait)
}
