package worker

import (
	"fmt"
	"maps"
	"slices"
	"time"
)

// With the default grace of 25 seconds, these bring a stop to at most 29.
const (
	interruptPatience = 1400 * time.Millisecond
	claimsPatience    = 100 * time.Millisecond
	flushPatience     = 2500 * time.Millisecond
)

// stopping is the state of a shutdown.
type stopping struct {
	asked    <-chan struct{} // Run's context; nil once heeded
	begun    bool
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
		close(e.runner.draining)
	}
}

// mayStart reports whether a handler may begin. While stopping, finishing a
// message is better than spending its receive, if it is likely to fit.
func (e *engine) mayStart() bool {
	if e.pause.still {
		return false
	}
	return !e.stop.begun || (!e.breaker.Tripped() && e.now.Add(e.gauge.HandlerTime()).Before(e.stop.cutoff))
}

func (e *engine) shutDown() error {
	quiet := func() bool { return e.polls.open == 0 && e.hand.count[running] == 0 }
	if !quiet() {
		e.log.Info("stopping: waiting for running handlers, and for open polls, which may still receive messages",
			"handlers", e.hand.count[running], "polls", e.polls.open, "poll_wait", e.PollWait, "grace", e.ShutdownTimeout)
	}
	e.book.Hurry = true
	e.stage(e.ShutdownTimeout, func() bool { return quiet() && (e.waitingForSlots() == 0 || !e.mayStart()) })

	e.cutShort()
	e.stage(interruptPatience, quiet)
	if e.runner.claims != nil {
		e.runner.claims.giveUp() // work that is done must be deleted, even if its key cannot be stored
	}
	e.stage(claimsPatience, quiet)

	// Only now, or our own polls would take back what we release.
	abandoned := e.hand.count[running]
	e.releaseAll()
	e.leaveBoard()
	e.retryWrites()
	reported := e.leaveOperators()
	e.stage(flushPatience, func() bool { return e.book.Len() == 0 && e.writes == 0 })
	e.stage(min(lastVisitPatience, time.Until(e.stop.deadline)), func() bool { return !e.visits.visiting && reported() })

	if e.writes > 0 {
		e.log.Warn("stopping without some failure records, as the store has not answered", "records", e.writes)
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
	e.stop.cutoff = e.now
	e.polls.abort()
	if e.hand.count[running] > 0 {
		e.log.Warn("the shutdown timeout has passed: cancelling handlers", "handlers", e.hand.count[running])
	}
	for _, d := range e.hand.all {
		if d.place == running {
			e.interrupt(d, errShutdown)
		}
	}
}

func (e *engine) releaseAll() {
	e.book.Recall(e.now, nil)
	for _, d := range slices.Collect(maps.Values(e.hand.all)) {
		if d.place == running {
			e.vacate(d)
		} else if d.place == nowhere || d.place == following {
			continue // goes with the head of its group
		}
		e.release(d, errShutdown)
	}
}
