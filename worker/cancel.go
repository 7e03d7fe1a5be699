package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/sqsward/sqsward/internal/failure"
	"github.com/sqsward/sqsward/internal/store/board"
	"github.com/sqsward/sqsward/internal/store/checkpoint"
	"github.com/sqsward/sqsward/worker/internal/runenv"
	"github.com/sqsward/sqsward/worker/internal/sched"
)

// An operator's cancel sends a message to the dead-letter queue, and tells the scheduler
// of no failure. A running job has its context ended. A message that has begun a workflow
// is given to its handler with a context that has ended already, so that it is undone.

// obeyCancels takes the cancels in force, and applies any that are new to the messages in hand.
func (e *engine) obeyCancels(cancels board.Cancels) {
	l, known := e.liaison, e.runner.cancels.Swap(&cancels)
	l.receipts = slices.DeleteFunc(l.receipts, func(r receipt) bool { return e.now.Sub(r.seen) > board.ReceiptLife })
	news := false
	for _, c := range cancels {
		if known != nil && slices.ContainsFunc(*known, func(old board.Cancel) bool { return old.ID == c.ID }) {
			continue
		}
		if news = true; e.now.Sub(c.At) < board.ReceiptLife {
			l.receipts = append(l.receipts, receipt{board.Receipt{Cancel: c.ID}, e.now})
		}
	}
	if !news {
		return
	}
	for _, d := range e.hand {
		switch d.in.State() {
		case sched.Running:
			e.cancelRunning(d)
		case sched.Waiting:
			e.cancelIfOrdered(d)
		}
	}
}

// cancelFor gives the latest cancel that applies to a message, or nil.
func (r *runner) cancelFor(m *Message, sqsID, key, partition string) *board.Cancel {
	cancels := r.cancels.Load()
	if cancels == nil || len(*cancels) == 0 {
		return nil
	}
	// An operator may have either id, and either a name or the form in which it is listed.
	return cmp.Or(
		cancels.Match(board.Job{ID: m.ID, Key: key, Partition: partition}, m.SentAt),
		cancels.Match(board.Job{ID: sqsID, Key: r.shown(key), Partition: r.shown(partition)}, m.SentAt))
}

// shown is a key or a partition as others may see it.
func (r *runner) shown(name string) string { return failure.Tidy(r.redactor.Clean(name, nil)) }

func (e *engine) cancelRunning(d *delivery) {
	j := d.job
	j.mu.Lock()
	order := e.runner.cancelFor(&d.Message, d.in.ID, j.key, d.in.Partition)
	j.order = cmp.Or(order, j.order)
	handling, isWorkflow := j.handling, j.run.Step() != ""
	j.mu.Unlock()
	switch d.cancel = cmp.Or(order, d.cancel); {
	case order == nil || !handling: // if it has not begun, it will not
	case isWorkflow: // which has the time of a job to be undone in
		j.interrupt(runenv.ErrCancelled)
		j.deadline = e.now.Add(e.Timeout)
	default:
		e.interrupt(d, runenv.ErrCancelled)
	}
}

// cancelIfOrdered is for a message that is not running, and reports whether it has been
// dealt with. One that may have begun a workflow stays in line until the store has said.
func (e *engine) cancelIfOrdered(d *delivery) bool {
	if d.cancel = cmp.Or(e.runner.cancelFor(&d.Message, d.in.ID, d.key, d.in.Partition), d.cancel); d.cancel == nil {
		return false
	}
	end := func() {
		e.sched.Settle(&d.in)
		e.failForGood(d, newAttempt(cancelledNote(d.cancel, failure.Note{}), 0, e.now))
	}
	if e.runner.claims == nil || (d.key == "" && d.ReceiveCount == 1 && d.Renewals == 0) {
		end()
		return true
	}
	var begun bool
	m := d.Message
	e.inBackground(func() (err error) {
		begun, err = e.runner.hasWorkflow(m.ID, contentOf(m.Body, m.Attributes))
		return err
	}, func(err error) {
		switch {
		case !e.inHand(d) || d.in.State() != sched.Waiting:
		case begun || err != nil: // its slot asks again
			e.sched.Settle(&d.in)
			e.sched.Wait(&d.in, 0, board.WaitSlot, e.now)
		default:
			end()
		}
	})
	return false
}

