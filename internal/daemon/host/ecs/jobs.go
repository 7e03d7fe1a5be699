package ecs

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/sqsward/sqsward/worker"
)

// jobs counts the handlers at work. A job is long once it has run for longer
// than a stop would wait for it.
type jobs struct {
	running, mayBeLong, long atomic.Int64

	worked  atomic.Bool   // a handler has ended since this was last cleared
	wasLong atomic.Bool   // a job has become long since this was last cleared
	started chan struct{} // if set, it is told when the task stops being idle
}

// Limits are the times of one queue's worker.
type Limits struct{ Timeout, Drain time.Duration }

// MayBeLong reports whether a stop could cut one of the queue's jobs short.
func (l Limits) MayBeLong() bool { return l.Timeout > l.Drain }

func (j *jobs) count(limits Limits, next worker.Handler) worker.Handler {
	return func(ctx context.Context, m *worker.Message) error {
		if limits.MayBeLong() {
			defer j.watch(limits.Drain)()
		}
		if j.running.Add(1) == 1 {
			select {
			case j.started <- struct{}{}:
			default:
			}
		}
		defer func() {
			j.worked.Store(true)
			j.running.Add(-1)
		}()
		return next(ctx, m)
	}
}

func (j *jobs) watch(drain time.Duration) (ended func()) {
	j.mayBeLong.Add(1)
	timer := time.AfterFunc(drain, func() {
		j.long.Add(1)
		j.wasLong.Store(true)
	})
	return func() {
		if !timer.Stop() {
			j.long.Add(-1)
		}
		j.mayBeLong.Add(-1)
	}
}
