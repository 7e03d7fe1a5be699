package worker

import (
	"context"
	"log/slog"
	"time"

	"golang.org/x/time/rate"

	"github.com/sqsward/sqsward/internal/aws/queueinfo"
	"github.com/sqsward/sqsward/internal/gate"
	"github.com/sqsward/sqsward/worker/internal/breaker"
	"github.com/sqsward/sqsward/worker/internal/intake"
	"github.com/sqsward/sqsward/worker/internal/lanes"
	"github.com/sqsward/sqsward/worker/internal/lease"
)

// choreInterval paces the work that needs no exact timing.
const choreInterval = time.Second

// engine is one run of a worker. All its state belongs to the goroutine in
// turn, which never waits on the network: polls, handlers and every other call
// run elsewhere and report back through the inbox.
type engine struct {
	Config
	address queueinfo.Address
	log     *slog.Logger
	publish func(Status, time.Time)

	queue    *queue
	runner   *runner
	book     lease.Book
	lanes    *lanes.Set[*delivery]
	breaker  *breaker.Breaker // the whole worker's, from lanes
	gauge    *intake.Gauge
	limiter  *rate.Limiter // nil without a rate limit
	member   *member       // nil without a pool
	endpoint *endpoint
	gate     *gate.Gate

	policy    policy
	hand      hand
	memory    memory
	polls     polls
	outage    outage
	aside     aside
	visits    boardVisits
	pause     pausing
	operators *operators // nil without a store
	writes    int        // failure records on their way to the store
	stop      stopping
	deletes   failureStreak

	unwritten      []func() // tries again each failure record that the store did not take
	nextWriteRetry time.Time

	parkedIn     map[string]bool // the partitions that have messages parked
	runningAlone bool
	succeededAt  time.Time
	failingSince time.Time // the first failure since then that an outage could explain
	lastFailure  *attempt  // the last such failure
	longestJob   time.Duration
	limitLog     limitLog

	sqsLog, leaseLog, deleteLog, storeLog, userLog troubleLog

	slots   int // how many handlers may run, as of this turn
	spawned int // goroutines that take from jobs

	// calls bounds every call to SQS and the store. It outlives Run's context,
	// because a stop has deletes to send.
	calls    context.Context
	endCalls context.CancelFunc
	jobs     chan *job
	crew     crew
	inbox    chan report

	now       time.Time
	timer     *time.Timer
	wake      time.Time // the earliest time that this turn has asked to be woken
	nextChore time.Time
}

// report is news from another goroutine, to be applied by the engine's own.
type report interface{ apply(*engine) }

type reportFunc func()

func (f reportFunc) apply(*engine) { f() }

func newEngine(ctx context.Context, w *Worker) *engine {
	e := &engine{
		Config:   w.config,
		address:  w.address,
		log:      w.config.Logger.With("queue", w.address.Name),
		publish:  w.publish,
		queue:    newQueue(w.client, w.config, w.address.Name),
		parkedIn: map[string]bool{},
		endpoint: w.config.Share.Pool.endpoint(w.config.Breaker.Endpoint),
		gate:     gate.From(ctx),
		gauge:    intake.New(maxBatch),
		jobs:     make(chan *job, w.config.Concurrency),
		inbox:    make(chan report, w.config.Concurrency+maxBatch),
		timer:    time.NewTimer(choreInterval),
	}
	e.lanes = lanes.New[*delivery](lanes.Settings{
		Concurrency: e.Concurrency, Threshold: e.Breaker.Threshold, MaxHold: e.Breaker.MaxHold,
		NoBreaker: e.Breaker.Disabled, NoLimit: e.Throttle.Disabled,
	})
	e.breaker, e.hand = e.lanes.Breaker, newHand(e.address.FIFO(), e.lanes)
	e.calls, e.endCalls = context.WithCancel(context.WithoutCancel(ctx))
	e.polls.ctx, e.polls.abort = context.WithCancel(e.calls)
	e.crew = newCrew(e.calls.Done())
	e.runner = newRunner(ctx, e.calls, e.Config, e.address, e.log)
	e.runner.emit = func(event Event) { e.post(reportFunc(func() { e.emit(event) })) }
	e.visits = newBoardVisits(e)
	if e.address.FIFO() {
		e.book.FIFO = true
		if !e.FIFOBatch {
			e.gauge = intake.New(1)
		}
	}
	if e.RateLimit > 0 {
		// The burst only makes up for timers that fire late.
		e.limiter = rate.NewLimiter(rate.Limit(e.RateLimit), 1+int(e.RateLimit/100))
	}
	return e
}