func (r *runner) hasWorkflow(messageID, content string) (bool, error) {
	ctx, cancel := context.WithTimeout(r.claims.calls, storeTimeout)
	defer cancel()
	// One key a call is all that a worker's IAM policy allows.
	for _, id := range []string{messageID, checkpoint.RenewedID(messageID, content)} {
		items, err := r.claims.store.Load(ctx, checkpoint.IndexKey(id))
		if err != nil {
			r.log.Warn("a cancelled job waits until the store says whether it has a workflow to undo",
				"message_id", messageID, "error", r.claims.redactor.Clean(err.Error(), nil))
			return false, err
		}
		if len(items) > 0 {
			return true, nil
		}
	}
	return false, nil
}

// handle calls the handler unless the job is cancelled. Only now is its key known.
func (r *runner) handle(ctx context.Context, m *Message) error {
	j, ok := ctx.Value(jobKey{}).(*job)
	if !ok {
		return r.handler(ctx, m)
	}
	j.mu.Lock()
	j.key, j.run, j.handling = m.IdempotencyKey, runenv.RunOf(ctx), true
	j.order = cmp.Or(r.cancelFor(m, j.id, j.key, j.partition), j.order)
	ordered := j.order != nil
	j.mu.Unlock()
	if ordered && r.claims == nil {
		return runenv.ErrCancelled
	}
	if ordered {
		switch begun, err := r.hasWorkflow(m.ID, runenv.RunOf(ctx).Content()); {
		case err != nil:
			return errKeyBusy
		case !begun:
			return runenv.ErrCancelled
		}
		j.interrupt(runenv.ErrCancelled)
	}
	return r.handler(ctx, m)
}

// endCancelled gives a job that did not succeed its result, if it was cancelled.
func (r *runner) endCancelled(j *job, err error) bool {
	j.mu.Lock()
	order := j.order
	j.mu.Unlock()
	switch {
	case order == nil:
		return false
	case errors.Is(err, runenv.ErrUndoing): // to be retried like any failure
		j.undoing, j.note = true, r.diagnose(r.base, err, &j.message)
	default:
		j.result, j.note = cancelled, r.redact(cancelledNote(order, failure.Notes(err)), j.message.Body)
	}
	return true
}

func cancelledNote(order *board.Cancel, progress failure.Note) failure.Note {
	note := failure.Note{Err: errors.New("cancelled by " + order.By), Step: progress.Step, Checkpoint: progress.Checkpoint, Stuck: progress.Stuck, TraceID: progress.TraceID}
	if len(note.Stuck) > 0 {
		note.Err = fmt.Errorf("%w, and step %s could not be undone", note.Err, note.Stuck[0].Step)
	}
	return note
}

// concludeCancel is called after any job's result has been dealt with.
func (e *engine) concludeCancel(j *job) {
	d := j.delivery
	switch {
	case d.cancel == nil:
	case j.result == succeeded || j.result == repeated:
		e.liaison.receiptFor(d.cancel).Finished++
	case !j.undoing && j.result != postponed && e.inHand(d) && d.in.State() == sched.Waiting: // it ended just as the cancel came
		e.cancelIfOrdered(d)
	}
}

// spareBatch keeps the cancel of one job from counting against those whose call it ended.
func spareBatch(j *job) {
	if shared := j.sharedCall.Load(); shared != nil && shared.cancelled && j.result == failed && j.order == nil && mayBeOutage(j.note) {
		j.result = interrupted
	}
}

// markCancelled gives a cancelled message's last failure its cause, even if that was an undo's.
func (e *engine) markCancelled(d *delivery, a *attempt) {
	if d.cancel == nil {
		return
	}
	a.Class, a.Cause, a.Invalid = string(ClassPermanent), runenv.ErrCancelled.Cause, false
	l := e.liaison
	if l.receiptFor(d.cancel).Cancelled++; !d.cancel.Met && !slices.Contains(l.met, d.cancel.ID) {
		l.met = append(l.met, d.cancel.ID)
	}
}

// receiptFor gives one that is thrown away if the cancel is too old for anyone to be waiting.
func (l *liaison) receiptFor(c *board.Cancel) *board.Receipt {
	if i := slices.IndexFunc(l.receipts, func(r receipt) bool { return r.Cancel == c.ID }); i >= 0 {
		return &l.receipts[i].Receipt
	}
	return &board.Receipt{}
}

func (e *engine) listReceipts() (receipts []board.Receipt) {
	for _, r := range e.liaison.receipts {
		for _, d := range e.hand {
			if d.cancel != nil && d.cancel.ID == r.Cancel && d.in.State() != sched.Settling {
				r.Stopping++
			}
		}
		receipts = append(receipts, r.Receipt)
	}
	return receipts
}
