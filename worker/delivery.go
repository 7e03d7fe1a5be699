package worker

import (
	"cmp"
	"math"
	"time"

	"github.com/sqsward/sqsward/internal/renewal"
	"github.com/sqsward/sqsward/internal/store/board"
	"github.com/sqsward/sqsward/worker/internal/lease"
	"github.com/sqsward/sqsward/worker/internal/sched"
)

// lastCallDelay is the longest wait of a message that its queue will soon expire.
const lastCallDelay = 10 * time.Second

// delivery is a message in hand: one that has been received, and not yet deleted or given back.
type delivery struct {
	Message
	in     sched.Message // its ID is the one that SQS knows, where Message has the first
	handle string
	lease  *lease.Lease

	past     *renewal.Past
	record   *recalled // nil at a first receive, or without a store
	ticket   *ticket
	unpriced error // why it has no ticket

	job     *job     // while it runs
	failure *attempt // its last failure, if it is to be run again
	// unsettled is set while it waits for its record, and is what to do then.
	unsettled func()

	key           string        // its idempotency key, once it has run
	cancel        *board.Cancel // that applies to it
	mayKill       bool          // nothing on record says how its last receive ended
	stuckSteps    []string      // reported on this receive
	postponements int
}

func deliveryOf(m *sched.Message) *delivery { return m.Data.(*delivery) }

// inHand reports whether d has not been let go of.
func (e *engine) inHand(d *delivery) bool { return e.hand[d.in.ID] == d }

// admit takes a poll's messages in hand.
func (e *engine) admit(p *poll) {
	heads := make([]*delivery, 0, len(p.messages))
	for _, d := range p.messages {
		id := d.in.ID
		d.MaxReceives = e.policy.maxReceives
		e.gauge.Received(d.size())
		var finished bool
		d.lease, finished = e.book.Keep(lease.Receipt{MessageID: id, Handle: d.handle, RequestedAt: p.began, Visibility: p.visibility}, p.ended)
		switch earlier := e.hand[id]; {
		case finished:
		case earlier != nil:
			earlier.lease, earlier.ReceiveCount = d.lease, max(earlier.ReceiveCount, d.ReceiveCount)
			e.countReceives(earlier)
		case e.memory.recall(id).handled:
			e.memory.forget(id)
			e.book.Delete(d.lease, e.now)
			e.emit(d.event(EventDuplicate))
		default:
			if e.take(d); d.in.State() != sched.Following {
				heads = append(heads, d)
			}
		}
	}
	// Only now, so that a head which is turned away takes its followers along.
	for _, d := range heads {
		e.line(d)
	}
}

func (e *engine) take(d *delivery) {
	in := &d.in
	in.Group, in.Size, in.Renewable, in.Renewals = d.GroupID, d.size(), e.canCopy(&d.Message), d.Renewals
	in.FirstReceived = cmp.Or(e.polls.local(in.FirstReceived), e.now)
	// It takes several receives to reach the dead-letter queue, and time to look into it there.
	in.Expires = cmp.Or(e.polls.local(d.SentAt), e.now).Add(e.policy.retention - min(e.policy.retention/4, time.Hour))
	e.countReceives(d)
	if p := d.past; p != nil {
		if in.Renewable && !e.sched.NoRenewal { // or forged waits could fill the hand, or hold a group up
			in.NotBefore = e.polls.local(p.NotBefore)
		}
		in.Tally = sched.Tally{Failures: p.Failures, Since: e.polls.local(p.WaitingSince), Doubted: p.Doubted, Quiet: p.Quiet}
		if p.Failures > 0 {
			in.Last = e.polls.local(p.At)
		}
	}
	if d.ReceiveCount > 1 || d.past != nil {
		if known := e.memory.recall(in.ID).tally; !known.Last.IsZero() {
			in.Tally = known
		}
	}
	e.hand[in.ID] = d
	e.sched.Add(in, e.now)
}

// countReceives tells the scheduler how many a message has left. If the queue's
// policy cannot be read, any may be the last.
func (e *engine) countReceives(d *delivery) {
	d.in.Receive, d.in.MaxReceives = d.ReceiveCount, d.MaxReceives
	if e.policy.denied != nil && e.Retry.Patience > 0 {
		d.in.MaxReceives = d.ReceiveCount
	}
}

