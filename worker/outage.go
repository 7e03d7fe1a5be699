package worker

import (
	"cmp"
	"time"

	"github.com/sqsward/sqsward/internal/failure"
	"github.com/sqsward/sqsward/worker/internal/breaker"
	"github.com/sqsward/sqsward/worker/internal/lanes"
)

// outage is the time from the breaker's opening to its closing.
type outage struct {
	began    time.Time
	opened   Event
	reason   string // for Status; empty until the outage is announced
	checking bool
	tried    bool
	refused  bool // it was opened by a refusal
	borrowed bool // it was opened on the word of another queue's worker
	parked   int

	olderCalls int // handlers that were stuck, or older than the outage, when this round began
}

// noteFailure tells the breakers and limits of a failure, and reports whether an
// outage explains it.
func (e *engine) noteFailure(j *job, a *attempt) (inOutage bool) {
	d := j.delivery
	if !mayBeOutage(a.Note) {
		if !j.counted {
			e.lanes.Inconclusive(d.lane, j.call)
		}
		return false
	}
	h := e.memory.recall(d.ID)
	if h.firstFailure == 0 {
		h.firstFailure = j.call.Ticket
		e.memory.note(d.ID, h)
	}
	if j.counted {
		if a.Refused {
			e.shareEvidence(j.batch, d)
		}
		return e.lanes.Down(d.lane)
	}
	if e.failingSince.IsZero() {
		e.failingSince = e.now
	}
	e.lastFailure = a
	borrowed := !a.Refused && !e.breaker.Tripped() && e.endpoint.down.Load()
	opened, evidence := e.lanes.Failed(d.lane, j.call, lanes.Failure{
		Failure: breaker.Failure{
			MessageID: *cmp.Or(j.sharedCall.Load(), &d.ID), Call: j.call.Ticket, FirstCall: h.firstFailure,
			Unreachable: a.Unreachable, Refused: a.Refused, RetryAfter: a.RetryAfter,
		},
		Took: a.duration, TimedOut: a.TimedOut, EndpointDown: j.unhealthy || borrowed, Evidence: d.evidence, Stuck: e.hand.stuckSlots,
	}, e.now)
	if j.batch == nil {
		e.addEvidence(d, evidence)
	} else {
		j.batch.evidence = evidence
		e.shareEvidence(j.batch, d)
	}
	if opened.Worker {
		e.outage = outage{began: e.now, opened: a.event(d, EventBreakerOpened), refused: a.Refused, borrowed: borrowed}
		e.endpoint.down.Store(true)
	}
	if opened.Lane {
		event := a.event(d, EventPartitionDown)
		event.Partition = e.partitionName(d.lane)
		e.log.Warn("a partition is failing, so its messages wait while one at a time is tried", "partition", event.Partition, "cause", a.Cause, "error", event.Error)
		e.emit(event)
	}
	return e.lanes.Down(d.lane)
}

// mayBeOutage reports whether the downstream's state could explain a failure.
func mayBeOutage(note failure.Note) bool {
	return Class(note.Class) != ClassDrop && (Class(note.Class) != ClassPermanent || note.Deployment)
}

// noteSuccess tells the breakers and limits of a success.
func (e *engine) noteSuccess(j *job) {
	l := j.delivery.lane
	e.succeededAt, e.failingSince = e.now, time.Time{}
	e.stepBackIn("a message has succeeded")
	evidence := j.delivery.evidence
	if j.delivery.sharesBlame { // it may have been right, about another message of its batch
		evidence = min(evidence, lanes.SomeEvidence)
	}
	closed := e.lanes.Succeeded(l, j.call, j.duration, evidence, e.now)
	if !e.breaker.Tripped() && e.endpoint.down.Load() {
		e.endpoint.down.Store(false)
	}
	if closed.Lane {
		e.log.Info("a partition works again", "partition", e.partitionName(l), "held", l.Idle())
		e.emit(Event{Kind: EventPartitionUp, Partition: e.partitionName(l)})
		e.resumeHeld()
	}
	if closed.Worker {
		e.endOutage()
	}
}

func (e *engine) partitionName(l *lane) string {
	return failure.Tidy(e.runner.redactor.Clean(l.Key, nil))
}

// startDueTrials starts a round of trials when the cool-down is over.
func (e *engine) startDueTrials() {
	e.announceOutage()
	if e.outage.checking || e.stop.begun {
		return
	}
	if e.outage.borrowed && !e.endpoint.down.Load() {
		e.breaker.Healthy(e.now)
		e.endOutage()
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
	if !e.breaker.Tripped() || e.outage.reason != "" || (e.hand.count[running] > 0 && !e.breaker.RoundDue(e.now)) {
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
		e.endpoint.down.Store(false)
		e.endOutage()
	default:
		e.startTrials()
	}
}

func (e *engine) startTrials() {
	e.breaker.StartRound(e.now)
	e.outage.olderCalls = 0
	for _, d := range e.hand.all {
		if d.place == running && !d.job.sharesSlot && (d.stuck || !d.started.After(e.outage.began)) {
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
		e.log.Info("breaker closed: receiving again", "outage", lasted.Round(time.Millisecond), "held", e.hand.kept())
		e.emit(Event{Kind: EventBreakerClosed, Duration: lasted})
		e.lanes.RetryAll(e.now)
	}
	e.outage = outage{}
	e.recallParked()
	e.resumeHeld()
}
