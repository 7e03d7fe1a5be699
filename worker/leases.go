package worker

import (
	"time"

	"github.com/sqsward/sqsward/worker/internal/lease"
)

// deleteDoubt is how long deletes may fail before intake waits for them.
const deleteDoubt = 5 * time.Second

// reply is the end of a batch's call.
type reply struct {
	batch    *lease.Batch
	duration time.Duration
	err      error
}

// sendLeaseCalls sends the deletes and visibility changes that are due.
func (e *engine) sendLeaseCalls() {
	batches, losses := e.book.Due(e.now)
	for _, batch := range batches {
		e.crew.run(func() {
			began := time.Now()
			err := e.queue.send(e.calls, batch)
			e.post(&reply{batch: batch, duration: time.Since(began), err: err})
		})
	}
	e.reportLosses(losses)
}

func (r *reply) apply(e *engine) {
	operation := "ChangeMessageVisibilityBatch"
	if r.batch.Delete {
		operation = "DeleteMessageBatch"
		if r.err == nil {
			e.seen.deletes = failureStreak{}
		} else {
			e.seen.deletes.extend(e.now, "deleting from SQS fails: "+e.safeText(r.err))
		}
	}
	e.emitCall(operation, r.duration, r.err)
	if r.err == nil {
		e.gauge.Answered(r.duration)
	} else {
		e.logTrouble(&e.logs.sqs, "a call to SQS failed; trying again", r.err)
	}
	e.reportLosses(e.book.Apply(r.batch, e.now))
}

// deletesBehind reports whether more polls would only spend the receives of
// messages that cannot be deleted. It lapses once no delete is left to try.
func (e *engine) deletesBehind() bool {
	return e.seen.deletes.length() >= deleteDoubt && e.book.Len() > len(e.hand)
}

func (e *engine) reportLosses(losses []lease.Loss) {
	for _, loss := range losses {
		event := Event{Kind: EventLeaseLost, MessageID: loss.MessageID, Error: e.safeText(loss.Err)}
		if d := e.hand[loss.MessageID]; d != nil {
			event.MessageID = d.ID
		}
		if loss.Deleting {
			event.Kind = EventDeleteFailed
			e.memory.note(loss.MessageID, history{handled: true})
			e.logTrouble(&e.logs.delete, "a handled message could not be deleted, and may be delivered again", loss.Err, "message_id", loss.MessageID)
			e.emit(event)
			continue
		}
		e.logTrouble(&e.logs.lease, "lost the lease on a message, which another worker may now run", loss.Err, "message_id", loss.MessageID)
		e.emit(event)
		switch d := e.hand[loss.MessageID]; {
		case d == nil: // let go with the head of its group
		case d.job != nil:
			e.interrupt(d, errLeaseLost)
		default:
			e.explainUnrun(d, errLeaseLost)
			e.hide(d, 0)
		}
	}
}
