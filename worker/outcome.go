package worker

import (
	"errors"
	"math"
	"time"

	"github.com/sqsward/sqsward/internal/failure"
	"github.com/sqsward/sqsward/internal/store/evidence"
	"github.com/sqsward/sqsward/worker/internal/decide"
)

const (
	firstPostponement   = 100 * time.Millisecond
	longestPostponement = 5 * time.Second
)

// apply decides what becomes of a message whose job has ended.
func (j *job) apply(e *engine) {
	d := j.delivery
	if d.place != running {
		return // abandoned at the end of a stop
	}
	e.vacate(d)
	e.conclude(j)
}

func (e *engine) conclude(j *job) {
	d := j.delivery
	// A batch ends with the first of its messages to be interrupted, and the others may hear of that first.
	if j.result == failed && errors.Is(j.why, errShutdown) && Class(j.note.Class) == ClassTransient && !j.note.Refused {
		j.result, j.note.Err, j.note.Cause = interrupted, errShutdown, interruption(errShutdown).Cause
	}
	e.tellOperators(d, evidence.Pending, "")
	switch {
	case j.counted:
	case j.result != succeeded && j.result != failed:
		e.lanes.Inconclusive(d.lane, j.call)
	case !j.note.Refused:
		e.gauge.Handled(j.duration)
		e.noteJobLength(j.duration)
	}
	switch j.result {
	case succeeded:
		e.succeed(j)
	case failed:
		e.fail(j)
	case duplicate:
		e.log.Debug("duplicate deleted", "message_id", d.ID)
		e.emit(d.event(EventDuplicate))
		e.tellOperators(d, evidence.Succeeded, "")
		e.finish(d)
	case knownBad:
		e.memory.note(d.ID, history{skip: j.skip})
		e.releaseBad(d)
	case suspected:
		e.isolate(d)
	case crashed:
		e.failForGood(d, newAttempt(j.note, 0, e.now))
	case postponed:
		e.postpone(d)
	case interrupted:
		e.afterInterruption(j)
	}
}

func (e *engine) vacate(d *delivery) {
	if d.job.sharesSlot {
		e.hand.sharing--
	} else {
		e.lanes.End(d.lane, d.job.call)
		if d.stuck {
			e.hand.stuckSlots--
		}
		if e.member != nil {
			e.member.release()
		}
	}
	d.job, e.runningAlone = nil, e.runningAlone && !d.job.alone
	e.hand.move(d, nowhere)
	if d.stuck {
		d.stuck = false
		e.hand.stuck--
	}
}

func (e *engine) succeed(j *job) {
	d := j.delivery
	if e.debugging() {
		e.log.Debug("message handled", "message_id", d.ID, "receive_count", d.ReceiveCount, "duration", j.duration)
	}
	event := d.event(EventSucceeded)
	event.Duration = j.duration
	e.emit(event)
	e.tellOperators(d, evidence.Succeeded, "")
	e.finish(d)
	if !j.counted {
		e.noteSuccess(j)
	}
}

func (e *engine) fail(j *job) {
	d, a := j.delivery, newAttempt(j.note, j.duration, e.now)
	switch decide.AfterFailure(decide.Failure{
		Drop: a.class() == ClassDrop, Permanent: a.class() == ClassPermanent, Refused: a.Refused,
		Outage: e.noteFailure(j, a), LeaseLost: d.lease.Lost(),
	}) {
	case decide.Delete:
		e.reportDrop(d, a)
		e.tellOperators(d, evidence.Dropped, a.Cause)
		e.finish(d)
	case decide.Hold:
		e.hold(d, a, j.call.AtLimit())
	case decide.FailForGood:
		e.failForGood(d, a)
	case decide.Retry:
		e.retry(d, a, max(e.Retry.withJitter(d.ReceiveCount), a.RetryAfter))
	}
}

