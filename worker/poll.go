package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/google/uuid"

	"github.com/sqsward/sqsward/internal/aws/awserr"
	"github.com/sqsward/sqsward/internal/aws/queueinfo"
	"github.com/sqsward/sqsward/worker/internal/intake"
	"github.com/sqsward/sqsward/worker/internal/sched"
)

const (
	firstPollBackoff   = 100 * time.Millisecond
	longestPollBackoff = 20 * time.Second
	// shortestEmptyPoll keeps the worker from spinning on a stand-in that does not wait.
	shortestEmptyPoll = 250 * time.Millisecond

	// maxUnfinished stops intake when deletes or renewals pile up.
	maxUnfinished = 1000
	// mostInFlight is well below the 120,000 messages that SQS hides, as its count lags.
	mostInFlight = 80_000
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
	lastRetryAt time.Time // when the last message that we gave back reappears

	owed        int           // receives that messages on their way to the dead-letter queue need, outage or not
	clockOffset time.Duration // how far SQS's clock is ahead of ours
}

// expect notes when a message that has been given back will reappear.
func (p *polls) expect(at time.Time) {
	if at.After(p.lastRetryAt) {
		p.lastRetryAt = at
	}
}

// local puts a time of SQS's on our clock, and remote one of ours on SQS's.
func (p *polls) local(t time.Time) time.Time  { return shifted(t, -p.clockOffset) }
func (p *polls) remote(t time.Time) time.Time { return shifted(t, p.clockOffset) }

func shifted(t time.Time, by time.Duration) time.Time {
	if t.IsZero() {
		return t
	}
	return t.Add(by)
}

// poll is one ReceiveMessage call.
type poll struct {
	asked      int
	wait       time.Duration
	visibility time.Duration
	attemptID  *string
	began      time.Time
	idle       bool // the worker had nothing left to do when it began

	messages     []*delivery
	ended        time.Time
	err          error
	partitionErr error
	clockOffset  time.Duration
}

func pollBackoff(failures int) time.Duration {
	delay := min(firstPollBackoff<<min(failures-1, 10), longestPollBackoff)
	return delay/2 + rand.N(delay/2)
}

// poll opens as many polls as there is room for.
func (e *engine) poll() {
	if e.whyClosed() != "" || e.intakeBlocked() {
		return
	}
	if e.now.Before(e.polls.notBefore) {
		e.wakeAt(e.polls.notBefore)
		return
	}
	need := e.polls.key.limit(e.appetite())
	for {
		need.Open, need.Requested = e.polls.open, e.polls.requested
		asked := e.gauge.Ask(need)
		if asked == 0 {
			return
		}
		p := e.newPoll(asked)
		e.polls.open++
		e.polls.openedAt, e.polls.owed = e.now, max(0, e.polls.owed-asked)
		e.polls.requested += p.asked
		e.crew.run(func() {
			p.messages, p.err = e.queue.receive(e.polls.ctx, p)
			p.ended = time.Now()
			p.partitionErr = e.runner.sort(p.messages, e.limits)
			e.runner.records.recall(e.calls, p.messages)
			e.post(p)
		})
	}
}

// whyClosed is the reason why the worker has been told to take no messages, or "".
func (e *engine) whyClosed() string {
	if e.stop.begun {
		return "stopping"
	}
	return cmp.Or(e.pause.reason, e.seen.unready, e.worker.whyClosed())
}

func (e *engine) intakeBlocked() bool {
	unfinished := e.book.Len() - len(e.hand) + e.sched.Count(sched.Settling)
	// With no renewal, what waits stays in flight, and at SQS's limit no worker would get anything.
	crowded := e.policy.inFlight >= mostInFlight && e.sched.Held(e.now) > e.sched.Capacity(e.Concurrency)+maxUnfinished
	return unfinished > maxUnfinished+2*e.sched.Capacity(e.Concurrency) || crowded || e.deletesBehind() || e.writesBehind() || e.awaitingStore()
}

// awaitingStore reports whether intake must wait for the idempotency store. The
// messages in hand keep asking it. With nobody to ask, one poll has to go.
func (e *engine) awaitingStore() bool {
	return e.runner.claims != nil && e.runner.claims.down.Load() && e.sched.Count(sched.Waiting)+len(e.sched.Calls()) > e.sched.StuckCalls()
}

// appetite is the scheduler's room, and how much of it is for later.
func (e *engine) appetite() intake.Need {
	need := intake.Need{Bytes: e.MaxBytes - e.sched.Bytes()}
	if !e.sched.Down() {
		need.Prefetch = min(e.gauge.Prefetch(e.sched.Capacity(e.sched.Slots()), e.MaxBytes), e.limits.lately(e.now))
	}
	need.Room = max(e.sched.Room(need.Prefetch, e.now), min(e.polls.owed, maxBatch))
	if e.RateLimit > 0 {
		soon := e.sched.Capacity(max(1, int(e.RateLimit/2)))
		need.Room, need.Prefetch = min(need.Room, soon-e.sched.Ready(e.now)), min(need.Prefetch, soon)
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
		e.logs.sqs.succeeded(e.log, "receiving from SQS works again")
	}
	e.polls.proven, e.polls.failures, e.polls.trouble = true, 0, failureStreak{}
	e.gauge.Polled(p.asked, len(p.messages), open, slices.ContainsFunc(p.messages, func(d *delivery) bool { return d.in.Late }))
	e.polls.drained = len(p.messages) < p.asked
	if next := p.began.Add(shortestEmptyPoll); len(p.messages) == 0 && next.After(e.polls.notBefore) {
		e.polls.notBefore = next
	}
	e.noticeKeyWorks(p)
	// An answer's date is in whole seconds, and may be slow to come.
	if e.polls.clockOffset = p.clockOffset; p.clockOffset.Abs() < 3*time.Second {
		e.polls.clockOffset = 0
	}
	if p.partitionErr != nil {
		e.logTrouble(&e.logs.user, "Partition panicked; the message has no partition", p.partitionErr)
	}
	e.admit(p)
	e.noticeEmpty(p)
}

func (e *engine) pollFailed(p *poll) {
	if isKeyRefusal(p.err) {
		e.keyRefused(p.err)
		return
	}
	if errors.Is(p.err, errAttributeMissing) || (!e.polls.proven && !mayHeal(p.err) && isRefusal(p.err)) {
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
	e.logTrouble(&e.logs.sqs, "a call to SQS failed; trying again", p.err)
}

// idle reports whether the worker has finished with every message it has seen.
func (e *engine) idle() bool {
	return len(e.hand) == 0 && e.book.Len() == 0 && !e.now.Before(e.polls.lastRetryAt)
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
