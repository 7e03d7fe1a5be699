package worker

import (
	"context"
	"time"

	"github.com/sqsward/sqsward/internal/store/evidence"
)

const (
	// stuckAfter is how long a handler may run on after its context has ended.
	stuckAfter = 10 * time.Second
	// backlogMemory is how long a poll can take and still be expected to bring messages.
	backlogMemory = 250 * time.Millisecond
)

// line puts a delivery in line for a slot, unless it is known to be bad.
func (e *engine) line(d *delivery) {
	switch {
	case e.memory.recall(d.ID).skip.Covers(d.ReceiveCount):
		e.releaseBad(d)
	case d.runsAlone:
		e.hand.move(d, isolated)
	default:
		d.linedAt = e.now
		e.hand.move(d, waiting)
	}
}

// allowedSlots is the least of all the limits. Dispatch and intake both follow it.
func (e *engine) allowedSlots() int {
	if e.member == nil {
		return e.ownSlots()
	}
	return min(e.ownSlots(), e.member.allowance())
}

func (e *engine) ownSlots() int { return min(e.breakerSlots(), e.lanes.Limit.Limit()) }

// waitingForSlots leaves out the messages of partitions that are down or slow.
func (e *engine) waitingForSlots() int {
	return e.lanes.Waiting(e.now) + len(e.hand.isolated)
}

// breakerSlots is how many handlers the breaker lets run. Long jobs and stuck
// handlers do not take the trials' share, or no trial could end the outage.
func (e *engine) breakerSlots() int {
	return min(e.breaker.Slots(e.Concurrency, e.now)+e.outage.olderCalls, e.Concurrency)
}

// tellPool says how many slots this worker has work for.
func (e *engine) tellPool() {
	if e.member == nil {
		return
	}
	demand := e.busySlots()
	if !e.breaker.Tripped() && e.mayStart() {
		demand += e.slotsFor(e.waitingForSlots())
		// A busy queue keeps its slots for as long as a poll should take to fill them.
		if forget := e.polls.openedAt.Add(backlogMemory); !e.polls.drained && e.now.Before(forget) {
			// One message a call says little of a FIFO queue's depth.
			if demand += e.slotsFor(e.polls.requested); !e.address.FIFO() && e.polls.open > 0 {
				demand = e.Concurrency
			}
			e.wakeAt(forget)
		}
	}
	if e.limiter != nil {
		demand = min(demand, e.busySlots()+1) // the rest wait for the limit, not for slots
	}
	e.member.want(min(demand, e.ownSlots()), e.slots)
	e.member.reserve(e.needsPoolIdle(), e.hand.stuckSlots)
}

// dispatch fills the free slots.
func (e *engine) dispatch() {
	for e.busySlots() < e.slots && e.mayStart() {
		d := e.nextToRun()
		if d == nil || !e.withinRate() || (e.member != nil && !e.member.acquire(d.runsAlone)) {
			return
		}
		if e.limiter != nil {
			e.limiter.AllowN(e.now, 1)
		}
		e.launch(d)
	}
}

func (e *engine) nextToRun() *delivery {
	if !e.isolating() {
		d, _ := e.lanes.Next(e.now, e.isDue)
		if d == nil || !d.runsAlone {
			return d
		}
		e.hand.move(d, isolated) // it was held, and its trial is due
	}
	if e.runningAlone || e.hand.count[running] > e.hand.stuck {
		return nil
	}
	return e.hand.isolated[0]
}

func (e *engine) withinRate() bool {
	if e.limiter == nil {
		return true
	}
	short := 1 - e.limiter.TokensAt(e.now)
	if short <= 0 {
		return true
	}
	e.wakeAt(e.now.Add(time.Duration(min(short/e.RateLimit, 1)*float64(time.Second)) + 1))
	return false
}

func (e *engine) launch(d *delivery) {
	from := d.place
	j := e.newJob(d)
	j.call = e.lanes.Start(d.lane, from == held || (j.alone && d.failure != nil), d.refusals == 0)
	e.runningAlone = j.alone
	if e.Batch.Size > 0 {
		e.launchBatch(j, from)
		return
	}
	e.jobs <- j
	if e.spawned < e.hand.count[running] {
		e.spawned++
		go e.work()
	}
}

// newJob marks d as running.
func (e *engine) newJob(d *delivery) *job {
	d.job = &job{delivery: d, message: d.Message, runner: e.runner, alone: d.runsAlone}
	d.started, d.deadline = e.now, e.now.Add(e.Timeout)
	e.hand.move(d, running)
	e.tellOperators(d, evidence.Pending, "")
	return d.job
}

// work is a slot's goroutine. Its stack and its context serve job after job,
// until an interruption spends the context and a new goroutine takes over.
func (e *engine) work() {
	ctx, cancel := context.WithCancelCause(e.runner.base)
	defer cancel(nil)
	var unreported *job
	defer func() {
		if unreported != nil { // interrupted, or the handler called runtime.Goexit
			e.post(unreported)
			go e.work()
		}
	}()
	for j := range e.jobs {
		unreported = j
		j.interruptWith(cancel)
		e.runner.run(ctx, j)
		j.interruptWith(nil)
		if ctx.Err() != nil {
			return
		}
		unreported = nil
		e.post(j)
	}
}

// interrupt ends the context of a running handler.
func (e *engine) interrupt(d *delivery, why error) {
	d.job.interrupt(why)
	if e.now.Before(d.deadline) {
		d.deadline = e.now
	}
}

// watchHandlers names those that ignore their context. Go cannot kill them, so
// each keeps its slot and its message, which must not run twice at once.
func (e *engine) watchHandlers() {
	for _, d := range e.hand.all {
		if d.place != running || d.stuck {
			continue
		}
		e.noteJobLength(e.now.Sub(d.started))
		if e.now.Sub(d.deadline) >= stuckAfter {
			d.stuck = true
			e.hand.stuck++
			e.runningAlone = e.runningAlone && !d.job.alone // or nothing would ever run again
			if d.job.sharesSlot {
				continue
			}
			e.hand.stuckSlots++
			e.log.Error("a handler is ignoring its context, and counts towards the concurrency until it returns", "message_id", d.ID, "overdue", e.now.Sub(d.deadline).Round(time.Second))
			e.emit(d.event(EventHandlerStuck))
		}
	}
}

// noteJobLength warns, once, that a stop would cut jobs like this one short.
func (e *engine) noteJobLength(length time.Duration) {
	if length > e.ShutdownTimeout && e.longestJob <= e.ShutdownTimeout && !e.stop.begun {
		e.log.Warn("a job has run for longer than the shutdown timeout, so each stop may cut such jobs short and spend an attempt; "+
			"raise shutdown_timeout and the platform's stop timeout, or on ECS turn on ecs.protection", "shutdown_timeout", e.ShutdownTimeout)
	}
	e.longestJob = max(e.longestJob, length)
}

// delay keeps a delivery in hand without a slot, and calls resume after delay.
func (e *engine) delay(d *delivery, delay time.Duration, resume func()) {
	e.hand.move(d, nowhere)
	d.notBefore, d.resume = e.now.Add(delay), resume
	e.hand.move(d, delayed)
}

func (e *engine) resumeDelayed() {
	for len(e.hand.timed) > 0 {
		d := e.hand.timed[0]
		if e.now.Before(d.notBefore) {
			e.wakeAt(d.notBefore)
			return
		}
		d.resume()
	}
}
