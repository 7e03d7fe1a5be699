package worker

import (
	"context"
	"errors"
	"maps"
	"sync"
	"time"

	"github.com/sqsward/sqsward/internal/store/board"
	"github.com/sqsward/sqsward/internal/store/evidence"
)

const (
	// firstOrdersPatience is how long a worker that starts waits to learn of a pause.
	firstOrdersPatience = 3 * time.Second
	// failuresInterval is how often a worker adds to the day's count of failures.
	failuresInterval = 5 * time.Second
)

// operators is a worker's dealings with those who run its queue: it reads their
// orders, reports on the messages that they have sent back, and counts failures
// for their review. One goroutine makes the calls, so the engine never waits.
type operators struct {
	board    *board.Board
	reporter *evidence.Reporter
	leave    chan struct{} // closed to ask for a last report
	left     bool

	mu       sync.Mutex
	failures map[string]board.Failures // by day; yet to be stored
}

// followOrders returns once it knows whether the queue is paused, or has waited long enough.
func (e *engine) followOrders(ctx context.Context) {
	b := e.visits.board
	if b == nil {
		return
	}
	o := &operators{board: b, reporter: evidence.NewReporter(b, e.visits.line.ID), leave: make(chan struct{}), failures: map[string]board.Failures{}}
	e.operators = o
	first, cancel := context.WithTimeout(ctx, firstOrdersPatience)
	defer cancel()
	orders, err := b.Orders(first)
	e.now = time.Now()
	if err == nil {
		o.reporter.Follow(orders.Watches)
		e.obey(orders.Pause)
	}
	go func() {
		o.run(e.calls, func(pause *board.Pause) { e.post(reportFunc(func() { e.obey(pause) })) })
		e.post(reportFunc(func() { o.left = true }))
	}()
}

// run passes over a store that fails: the last orders stand, and visitBoard logs it.
func (o *operators) run(ctx context.Context, obey func(*board.Pause)) {
	readAt, countedAt := time.Now(), time.Now()
	tick := time.NewTicker(evidence.ReportInterval)
	defer tick.Stop()
	for last := false; !last; {
		select {
		case <-tick.C:
		case <-o.leave:
			last = true
		case <-ctx.Done():
			return
		}
		calls, cancel := context.WithTimeout(ctx, storeTimeout)
		if !last && time.Since(readAt) > board.OrdersInterval-evidence.ReportInterval/2 {
			readAt = time.Now()
			if orders, err := o.board.Orders(calls); err == nil {
				o.reporter.Follow(orders.Watches)
				obey(orders.Pause)
			}
		}
		_ = o.reporter.Report(calls, last)
		if last || time.Since(countedAt) >= failuresInterval {
			countedAt = time.Now()
			o.storeFailures(calls)
		}
		cancel()
	}
}

func (o *operators) countFailures(day, cause string, n int) {
	o.mu.Lock()
	defer o.mu.Unlock()
	count := o.failures[day]
	count.Add(cause, n)
	o.failures[day] = count
}

func (o *operators) storeFailures(ctx context.Context) {
	o.mu.Lock()
	days := maps.Clone(o.failures)
	clear(o.failures)
	o.mu.Unlock()
	for day, count := range days {
		// A write that timed out may have been made, and must not be made twice.
		if err := o.board.AddFailures(ctx, day, count); err != nil && !errors.Is(err, context.DeadlineExceeded) {
			for cause, n := range count.Causes {
				o.countFailures(day, cause, n)
			}
		}
	}
}

// tellOperators notes the latest of a message, if a redrive or a replay is watching.
func (e *engine) tellOperators(d *delivery, result evidence.Result, cause string) {
	if o := e.operators; o != nil && o.reporter.Watching() {
		news := evidence.Report{ID: d.ID, Receive: d.ReceiveCount, Result: result, Cause: cause, Running: d.place == running}
		o.reporter.Note(news, func() evidence.Mark { return evidence.MarkContent(d.Body, d.Attributes) })
	}
}

func (e *engine) tellOperatorsOfFailure(d *delivery, a *attempt) {
	switch {
	case e.operators == nil:
	case a.phase != PhaseRetrying:
		e.operators.countFailures(board.Day(e.now), a.Cause, 1)
		e.tellOperators(d, evidence.Failed, a.Cause)
	case a.Refused && a.held:
		e.tellOperators(d, evidence.Refused, a.Cause)
	default:
		e.tellOperators(d, evidence.Retrying, a.Cause)
	}
}

func (e *engine) tellOperatorsOfIntake() {
	if e.operators != nil {
		e.operators.reporter.SetBlocked(e.paused() || e.breaker.Tripped() || e.aside.on)
	}
}

// leaveOperators asks for the last report, and gives the test of its having been made.
func (e *engine) leaveOperators() (done func() bool) {
	o := e.operators
	if o == nil {
		return func() bool { return true }
	}
	close(o.leave)
	return func() bool { return o.left }
}
