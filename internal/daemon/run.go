package daemon

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sqsward/sqsward/config"
	"github.com/sqsward/sqsward/internal/aws/target"
	"github.com/sqsward/sqsward/internal/problem"
	"github.com/sqsward/sqsward/worker"
)

const (
	// flushTimeout is short, because the workers may use 25 of the 30 seconds that ECS allows.
	flushTimeout = 3 * time.Second
	// stopMargin is how long after shutdown_timeout the last flush may end. The
	// workers can take four seconds of it, and with the default of 25 it ends half
	// a second before ECS kills the process.
	stopMargin = 4500 * time.Millisecond
)

// Daemon is one run of a worker process, as its extensions see it.
type Daemon struct {
	Process
	Queues []*Queue

	cfg        *config.Config
	finder     target.Finder
	stop       context.CancelFunc
	made       atomic.Bool // every queue has its worker
	companions []func(context.Context)
	flushes    []func(context.Context) error
}

// Queue is one queue of a run. An extension's start may change Config.
type Queue struct {
	*target.Queue
	Config worker.Config

	wrappers []func(worker.Handler) worker.Handler
	worker   *worker.Worker
}

// WrapHandler puts wrap around the handler, whichever extension supplies that.
func (q *Queue) WrapHandler(wrap func(worker.Handler) worker.Handler) {
	q.wrappers = append(q.wrappers, wrap)
}

// OnEvent adds a listener, which must not block.
func (q *Queue) OnEvent(listen func(worker.Event)) {
	earlier := q.Config.OnEvent
	q.Config.OnEvent = listen
	if earlier != nil {
		q.Config.OnEvent = func(e worker.Event) { earlier(e); listen(e) }
	}
}

// Alongside runs a goroutine from just before the first poll. Its context lasts
// through the drain, until every worker has returned, and then it is waited for.
func (d *Daemon) Alongside(companion func(ctx context.Context)) {
	d.companions = append(d.companions, companion)
}

// flushLast calls run, which returns by the time that the workers have, and then flush.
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
		defer context.AfterFunc(draining, func() { time.AfterFunc(grace+stopMargin, expire) })()
		run(running)
		<-running.Done()
		ctx, cancel := context.WithTimeout(inTime, flushTimeout)
		defer cancel()
		if err := flush(ctx); err != nil {
			d.Warn("%v", err)
		}
	})
}

// AtExit adds a last step, which is taken even if the start fails. Steps run in
// reverse order and share flushTimeout. An error is only a warning.
func (d *Daemon) AtExit(flush func(ctx context.Context) error) { d.flushes = append(d.flushes, flush) }

// Statuses follows the order of queues. It is empty until the workers are made.
func (d *Daemon) Statuses() []worker.Status {
	if !d.made.Load() {
		return nil
	}
	statuses := make([]worker.Status, len(d.Queues))
	for i, q := range d.Queues {
		statuses[i] = q.worker.Status()
	}
	return statuses
}

// Drain stops the workers as SIGTERM does.
func (d *Daemon) Drain(reason string) {
	d.Log.Info("asked to stop", "reason", reason)
	d.stop()
}

func (d *Daemon) newWorkers() (err error) {
	for _, q := range d.Queues {
		if q.Config.Handler == nil {
			return d.about(q.Name(), errNoHandler)
		}
		for _, wrap := range q.wrappers {
			q.Config.Handler = wrap(q.Config.Handler)
		}
		if q.worker, err = worker.New(q.SQS, q.Config); err != nil {
			return d.about(q.Name(), problem.Invalid(err))
		}
	}
	d.made.Store(true)
	return nil
}

// run returns when every worker has. The first to fail drains the others.
func (d *Daemon) run(ctx context.Context) error {
	lifetime, end := context.WithCancel(context.WithoutCancel(ctx))
	var companions sync.WaitGroup
	defer companions.Wait()
	defer end()
	for _, companion := range d.companions {
		companions.Go(func() { companion(lifetime) })
	}

	workers, ctx := errgroup.WithContext(ctx)
	for _, q := range d.Queues {
		workers.Go(func() error {
			err := q.worker.Run(ctx)
			if errors.Is(err, worker.ErrNoRedrivePolicy) {
				return q.NoPolicy(ctx)
			}
			return d.about(q.Name(), err)
		})
	}
	return workers.Wait()
}

func (d *Daemon) finish(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), flushTimeout)
	defer cancel()
	for _, flush := range slices.Backward(d.flushes) {
		if err := flush(ctx); err != nil {
			d.Warn("%v", err)
		}
	}
}
