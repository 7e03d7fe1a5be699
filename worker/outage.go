package worker

import (
	"context"
	"slices"
	"time"

	smithytime "github.com/aws/smithy-go/time"

	"github.com/sqsward/sqsward/internal/failure"
	"github.com/sqsward/sqsward/worker/internal/breaker"
)

const (
	checkTimeout  = 5 * time.Second
	checkInterval = 500 * time.Millisecond // before the first poll
	// heldBeyondSlots is how many messages an outage may keep besides one for
	// each slot. The rest are parked in the queue, which costs them a receive.
	heldBeyondSlots = 100
	// heldVisibility saves heartbeats on queues with a short visibility timeout.
	heldVisibility = 30 * time.Second
)

// outage is the time from the breaker's opening to its closing.
type outage struct {
	began    time.Time
	opened   Event
	reason   string // for Status; empty until the outage is announced
	checking bool
	tried    bool

	olderCalls int // handlers that were stuck, or older than the outage, when this round began
}

// blameOutage tells the breaker of a failure, and reports whether the message
// is to be given the benefit of the doubt.
func (e *engine) blameOutage(j *job, a *attempt) bool {
	d := j.delivery
	if e.Breaker.Disabled {
		return false
	}
	if a.class() == ClassPermanent && !a.Deployment {
		e.breaker.Inconclusive(j.ticket)
		return false
	}
	h := e.memory.recall(d.ID)
	if h.firstFailure == 0 {
		h.firstFailure = j.ticket
		e.memory.note(d.ID, h)
	}
	if e.breaker.Failed(breaker.Failure{MessageID: d.ID, Call: j.ticket, FirstCall: h.firstFailure, Unreachable: a.Unreachable}, e.now) {
		e.outage = outage{began: e.now, opened: a.event(d, EventBreakerOpened)}
	}
	return e.breaker.Tripped()
}

// hold keeps a message that failed during an outage.
func (e *engine) hold(d *delivery, a *attempt) {
	if d.lease.Lost() {
		e.retry(d, a, 0)
		return
	}
	if d.failure == nil && d.since.Before(e.outage.began) {
		d.since = e.outage.began // the time that a long job ran is no part of its hold
	}
	a.held = true
	d.failure, d.notBefore = a, e.now.Add(a.RetryAfter)
	e.reportFailure(d, a, nil)
	d.lease.Stretch(heldVisibility)
	e.hand.move(d, held)
	if !e.holdsTooMuch() {
		return
	}
	// Park whichever can best afford the receive.
	spare := slices.MinFunc(e.hand.held, func(a, b *delivery) int { return a.ReceiveCount - b.ReceiveCount })
	if !spare.onLastReceive() {
		e.book.Park(spare.lease, e.now.Add(e.Breaker.MaxHold), spare.notBefore, e.now)
		e.letGo(spare)
	}
}

// holdsTooMuch always allows one message, as there may be no other to try.
func (e *engine) holdsTooMuch() bool {
	return len(e.hand.held) > e.Concurrency+heldBeyondSlots || (len(e.hand.held) > 1 && e.hand.bytes > e.MaxBytes)
}

// cannotMakeRoom reports whether a further trial that failed could be neither
// held nor parked without a message's being dead-lettered.
func (e *engine) cannotMakeRoom() bool {
	return e.holdsTooMuch() && !slices.ContainsFunc(e.hand.held, func(d *delivery) bool { return !d.onLastReceive() })
}

// expireHolds gives back what an outage has kept for too long.
func (e *engine) expireHolds() {
	if !e.breaker.Tripped() {
		return
	}
	for _, d := range slices.Concat(e.hand.held, e.hand.waiting) {
		if e.now.Sub(d.since) >= e.Breaker.MaxHold {
			e.release(d, errHoldExpired)
		} else {
			d.lease.Stretch(heldVisibility)
		}
	}
}

// release gives back a message that is not running, with no backoff of our own.
func (e *engine) release(d *delivery, why error) {
	var delay time.Duration
	if d.place == held && !d.onLastReceive() {
		delay = max(0, d.notBefore.Sub(e.now))
	}
	e.explainUnrun(d, why)
	e.giveBack(d, delay)
}

