package daemon

import (
	"context"
	"time"
)

// stopMargin is how long after shutdown_timeout the last flush may end. The
// workers can take four seconds of it, and with the default of 25 it ends half
// a second before ECS kills the process.
const stopMargin = 4500 * time.Millisecond

// flushLast calls run, if set, until the workers have returned, and then flush.
// Flushes go on side by side, so one that hangs takes no time from the others.
// draining is the context of an extension's start.
func (d *Daemon) flushLast(draining context.Context, run func(context.Context), flush func(context.Context) error) {
	var grace time.Duration
	for _, q := range d.Queues {
		grace = max(grace, q.Settings.ShutdownTimeout)
	}
	d.Alongside(func(running context.Context) {
		inTime, expire := context.WithCancel(context.WithoutCancel(running))
		defer expire()
		defer context.AfterFunc(draining, func() {
			select {
			case <-time.After(grace + stopMargin):
				expire()
			case <-inTime.Done():
			}
		})()
		if run != nil {
			run(running)
		}
		<-running.Done()
		ctx, cancel := context.WithTimeout(inTime, flushTimeout)
		defer cancel()
		if err := flush(ctx); err != nil {
			d.Warn("%v", err)
		}
	})
}
