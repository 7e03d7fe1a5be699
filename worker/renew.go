package worker

import (
	"context"
	"errors"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/sqs/types"

	"github.com/sqsward/sqsward/internal/aws/awserr"
	"github.com/sqsward/sqsward/internal/aws/sqsbatch"
	"github.com/sqsward/sqsward/internal/aws/sqsrules"
	"github.com/sqsward/sqsward/internal/renewal"
	"github.com/sqsward/sqsward/internal/store/board"
)

const (
	longestCopyDelay = 15 * time.Minute // SQS's
	// copyTimeout keeps a copy's send time close to the one in its attribute.
	copyTimeout    = 10 * time.Second
	copyLinger     = 10 * time.Millisecond
	parallelCopies = 32
	// renewalRetry is the wait after a copy was not taken, and deniedFor after it was forbidden.
	renewalRetry = 5 * time.Second
	deniedFor    = 15 * time.Minute
)

// renewals is the messages whose copies are on their way. An original is deleted
// only once its copy has been accepted, so a kill between the two duplicates it.
type renewals struct {
	queued      []duplicate
	due         time.Time
	sending     int
	deniedUntil time.Time
	warned      bool
}

// duplicate is the copy that is to take a delivery's place.
type duplicate struct {
	of    *delivery
	delay time.Duration
}

// canCopy reports whether SQS would take a copy of m with one more attribute.
func (e *engine) canCopy(m *Message) bool {
	return !e.Retry.NoRenew && !e.address.FIFO() && len(m.Attributes) < sqsrules.MaxAttributes && m.size()+renewal.MaxSize <= e.policy.maxSize
}

func (e *engine) renew(d *delivery, delay time.Duration) {
	if len(e.renewals.queued) == 0 {
		e.renewals.due = e.now.Add(copyLinger)
		e.wakeAt(e.renewals.due)
	}
	e.renewals.queued = append(e.renewals.queued, duplicate{of: d, delay: min(delay, longestCopyDelay)})
}

func (r *renewals) busy() bool { return len(r.queued)+r.sending > 0 }

func (e *engine) sendRenewals() {
	r := &e.renewals
	e.sched.NoRenewal = e.now.Before(r.deniedUntil)
	for len(r.queued) > 0 && r.sending < parallelCopies {
		if len(r.queued) < maxBatch && e.now.Before(r.due) {
			e.wakeAt(r.due)
			return
		}
		copies := e.nextCopies()
		if len(copies) == 0 {
			continue
		}
		r.sending++
		began, entries := e.now, make([]types.SendMessageBatchRequestEntry, len(copies))
		for i, c := range copies {
			entries[i] = copyOf(&c.of.Message, e.pastOf(c.of), c.delay)
		}
		var results []sqsbatch.Sent
		e.inBackground(func() (err error) {
			ctx, cancel := context.WithTimeout(e.calls, copyTimeout)
			defer cancel()
			results, err = sqsbatch.SendOnce(ctx, e.queue.client, e.queue.url, entries)
			return e.queue.renewCredentials(err)
		}, func(err error) {
			r.sending--
			e.emitCall("SendMessageBatch", e.now.Sub(began), err)
			for i, c := range copies {
				e.copied(c, results[i])
			}
		})
	}
}

func (e *engine) nextCopies() (copies []duplicate) {
	r, bytes := &e.renewals, 0
	for len(r.queued) > 0 && len(copies) < maxBatch {
		c := r.queued[0]
		if bytes += c.of.in.Size + renewal.MaxSize; bytes > sqsbatch.MaxBytes && len(copies) > 0 {
			break
		}
		if r.queued = r.queued[1:]; e.inHand(c.of) {
			copies = append(copies, c)
		}
	}
	return copies
}

func (e *engine) pastOf(d *delivery) renewal.Past {
	p := renewal.Past{
		FirstID: d.ID, FirstSent: d.SentAt, FirstReceived: d.FirstReceivedAt, At: e.polls.remote(e.now), Renewals: d.Renewals + 1,
		Failures: d.in.Failures, WaitingSince: e.polls.remote(d.in.Since), Doubted: d.in.Doubted, Quiet: d.in.Quiet,
	}
	if d.in.NotBefore.After(e.now) {
		p.NotBefore = e.polls.remote(d.in.NotBefore)
	}
	return p
}

func (e *engine) copied(c duplicate, sent sqsbatch.Sent) {
	d, r := c.of, &e.renewals
	if sent.Err == nil {
		e.log.Debug("message renewed", "message_id", d.ID, "renewed_as", sent.MessageID, "delay", c.delay)
		e.emit(d.event(EventRenewed))
		e.recordRenewal(d, sent.MessageID)
		e.polls.expect(e.now.Add(c.delay))
		if tally := d.in.Tally; !tally.Last.IsZero() {
			tally.LastOn = 0
			e.memory.note(sent.MessageID, history{tally: tally})
		}
		if e.inHand(d) {
			e.finish(d)
		} else if e.hand[d.in.ID] == nil {
			e.book.Delete(d.lease, e.now) // a lost lease's handle often still works
		}
		return
	}
	switch refusal, _ := errors.AsType[sqsbatch.EntryError](sent.Err); {
	case awserr.IsAccessDenied(sent.Err) || isKeyRefusal(sent.Err):
		if r.deniedUntil, e.sched.NoRenewal = e.now.Add(deniedFor), true; !r.warned {
			r.warned = true
			e.log.Warn("the worker may not send to its own queue, so it holds waiting messages instead of renewing them, and each stop costs them a receive; "+
				"allow sqs:SendMessage on the queue, and kms:GenerateDataKey on its key if it has one", "error", e.safeText(sent.Err))
		}
	case refusal.SenderFault:
		d.in.Renewable = false
		fallthrough
	default:
		e.logTrouble(&e.logs.sqs, "a waiting message could not be renewed, so it is held", sent.Err)
	}
	switch {
	case !e.inHand(d):
	case e.stop.leaving:
		e.letGo(d, e.sched.Leave(&d.in, e.now), errShutdown)
	default:
		e.sched.Wait(&d.in, min(c.delay, renewalRetry), board.WaitRetry, e.now)
		d.lease.Stretch(true)
	}
}

// giveUpRenewals releases what has not been sent by the end of a stop.
func (e *engine) giveUpRenewals() {
	e.renewals.deniedUntil, e.sched.NoRenewal = e.now.Add(deniedFor), true
	for _, c := range e.renewals.queued {
		if e.inHand(c.of) {
			e.letGo(c.of, e.sched.Leave(&c.of.in, e.now), errShutdown)
		}
	}
	e.renewals.queued = nil
}

func copyOf(m *Message, past renewal.Past, delay time.Duration) types.SendMessageBatchRequestEntry {
	entry := types.SendMessageBatchRequestEntry{
		MessageBody: new(string(m.Body)), DelaySeconds: int32((delay + time.Second - 1) / time.Second),
		MessageAttributes: map[string]types.MessageAttributeValue{renewal.Attribute: {DataType: new("String"), StringValue: new(past.Encode())}},
	}
	for name, a := range m.Attributes {
		value := types.MessageAttributeValue{DataType: &a.Type, BinaryValue: a.Binary}
		if a.Binary == nil {
			value.StringValue = &a.Value
		}
		entry.MessageAttributes[name] = value
	}
	if m.GroupID != "" {
		entry.MessageGroupId = new(m.GroupID)
	}
	if m.TraceHeader != "" {
		entry.MessageSystemAttributes = map[string]types.MessageSystemAttributeValue{"AWSTraceHeader": {DataType: new("String"), StringValue: new(m.TraceHeader)}}
	}
	return entry
}
