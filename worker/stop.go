package worker

import (
	"fmt"
	"slices"
	"time"

	"github.com/sqsward/sqsward/worker/internal/sched"
)

// With the default grace of 25 seconds, these bring a stop to at most 29.
const (
	interruptPatience = 1400 * time.Millisecond
	claimsPatience    = 100 * time.Millisecond
	flushPatience     = 2500 * time.Millisecond
	renewalsPatience  = 1500 * time.Millisecond // of the flush
)

// stopping is the state of a shutdown.
type stopping struct {
	asked    <-chan struct{} // Run's context; nil once heeded
	begun    bool
	leaving  bool      // no more handlers start, and what is in hand is being given back
	err      error     // why, if nobody asked
	cutoff   time.Time // the end of the grace
	deadline time.Time // the end of the present stage
}

func (e *engine) noticeStop() {
	select {
	case <-e.stop.asked:
		e.beginStop(nil)
	default:
	}
}

func (e *engine) beginStop(err error) {
	if !e.stop.begun {
		e.stop = stopping{begun: true, err: err, cutoff: e.now.Add(e.ShutdownTimeout)}
		e.sched.Stop(e.now)
		close(e.runner.draining)
	}
}

// mayStart reports whether a handler may begin. While stopping, finishing a
// message is better than spending its receive, if it is likely to fit.
func (e *engine) mayStart() bool {
	if e.pause.still {
		return false
	}
	return !e.stop.begun || (!e.sched.Down() && e.now.Add(e.gauge.HandlerTime()).Before(e.stop.cutoff))
}

func (e *engine) shutDown() error {
	quiet := func() bool { return e.polls.open == 0 && len(e.sched.Calls()) == 0 }
	if !quiet() {
		e.log.Info("stopping: waiting for running handlers, and for open polls, which may still receive messages",
			"handlers", len(e.sched.Calls()), "polls", e.polls.open, "poll_wait", e.PollWait, "grace", e.ShutdownTimeout)
	}
	e.book.Hurry = true
	e.stage(e.ShutdownTimeout, func() bool { return quiet() && (e.sched.Ready(e.now) == 0 || !e.mayStart()) })

	e.cutShort()
	e.stage(interruptPatience, quiet)
	if e.runner.claims != nil {
		e.runner.claims.giveUp() // work that is done must be deleted, even if its key cannot be stored
	}
	e.stage(claimsPatience, quiet)

	// Only now, or our own polls would take back what we release.
	abandoned := len(e.sched.Calls())
	flushed := time.Now().Add(flushPatience)
	e.releaseAll()
	e.writes.hurry()
	e.stage(renewalsPatience, func() bool { return !e.renewals.busy() })
	e.giveUpRenewals()
	left := e.leaveBoard() // its last line says whether those were denied
	e.stage(time.Until(flushed), func() bool { return e.book.Len() == 0 && !e.writes.moving() })
	e.stage(min(lastVisitPatience, time.Until(flushed)), left)

	if e.writes.count > 0 {
		e.log.Warn("stopping without some failure records, as the store has not answered", "records", e.writes.count)
	}
	switch {
	case e.stop.err != nil:
		return e.stop.err
	case abandoned > 0:
		return fmt.Errorf("queue %s: stopped with %d handlers ignoring their context; their messages were released", e.address.Name, abandoned)
	case e.book.Len() > 0:
		return fmt.Errorf("queue %s: stopped before SQS confirmed %d deletes or releases; those messages will be delivered again", e.address.Name, e.book.Len())
	}
	e.log.Info("worker stopped")
	return nil
}

// stage runs the engine until done says so or its patience ends.
func (e *engine) stage(patience time.Duration, done func() bool) {
	e.stop.deadline = time.Now().Add(patience)
	e.turnUntil(func() bool { return done() || !e.now.Before(e.stop.deadline) })
}

func (e *engine) cutShort() {
	e.stop.cutoff, e.stop.leaving = e.now, true
	e.polls.abort()
	if len(e.sched.Calls()) > 0 {
		e.log.Warn("the shutdown timeout has passed: cancelling handlers", "handlers", len(e.sched.Calls()))
	}
	for _, d := range e.hand {
		if d.job != nil {
			e.interrupt(d, errShutdown)
		}
	}
}

func (e *engine) releaseAll() {
	for _, call := range slices.Clone(e.sched.Calls()) {
		e.vacate(call, false)
		for _, m := range call.Messages {
			e.letGo(deliveryOf(m), e.sched.Leave(m, e.now), errShutdown)
		}
	}
	for _, d := range e.hand { // a follower goes with the head of its group
		if d.unsettled != nil {
			d.unsettled()
		} else if d.in.State() == sched.Waiting {
			e.letGo(d, e.sched.Leave(&d.in, e.now), errShutdown)
		}
	}
}
