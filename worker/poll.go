package worker

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/google/uuid"

	"github.com/sqsward/sqsward/internal/aws/awserr"
	"github.com/sqsward/sqsward/internal/aws/queueinfo"
	"github.com/sqsward/sqsward/worker/internal/intake"
	"github.com/sqsward/sqsward/worker/internal/lease"
)

const (
	firstPollBackoff   = 100 * time.Millisecond
	longestPollBackoff = 20 * time.Second
	// shortestEmptyPoll keeps the worker from spinning on a stand-in that does not wait.
	shortestEmptyPoll = 250 * time.Millisecond

	// maxUnfinished stops intake when deletes, or duplicates that wait, pile up.
	maxUnfinished = 1000
	// emptyPollsNeeded is more than one because a long poll can miss messages.
	emptyPollsNeeded = 2
)

// polls is the state of intake.
type polls struct {
	ctx   context.Context
	abort context.CancelFunc // only when the grace has run out: SQS may still hand a dead poll a message

	open      int
	requested int
	proven    bool // one has succeeded
	drained   bool // the last one came back short
	openedAt  time.Time

	failures   int
	trouble    failureStreak
	key        keyRefusals
	notBefore  time.Time
	unanswered []*poll // FIFO polls to repeat under the same attempt id

	empties     int       // in a row, with nothing in hand or due back
	lastRetryAt time.Time // when the last message that we hid reappears
}

// poll is one ReceiveMessage call.
type poll struct {
	asked      int
	wait       time.Duration
	visibility time.Duration
	attemptID  *string
	began      time.Time
	idle       bool // the worker had nothing left to do when it began

	messages     []received
	ended        time.Time
	err          error
	partitionErr error
}

func pollBackoff(failures int) time.Duration {
	delay := min(firstPollBackoff<<min(failures-1, 10), longestPollBackoff)
	return delay/2 + rand.N(delay/2)
}

// poll opens as many polls as there is room for.
func (e *engine) poll() {
	if e.whyClosed() != "" || !e.makeRoom() || e.intakeBlocked() {
		return
	}
	if e.now.Before(e.polls.notBefore) {
		e.wakeAt(e.polls.notBefore)
		return
	}
	need := e.polls.key.limit(e.need())
	for {
		need.Open, need.Requested = e.polls.open, e.polls.requested
		asked := e.gauge.Ask(need)
		if asked == 0 {
			return
		}
		p := e.newPoll(asked)
		e.polls.open++
		e.polls.openedAt, e.aside.nextPoll = e.now, e.now.Add(asidePollInterval)
		e.polls.requested += p.asked
		e.crew.run(func() {
			p.messages, p.err = e.queue.receive(e.polls.ctx, p)
			p.ended = time.Now()
			p.partitionErr = e.runner.partition(p.messages)
			e.post(p)
		})
	}
}

// whyClosed is the reason why the worker has been told to take no messages, or "".
func (e *engine) whyClosed() string {
	if e.stop.begun {
		return "stopping"
	}
	return cmp.Or(e.pause.reason, e.gate.Reason())
}

func (e *engine) intakeBlocked() bool {
	unfinished := e.book.Len() - len(e.hand.all) + e.hand.count[delayed]
	return unfinished > maxUnfinished+2*e.capacity(e.Concurrency) || e.deletesBehind() || e.writesBehind() || e.awaitingStore() || e.isolating()
}

func (e *engine) need() intake.Need {
	inLine := e.waitingForSlots()
	waiting := inLine + e.hand.count[following] - e.hand.behindKept()
	need := intake.Need{Bytes: e.MaxBytes - e.hand.bytes}
	if e.aside.on {
		need.Room = e.asideRoom()
		return need
	}
	if e.breaker.Tripped() {
		need.Room = min(e.breaker.Fresh(), e.slots-e.busySlots()) - inLine
		need.Bytes = max(need.Bytes, 1) // held messages must not crowd out the trial that would free them
		return need
	}
	if e.slots == 0 {
		return need
	}
	need.Prefetch = e.gauge.Prefetch(e.capacity(e.slots), e.MaxBytes)
	// Followers cannot fill a free slot, so a few batches of them do not stop intake.
	need.Room = e.capacity(e.slots-e.busySlots()) + need.Prefetch - max(inLine, waiting-(maxBatch-1)*e.capacity(e.slots))
	if e.lanes.Limit.Full() {
		need.Room++ // or a message that is always refused would be the only probe
	}
	// A breaker needs several different messages to learn of an outage, and a lowered limit must not deny it them.
	refused := !e.failingSince.IsZero() && e.lastFailure.Refused && e.busySlots() == 0
	if refused && len(e.hand.all)-e.hand.count[following] < e.Breaker.Threshold && !e.Breaker.Disabled {
		need.Room = max(need.Room, 1)
	}
	if e.limiter != nil {
		soon := e.capacity(max(1, int(e.RateLimit/2)))
		need.Room, need.Prefetch = min(need.Room, soon-waiting), min(need.Prefetch, soon)
	}
	return need
}

