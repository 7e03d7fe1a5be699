package cli

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sqsward/sqsward/internal/daemon/workconfig"
	"github.com/sqsward/sqsward/worker"
)

// flushTimeout is short, because the workers may use 25 of the 30 seconds that ECS allows.
const flushTimeout = 3 * time.Second

// workExtensions start the things that live as long as the workers. Each is
// called once every queue's config is complete and before its worker is made.
// Its context ends as the drain begins, and an error stops the command.
var workExtensions = []func(context.Context, *workRun) error{
	raiseHeapFloor, protectTask, drainOnSpotNotice, startNotifier, serveTelemetry, startCloudWatchMetrics, startTracing,
}

// workRun is one run of sqsward work.
type workRun struct {
	app    *app
	queues []*workQueue
	store  worker.Store // nil if there is none

	stop       context.CancelFunc
	companions []func(context.Context)
	flushes    []func(context.Context) error
}

// workQueue is one queue of a run. An extension's start may change config.
type workQueue struct {
	*target
	builder *workconfig.Builder
	config  worker.Config

	wrappers []func(worker.Handler) worker.Handler
	worker   *worker.Worker
}

// wrapHandler puts wrap around the handler, whichever extension supplies that.
func (q *workQueue) wrapHandler(wrap func(worker.Handler) worker.Handler) {
	q.wrappers = append(q.wrappers, wrap)
}

// onEvent adds a listener, which must not block.
func (q *workQueue) onEvent(listen func(worker.Event)) {
	earlier := q.config.OnEvent
	q.config.OnEvent = listen
	if earlier != nil {
		q.config.OnEvent = func(e worker.Event) { earlier(e); listen(e) }
	}
}

// alongside runs a goroutine from just before the first poll. Its context lasts
// through the drain, until every worker has returned, and then it is waited for.
func (r *workRun) alongside(companion func(ctx context.Context)) {
	r.companions = append(r.companions, companion)
}

// atExit adds a last step, which is taken even if the start fails. Steps run in
// reverse order and share flushTimeout. An error is only a warning.
func (r *workRun) atExit(flush func(ctx context.Context) error) { r.flushes = append(r.flushes, flush) }

// statuses follows the order of queues. Call it from alongside or later: the
// workers do not exist yet during start.
func (r *workRun) statuses() []worker.Status {
	statuses := make([]worker.Status, len(r.queues))
	for i, q := range r.queues {
		statuses[i] = q.worker.Status()
	}
	return statuses
}

// drain stops the workers as SIGTERM does.
func (r *workRun) drain(reason string) {
	r.app.log.Info("asked to stop", "reason", reason)
	r.stop()
}

func (r *workRun) newWorkers() (err error) {
	for _, q := range r.queues {
		if q.config.Handler == nil {
			return r.about(q.name(), usageError(errNoHandler))
		}
		for _, wrap := range q.wrappers {
			q.config.Handler = wrap(q.config.Handler)
		}
		if q.worker, err = worker.New(q.sqs, q.config); err != nil {
			return r.about(q.name(), usageError(err))
		}
	}
	return nil
}

// run returns when every worker has. The first to fail drains the others.
func (r *workRun) run(ctx context.Context) error {
	lifetime, end := context.WithCancel(context.WithoutCancel(ctx))
	var companions sync.WaitGroup
	defer companions.Wait()
	defer end()
	for _, companion := range r.companions {
		companions.Go(func() { companion(lifetime) })
	}

	workers, ctx := errgroup.WithContext(ctx)
	for _, q := range r.queues {
		workers.Go(func() error {
			err := q.worker.Run(ctx)
			if errors.Is(err, worker.ErrNoRedrivePolicy) {
				return usageErrorf("queue %s has no redrive policy, so a failing message would be lost when it expires: "+
					"run sqsward setup %s, or pass --allow-no-dlq", q.name(), q.selector())
			}
			return r.about(q.name(), err)
		})
	}
	return workers.Wait()
}

func (r *workRun) finish(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), flushTimeout)
	defer cancel()
	for _, flush := range slices.Backward(r.flushes) {
		if err := flush(ctx); err != nil {
			r.app.warnf("%v", err)
		}
	}
}
