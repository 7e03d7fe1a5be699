package worker

import (
	"cmp"
	"errors"
	"math"
	"time"

	"github.com/sqsward/sqsward/internal/failure"
	"github.com/sqsward/sqsward/internal/store/board"
	"github.com/sqsward/sqsward/internal/store/evidence"
	"github.com/sqsward/sqsward/worker/internal/sched"
)

const (
	firstPostponement   = 100 * time.Millisecond
	longestPostponement = 5 * time.Second
)

// apply decides what becomes of a message whose job has ended.
func (j *job) apply(e *engine) {
	if j.delivery.job == j { // or it was abandoned at the end of a stop
		e.vacate(j.call, j.note.Refused)
		e.conclude(j)
	}
}

// vacate frees a call's slot, and its share of the limits.
func (e *engine) vacate(call *sched.Call, refused bool) {
	e.sched.End(call, e.now)
	if e.member != nil {
		e.member.countCall(refused)
		e.member.release()
	}
	for _, m := range call.Messages {
		d := deliveryOf(m)
		e.limits.release(d.ticket, d.job)
		e.seen.jobsChanged = e.seen.jobsChanged || d.job.listed
		d.job = nil
	}
}

func (e *engine) conclude(j *job) {
	d := j.delivery
	// A batch ends with the first of its messages to be interrupted, and the others may hear of that first.
	if j.result == failed && errors.Is(j.why, errShutdown) && Class(j.note.Class) == ClassTransient && !j.note.Refused && !j.note.TimedOut {
		j.result, j.note.Err, j.note.Cause = interrupted, errShutdown, interruption(errShutdown).Cause
	}
	spareBatch(j)
	d.cancel = j.order
	defer e.concludeCancel(j)
	e.noteWhereabouts(j)
	e.tellOperators(d, evidence.Pending, "")
	if (j.result == succeeded || j.result == failed) && !j.note.Refused && d == deliveryOf(j.call.Messages[0]) {
		e.gauge.Handled(j.duration)
		e.noteJobLength(j.duration)
	}
	switch j.result {
	case succeeded:
		e.succeed(j)
	case failed:
		e.fail(j)
	case repeated:
		e.log.Debug("duplicate deleted", "message_id", d.ID)
		e.emit(d.event(EventDuplicate))
		e.tellOperators(d, evidence.Succeeded, "")
		e.finish(d)
	case cancelled:
		e.failForGood(d, newAttempt(j.note, j.duration, e.now))
	case postponed:
		e.postpone(d)
	case interrupted:
		e.afterInterruption(j)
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
	e.sched.Succeeded(j.call, &d.in, j.duration, e.now)
	e.seen.release = e.noteRelease(j)
	if !e.sched.Down() && e.endpoint.down.Load() {
		e.endpoint.down.Store(false)
	}
	e.finish(d)
}

// noteRelease gives the release that ran a job. If the failure may have left no word of it, it is taken to be the last one named.
func (e *engine) noteRelease(j *job) string {
	if j.result == failed && mayBeOutage(j.note) {
		return j.releaseOr(cmp.Or(e.seen.lastRelease, e.Release))
	}
	e.seen.lastRelease = j.releaseOr(e.Release)
	return e.seen.lastRelease
}

// mayBeOutage reports whether the downstream's state could explain a failure.
func mayBeOutage(note failure.Note) bool {
	return Class(note.Class) != ClassDrop && (Class(note.Class) != ClassPermanent || note.Deployment)
}

func (e *engine) fail(j *job) {
	d, a := j.delivery, newAttempt(j.note, j.duration, e.now)
	a.release = e.noteRelease(j)
	switch {
	case a.class() == ClassDrop:
		e.reportDrop(d, a)
		e.tellOperators(d, evidence.Dropped, a.Cause)
		e.finish(d)
		return
	case !mayBeOutage(a.Note):
		e.failForGood(d, a)
		return
	}
	previous := d.failure
	action := e.sched.Failed(j.call, &d.in, e.describe(j, a), e.now)
	if d.lease.Lost() && action.Do != sched.Condemn {
		action.Do = sched.Release
	}
	d.failure, a.retryIn, a.first = a, action.Delay, d.in.Failures == 1 || (previous != nil && previous.Refused)
	switch action.Do {
	case sched.Condemn:
		if action.Overdue {
			a = d.overdue(e.now)
		}
		e.failForGood(d, a)
	case sched.Release:
		if d.onLastReceive() {
			a.phase = PhaseFinal
		}
		e.reportFailure(d, a, nil)
		e.giveBack(d, action.Delay)
	default:
		// One line and one record do for all the refusals, or trials, of one receive.
		a.held, a.repeat = true, previous != nil && previous.Cause == a.Cause && (a.Refused || e.sched.InOutage(&d.in))
		if e.reportFailure(d, a, nil); action.Do == sched.Renew {
			e.renew(d, action.Delay)
		} else {
			d.lease.Stretch(true)
		}
	}
}

// describe puts a failure in the scheduler's terms.
func (e *engine) describe(j *job, a *attempt) sched.Failure {
	f := sched.Failure{
		Cause: a.Cause, Blocked: a.Blocked, RetryAfter: a.RetryAfter, Took: a.duration, TimedOut: a.TimedOut, Unreachable: a.Unreachable,
		HandlerDown: j.unhealthy || (!a.Refused && e.endpoint.down.Load()), Permanent: a.class() == ClassPermanent,
	}
	if shared := j.sharedCall.Load(); shared != nil {
		f.CallID, f.SharedBy = shared.id, shared.failed
	}
	switch {
	case a.Refused:
		f.Kind = sched.Refusal
	case a.class() == ClassDefect:
		f.Kind = sched.Defect
	}
	return f
}

// afterInterruption deals with a handler that the worker cut short.
func (e *engine) afterInterruption(j *job) {
	d := j.delivery
	if !d.lease.Lost() && !e.stop.begun {
		e.postpone(d) // the message is still ours, or ours again
		return
	}
	a, action := newAttempt(j.note, j.duration, e.now), sched.Action{Do: sched.Release}
	if !d.lease.Lost() {
		action = e.sched.Leave(&d.in, e.now)
	}
	a.held, a.cutShort = action.Do == sched.Renew || !d.onLastReceive(), true
	if d.failure = a; a.held {
		e.reportFailure(d, a, nil)
	}
	e.letGo(d, action, a.Err)
}

func (e *engine) postpone(d *delivery) {
	if d.lease.Lost() {
		e.giveBack(d, 0)
		return
	}
	if e.runner.claims != nil && e.runner.claims.down.Load() {
		e.sched.Hindered("store-down", e.now)
	}
	e.sched.Wait(&d.in, min(firstPostponement<<min(d.postponements, 10), longestPostponement), board.WaitKey, e.now)
	d.postponements++
}

// failForGood sends a settling message on its way to the dead-letter queue. Only SQS
// can put it there, so it must be received until its count runs out, but is not run.
func (e *engine) failForGood(d *delivery, a *attempt) {
	e.markCancelled(d, a)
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
	e.memory.note(d.in.ID, history{skip: skip})
	if d.failure = nil; !e.writesPromptly() || d.onLastReceive() || d.lease.Lost() {
		e.reportFailure(d, a, nil)
		e.releaseBad(d)
		return
	}
	// Other workers must be able to read the record before they can see the message.
	d.unsettled = func() { e.releaseBad(d) }
	settle := func() {
		if d.unsettled != nil {
			d.unsettled()
		}
	}
	impatient := time.AfterFunc(storePatience, func() { e.post(reportFunc(settle)) })
	e.reportFailure(d, a, func() {
		impatient.Stop()
		settle()
	})
}