// line puts a delivery in line for a slot, unless it is known to be bad.
func (e *engine) line(d *delivery) {
	switch {
	case e.memory.recall(d.in.ID).skip.Covers(d.ReceiveCount):
		e.releaseBad(d)
	case d.unpriced != nil:
		e.failForGood(d, newAttempt(e.runner.redact(e.runner.classifier.diagnose(d.unpriced), d.Body), 0, e.now))
	case d.record != nil:
		e.lineAgain(d)
	default:
		e.queueUp(d)
	}
}

func (e *engine) queueUp(d *delivery) {
	if e.cancelIfOrdered(d) {
		return
	}
	e.sched.Admit(&d.in, e.now)
	d.lease.Stretch(true)
}

// carryOut does what the scheduler has decided of a message that did not just fail.
func (e *engine) carryOut(action sched.Action) {
	switch d := deliveryOf(action.Message); {
	case !e.inHand(d) || d.in.State() != sched.Settling: // it has gone meanwhile
	case action.Do == sched.Condemn:
		e.failForGood(d, d.overdue(e.now))
	default:
		e.letGo(d, action, errWaitedTooLong)
	}
}

// letGo gives back a message that is not to blame. Why explains it, if that spends its last receive.
func (e *engine) letGo(d *delivery, action sched.Action, why error) {
	if action.Do == sched.Renew {
		e.renew(d, action.Delay)
		return
	}
	e.explainUnrun(d, why)
	e.giveBack(d, action.Delay)
}

// releaseBad releases a message that has failed for good.
func (e *engine) releaseBad(d *delivery) {
	var delay time.Duration
	if d.MaxReceives == 0 {
		delay = e.sched.Backoff(d.ReceiveCount) // with no end in sight, do not spin
	}
	through := e.memory.recall(d.in.ID).skip.Through
	if d.ReceiveCount >= through {
		e.memory.forget(d.in.ID)
		if d.MaxReceives > 0 && d.ReceiveCount > d.MaxReceives {
			// SQS should have moved it before now, so the dead-letter queue may be gone.
			// Or it was delivered twice, and one more poll must move it before it expires.
			delay = min(e.sched.Backoff(d.ReceiveCount/d.MaxReceives-1), max(d.in.Expires.Sub(e.now), lastCallDelay))
		}
	}
	if e.sched.Down() && through != math.MaxInt {
		e.polls.owed++ // only a poll spends its next receive, or makes SQS move it
	}
	e.hide(d, delay)
}

// finish deletes a message and lets the next of its group start.
func (e *engine) finish(d *delivery) {
	e.book.Delete(d.lease, e.now)
	if d.ReceiveCount > 1 || d.past != nil {
		e.memory.forget(d.in.ID)
	}
	if next := e.remove(d); next != nil {
		e.line(next)
	}
}

// giveBack returns a message to the queue, and remembers the case against it.
func (e *engine) giveBack(d *delivery, delay time.Duration) {
	if d.onLastReceive() {
		delay = 0 // a wait would only put the dead letter off
		e.memory.forget(d.in.ID)
	} else if !d.in.Last.IsZero() {
		e.memory.note(d.in.ID, history{tally: d.in.Tally})
	}
	e.hide(d, delay)
}

// hide drops an unfinished delivery, to reappear after delay. Those behind it in
// its group must not overtake it, so they go back too.
func (e *engine) hide(d *delivery, delay time.Duration) {
	until := e.now.Add(delay)
	e.book.Hide(d.lease, until, e.now)
	e.polls.expect(until)
	for next := e.remove(d); next != nil; next = e.remove(next) {
		e.book.Hide(next.lease, e.now, e.now)
		e.explainUnrun(next, errHeadFailed)
	}
}

func (e *engine) remove(d *delivery) (next *delivery) {
	delete(e.hand, d.in.ID)
	d.unsettled = nil
	if m := e.sched.Remove(&d.in); m != nil {
		return deliveryOf(m)
	}
	return nil
}