func (e *engine) newPoll(asked int) *poll {
	p := &poll{asked: asked, wait: e.PollWait, visibility: e.policy.visibility, began: e.now, idle: e.idle()}
	if e.UntilEmpty {
		p.wait = time.Second
	}
	if e.polls.key > 0 {
		p.visibility = max(p.visibility, keyProbeVisibility)
	}
	if !e.address.FIFO() {
		return p
	}
	// If the last answer was lost, its id gets those messages back at no cost.
	// That is safe only while they are still hidden, and so not someone else's.
	for len(e.polls.unanswered) > 0 {
		failed := e.polls.unanswered[0]
		e.polls.unanswered = e.polls.unanswered[1:]
		if e.now.Sub(failed.began) < min(failed.visibility/2, time.Minute) {
			p.attemptID, p.began = failed.attemptID, failed.began
			return p
		}
	}
	p.attemptID = aws.String(uuid.NewString())
	return p
}

func (p *poll) apply(e *engine) {
	open := e.polls.open
	e.polls.open--
	e.polls.requested -= p.asked
	if p.err != nil && e.polls.ctx.Err() != nil {
		return
	}
	e.emitCall("ReceiveMessage", p.ended.Sub(p.began), p.err)
	if p.err != nil {
		e.pollFailed(p)
		return
	}
	if !e.polls.proven && e.policy.denied != nil {
		e.announce() // only now is it clear that we may use the queue at all
	}
	if e.polls.failures > 0 {
		e.sqsLog.succeeded(e.log, "receiving from SQS works again")
	}
	e.polls.proven, e.polls.failures, e.polls.trouble = true, 0, failureStreak{}
	e.gauge.Polled(p.asked, len(p.messages), open, slices.ContainsFunc(p.messages, waitedLong))
	e.polls.drained = len(p.messages) < p.asked
	if next := p.began.Add(shortestEmptyPoll); len(p.messages) == 0 && next.After(e.polls.notBefore) {
		e.polls.notBefore = next
	}
	e.noticeKeyWorks(p)
	e.admit(p)
	e.noticeEmpty(p)
}

// waitedLong reports whether a message lay in the queue for over a second before
// this, its first receive. Both times are SQS's, so our clock plays no part.
func waitedLong(m received) bool {
	return m.ReceiveCount == 1 && !m.SentAt.IsZero() && m.FirstReceivedAt.Sub(m.SentAt) > time.Second
}

func (e *engine) pollFailed(p *poll) {
	if isKeyRefusal(p.err) {
		e.keyRefused(p.err)
		return
	}
	if !e.polls.proven && !mayHeal(p.err) && isRefusal(p.err) {
		e.beginStop(fmt.Errorf("receive from queue %s: %w", e.address.Name, p.err))
		return
	}
	if p.attemptID != nil {
		e.polls.unanswered = append(e.polls.unanswered, p)
	}
	if !e.now.Before(e.polls.notBefore) { // polls that fail together count once
		e.polls.failures++
		e.polls.notBefore = e.now.Add(pollBackoff(e.polls.failures))
	}
	e.polls.trouble.extend(e.now, "receiving from SQS fails: "+e.safeText(p.err))
	e.gauge.Failed()
	e.logTrouble(&e.sqsLog, "a call to SQS failed; trying again", p.err)
}

// admit takes a poll's messages in hand.
func (e *engine) admit(p *poll) {
	if p.partitionErr != nil {
		e.logTrouble(&e.userLog, "Partition panicked; the message has no partition", p.partitionErr)
	}
	heads := make([]*delivery, 0, len(p.messages))
	for i := range p.messages {
		m := p.messages[i].Message
		m.MaxReceives = e.policy.maxReceives
		e.gauge.Received(m.size())
		receipt := lease.Receipt{MessageID: m.ID, Handle: p.messages[i].handle, RequestedAt: p.began, Visibility: p.visibility}
		l, finished := e.book.Keep(receipt, p.ended)
		switch d := e.hand.all[m.ID]; {
		case finished:
		case d != nil:
			d.lease, d.ReceiveCount = l, max(d.ReceiveCount, m.ReceiveCount)
		case e.memory.recall(m.ID).handled:
			e.memory.forget(m.ID)
			e.book.Delete(l, e.now)
			e.emit(m.event(EventDuplicate))
		default:
			if d = (&delivery{Message: m, lease: l, since: e.now}); e.hand.take(d, p.messages[i].partition) {
				heads = append(heads, d)
			}
		}
	}
	// Only now, so that a head which is turned away takes its followers along.
	for _, d := range heads {
		e.line(d)
	}
}

// idle reports whether the worker has finished with every message it has seen.
func (e *engine) idle() bool {
	return len(e.hand.all) == 0 && e.book.Len() == 0 && !e.now.Before(e.polls.lastRetryAt)
}

// noticeEmpty ends an UntilEmpty run when polls and counts agree.
func (e *engine) noticeEmpty(p *poll) {
	if len(p.messages) > 0 {
		e.polls.empties = 0
	}
	if !e.UntilEmpty || len(p.messages) > 0 || !p.idle {
		return
	}
	if e.polls.empties++; e.polls.empties%emptyPollsNeeded != 0 {
		return
	}
	e.polls.notBefore = e.now.Add(attributesTimeout) // a poll opened now would hold up the exit
	e.readQueue(func(info queueinfo.Info, err error) {
		e.polls.notBefore = e.now
		switch empty := awserr.IsAccessDenied(err) || (err == nil && info.Depth.Total() == 0); {
		case empty && e.idle():
			e.log.Info("the queue is empty")
			e.beginStop(nil)
		case err == nil && e.polls.empties == emptyPollsNeeded:
			e.log.Info("waiting for the queue's counts to reach zero", "visible", info.Depth.Visible, "in_flight", info.Depth.InFlight, "delayed", info.Depth.Delayed)
		}
	})
}