// startDueTrials starts a round of trials when the cool-down is over.
func (e *engine) startDueTrials() {
	e.announceOutage()
	if e.outage.checking || e.stop.begun {
		return
	}
	if e.breaker.RoundDue(e.now) {
		if e.Breaker.Health != nil || e.Breaker.Reachable != nil {
			e.outage.checking = true
			began := e.outage.began
			e.inBackground(func() error { return e.check(e.calls) }, func(err error) {
				if e.breaker.Tripped() && e.outage.began.Equal(began) {
					e.checked(err)
				}
			})
			return
		}
		e.startTrials()
	}
	e.wakeAt(e.breaker.Next(e.now))
}

// announceOutage waits, for one cool-down at most, for the handlers that are
// running: failures come back sooner than successes, and one of those may yet
// show this to be a false alarm.
func (e *engine) announceOutage() {
	if !e.breaker.Tripped() || e.outage.reason != "" || (e.hand.running > 0 && !e.breaker.RoundDue(e.now)) {
		return
	}
	opened := e.outage.opened
	e.outage.reason = "the circuit breaker is open: " + opened.Cause
	e.log.Warn("breaker open: receiving stops until a trial succeeds", "cause", opened.Cause, "error", opened.Error)
	e.emit(opened)
}

func (e *engine) checked(err error) {
	e.outage.checking = false
	switch {
	case err != nil:
		e.log.Debug("the downstream is still out", "error", e.safeText(err))
		e.breaker.Postpone(e.now)
	case e.Breaker.Health != nil:
		e.breaker.Healthy(e.now)
		e.endOutage()
	default:
		e.startTrials()
	}
}

func (e *engine) startTrials() {
	e.breaker.StartRound(e.now)
	e.outage.olderCalls = 0
	for _, d := range e.hand.all {
		if d.place == running && (d.stuck || !d.started.After(e.outage.began)) {
			e.outage.olderCalls++
		}
	}
	if !e.outage.tried {
		e.outage.tried = true
		e.log.Info("breaker half-open: trying a few messages now and then")
	}
}

// endOutage resumes work once the breaker has closed.
func (e *engine) endOutage() {
	if lasted := e.now.Sub(e.outage.began); e.outage.reason != "" {
		e.log.Info("breaker closed: receiving again", "outage", lasted.Round(time.Millisecond), "held", len(e.hand.held))
		e.emit(Event{Kind: EventBreakerClosed, Duration: lasted})
	}
	e.outage = outage{}
	e.book.Recall(e.now)
	for _, d := range slices.Clone(e.hand.held) {
		if delay := d.notBefore.Sub(e.now); delay > heldVisibility && !d.onLastReceive() {
			e.giveBack(d, delay) // a long Retry-After is better spent in the queue
		} else {
			e.delay(d, delay, func() { e.hand.move(d, waiting) })
		}
	}
}

// check runs the user's checks of the downstream.
func (e *engine) check(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	for _, check := range []func(context.Context) error{e.Breaker.Reachable, e.Breaker.Health} {
		if check == nil {
			continue
		}
		if err := protect(func() error { return check(ctx) }); err != nil {
			return err
		}
	}
	return nil
}

// awaitDownstream holds the first poll back until the checks pass.
func (e *engine) awaitDownstream(ctx context.Context) {
	for tries := 0; ; tries++ {
		err := e.check(ctx)
		if err == nil && tries > 0 {
			e.log.Info("the handler's endpoint is ready")
		}
		if err == nil || ctx.Err() != nil {
			return
		}
		if tries == 0 {
			e.log.Warn("waiting for the handler's endpoint before taking any message", "error", e.safeText(err))
		}
		e.publish(Status{Queue: e.address.Name, Breaker: BreakerClosed, WhyNotReady: "waiting for the handler's endpoint: " + e.safeText(err)}, time.Now())
		if smithytime.SleepWithContext(ctx, checkInterval) != nil {
			return
		}
	}
}

func (e *engine) safeText(err error) string {
	return failure.Cap(e.runner.redactor.Clean(err.Error(), nil), failure.MaxError)
}