// afterInterruption deals with a handler that the worker cut short.
func (e *engine) afterInterruption(j *job) {
	d := j.delivery
	if !d.lease.Lost() && !e.stop.begun {
		e.postpone(d) // the message is still ours, or ours again
		return
	}
	e.retry(d, newAttempt(j.note, j.duration, e.now), 0)
}

func (e *engine) postpone(d *delivery) {
	if d.lease.Lost() {
		e.giveBack(d, 0)
		return
	}
	delay := min(firstPostponement<<min(d.postponements, 10), longestPostponement)
	d.postponements++
	e.delay(d, delay, func() { e.line(d) })
}

// retry gives a message back for its next attempt, if it has one left.
func (e *engine) retry(d *delivery, a *attempt, delay time.Duration) {
	if d.onLastReceive() {
		a.phase, delay = PhaseFinal, 0 // a wait would only put the dead letter off
		e.memory.forget(d.ID)
	}
	a.retryIn = delay
	e.reportFailure(d, a, nil)
	e.giveBack(d, delay)
}

// failForGood sends a message on its way to the dead-letter queue. Only SQS can put
// it there, so it must be received until its count runs out, but is not run.
func (e *engine) failForGood(d *delivery, a *attempt) {
	a.phase = PhaseFinal
	if a.Invalid {
		a.phase = PhaseValidation
	}
	skip := failure.SkipRange{After: d.ReceiveCount, Through: d.MaxReceives}
	switch {
	case d.MaxReceives == 0:
		// Nothing may ever end this range, so it is not stored: a restart with
		// the fix gives the message another chance.
		skip.Through = math.MaxInt
	case d.ReceiveCount > d.MaxReceives:
		// The policy has been raised, or the server kept the count through a redrive.
		skip.Through = d.ReceiveCount + d.MaxReceives - 1
		fallthrough
	default:
		a.skip = skip
	}
	e.memory.note(d.ID, history{skip: skip})
	if !e.writesPromptly() || d.onLastReceive() || d.lease.Lost() {
		e.reportFailure(d, a, nil)
		e.releaseBad(d)
		return
	}
	// Other workers must be able to read the record before they can see the message.
	d.failure = nil
	e.delay(d, storePatience, func() { e.releaseBad(d) })
	e.reportFailure(d, a, func() {
		if d.place == delayed {
			e.releaseBad(d)
		}
	})
}

// releaseBad releases a message that has failed for good.
func (e *engine) releaseBad(d *delivery) {
	var delay time.Duration
	if d.MaxReceives == 0 {
		delay = e.Retry.withJitter(d.ReceiveCount) // with no end in sight, do not spin
	}
	if d.ReceiveCount >= e.memory.recall(d.ID).skip.Through {
		e.memory.forget(d.ID)
		if d.MaxReceives > 0 && d.ReceiveCount > d.MaxReceives {
			// SQS should have moved it before now, so the dead-letter queue may be gone.
			delay = e.Retry.withJitter(d.ReceiveCount/d.MaxReceives - 1)
		}
	}
	e.giveBack(d, delay)
}

// finish deletes a message and lets the next of its group start.
func (e *engine) finish(d *delivery) {
	e.book.Delete(d.lease, e.now)
	if d.ReceiveCount > 1 || d.failure != nil {
		e.memory.forget(d.ID)
	}
	if next := e.hand.drop(d); next != nil {
		e.line(next)
	}
}

// giveBack returns a message to the queue, to reappear after delay.
func (e *engine) giveBack(d *delivery, delay time.Duration) {
	until := e.now.Add(delay)
	e.book.Hide(d.lease, until, e.now)
	if until.After(e.polls.lastRetryAt) {
		e.polls.lastRetryAt = until
	}
	e.letGo(d)
}

// letGo drops an unfinished delivery. Those behind it in its group must not
// overtake it, so they go back too.
func (e *engine) letGo(d *delivery) {
	for next := e.hand.drop(d); next != nil; next = e.hand.drop(next) {
		e.book.Hide(next.lease, e.now, e.now)
		e.explainUnrun(next, errHeadFailed)
	}
}
