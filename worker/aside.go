package worker

import (
	"slices"
	"time"

	"github.com/sqsward/sqsward/internal/store/board"
)

const (
	// asideAfter is how long a worker fails before it compares itself with the others.
	asideAfter = 4 * time.Second
	// asideAfterIdle is how long it takes when the other workers have had nothing to do.
	asideAfterIdle = 20 * time.Second
	// turnsAwaited is how many of the others' jobs a refused worker waits for a turn.
	turnsAwaited = 5
	// clockMargin allows for the clocks of two hosts.
	clockMargin = 2 * time.Second

	// A worker that has stepped aside tries one message at a time. It keeps that
	// one for a while, since each new one costs a receive, but not for long where
	// a whole FIFO group waits behind it.
	asidePollInterval = 30 * time.Second
	asideHold         = 3 * time.Minute
	asideHoldFIFO     = 10 * time.Second
)

// aside is the state of a worker whose own handler is down while others work.
type aside struct {
	doubtedAt time.Time // when the others were first seen to do better
	on        bool
	began     time.Time
	nextPoll  time.Time
}

// failing reports whether this worker has had only failures lately, and is
// keeping messages, or keeping away from them, because of it.
func (e *engine) failing() bool {
	if e.failingSince.IsZero() {
		return false
	}
	keeping := e.breaker.Tripped() || e.hand.kept() > 0 || (e.lastFailure.Refused && e.hand.count[waiting] > 0)
	return e.aside.on || (keeping && !e.hasCallUnderWay())
}

func (e *engine) mayStepAside() bool {
	return e.failing() && e.now.Sub(e.failingSince) >= asideAfter && !e.Throttle.Disabled && !e.Breaker.Disabled && !e.stop.begun && !e.paused()
}

// compareWith steps aside, or back in, on the word of the other live workers.
func (e *engine) compareWith(peers []board.Line) {
	if !e.mayStepAside() {
		return
	}
	working := slices.ContainsFunc(peers, func(p board.Line) bool {
		return !p.Failing && p.SucceededAt.After(e.failingSince.Add(clockMargin))
	})
	// This worker may hold all that there is, and then no other can show a success.
	untried := len(peers) > 0 && e.now.Sub(e.failingSince) >= asideAfterIdle &&
		!slices.ContainsFunc(peers, func(p board.Line) bool { return p.Failing })
	// Refusals may only mean that the others have filled the downstream, and then a turn comes as their jobs end.
	waitsItsTurn := e.lastFailure.Refused && slices.ContainsFunc(peers, func(p board.Line) bool {
		return e.now.Sub(e.failingSince) < turnsAwaited*p.JobTime
	})
	switch {
	case !working && !untried:
		e.stepBackIn("no other worker is known to be doing better")
	case waitsItsTurn:
	case e.aside.doubtedAt.IsZero():
		// An outage of the whole fleet may just have ended, so only a later failure counts.
		e.aside.doubtedAt = e.now
		e.breaker.Hasten(e.now)
		e.lanes.RetryAll(e.now)
	case !e.aside.on && e.lastFailure.at.After(e.aside.doubtedAt):
		e.aside = aside{doubtedAt: e.aside.doubtedAt, on: true, began: e.now, nextPoll: e.now.Add(asidePollInterval)}
		e.log.Warn("the handler is failing on this worker only, so it is releasing its messages to the other workers; it will try one now and then to check for recovery",
			"other_workers", len(peers), "held", e.hand.kept())
	}
}

// hasCallUnderWay reports whether a call has outlasted a quick failure, and may yet succeed.
func (e *engine) hasCallUnderWay() bool {
	for _, d := range e.hand.all {
		if d.place == running && !d.stuck && e.now.Sub(d.started) > 2*e.lastFailure.duration {
			return true
		}
	}
	return false
}

func (e *engine) stepBackIn(reason string) {
	if e.aside.on {
		e.log.Info("taking messages again", "reason", reason)
	}
	e.aside = aside{}
}

// handOver gives back what a worker that has stepped aside is keeping. One on
// its last receive stays, as no other worker would be given it.
func (e *engine) handOver() {
	if !e.aside.on || e.polls.open > 0 { // our own poll would take it back
		return
	}
	keepFor := asideHold
	if e.address.FIFO() {
		keepFor = asideHoldFIFO
	}
	if len(e.parkedIn) > 0 {
		clear(e.parkedIn)
		e.book.Recall(e.now, nil)
	}
	for _, d := range e.hand.all {
		isTrial := d.since.After(e.aside.began) && e.now.Sub(d.since) < keepFor && len(e.hand.all) == 1
		if (d.isKept() || d.place == waiting) && !d.onLastReceive() && !isTrial {
			e.giveBack(d, 0)
			e.aside.nextPoll = e.now.Add(asidePollInterval)
		}
	}
}

// asideRoom is how many messages a worker that has stepped aside may ask for.
func (e *engine) asideRoom() int {
	if len(e.hand.all) > e.hand.stuck || e.now.Before(e.aside.nextPoll) {
		return 0
	}
	return 1
}