func (e *engine) run(ctx context.Context) error {
	defer e.endCalls()
	defer e.polls.abort()
	defer close(e.jobs)
	defer e.timer.Stop()

	if err := e.start(ctx); err != nil || ctx.Err() != nil {
		return err
	}
	e.followOrders(ctx)
	if e.Share.Pool != nil {
		e.member = e.Share.Pool.join(e.Share)
		defer e.member.leave()
	}
	e.stop.asked = ctx.Done()
	e.turnUntil(func() bool { return e.stop.begun })
	return e.shutDown()
}

// turnUntil runs the engine until done says so.
func (e *engine) turnUntil(done func() bool) {
	for e.turn(); !done(); e.turn() {
		e.await()
	}
}

// turn starts all that the present state allows.
func (e *engine) turn() {
	e.now = time.Now()
	if !e.now.Before(e.nextChore) {
		e.nextChore = e.now.Add(choreInterval)
		if !e.paused() { // these may give messages back, which spends a receive
			e.expireHolds()
			e.recallParked()
			e.handOver()
		}
		e.watchHandlers()
		e.logLimit()
		e.refreshPolicy()
		e.advancePause()
		e.tellOperatorsOfIntake()
		e.visitBoard()
		e.retryWrites()
	}
	e.wake = e.nextChore
	e.noticeStop()
	e.resumeDelayed()
	e.sendLeaseCalls() // first, so that nothing starts on a lease that has run out
	e.startDueTrials()
	e.wakeAt(e.lanes.Advance(e.now))
	e.slots = e.allowedSlots()
	e.dispatch()
	e.poll()
	e.tellPool()
	e.wakeAt(e.book.Next())
	e.wakeAt(e.stop.deadline)
	e.publish(e.status(), e.now)
}

// await sleeps until there is news or something falls due.
func (e *engine) await() {
	var poolChanged <-chan struct{}
	if e.member != nil {
		poolChanged = e.member.wake
	}
	if len(e.inbox) == 0 {
		e.timer.Reset(time.Until(e.wake))
		select {
		case r := <-e.inbox:
			e.now = time.Now()
			r.apply(e)
		case <-e.timer.C:
		case <-e.stop.asked:
		case <-poolChanged:
		}
	}
	// Taking all the news at once makes for fuller batches.
	e.now = time.Now()
	for range len(e.inbox) {
		(<-e.inbox).apply(e)
	}
}

// wakeAt asks for a turn at t, unless t is zero.
func (e *engine) wakeAt(t time.Time) {
	if !t.IsZero() && t.Before(e.wake) {
		e.wake = t
	}
}

// post hands a report to the engine, from any goroutine.
func (e *engine) post(r report) {
	select {
	case e.inbox <- r:
	case <-e.calls.Done():
	}
}

// inBackground runs call on a goroutine of its own, and then on the engine's.
func (e *engine) inBackground(call func() error, then func(error)) {
	go func() {
		err := call()
		e.post(reportFunc(func() { then(err) }))
	}()
}

func (e *engine) emit(event Event) {
	if e.OnEvent == nil {
		return
	}
	event.Time, event.Queue = e.now, e.address.Name
	if err := protect(func() error { e.OnEvent(event); return nil }); err != nil {
		e.logTrouble(&e.userLog, "OnEvent panicked; work goes on", err, "event", event.Kind)
	}
}
