package worker

import (
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/sqsward/sqsward/worker/internal/decide"
	"github.com/sqsward/sqsward/worker/internal/lanes"
)

const (
	// heldVisibility saves heartbeats on queues with a short visibility timeout.
	heldVisibility = 30 * time.Second

	// A refused message rests for firstRest, and 1.6 times as long for each strike
	// or each point of evidence, whichever are more. Where a rate limit refuses most
	// calls, bad luck adds little to either, and so leaves no message waiting long.
	firstRest   = 100 * time.Millisecond
	longestRest = 30 * time.Second

	// maxKept is how many messages may be kept for a downstream that is not taking
	// them. Any more are parked in the queue, which costs them a receive.
	maxKept = 2000
	// A worker whose whole handler is down may itself be the trouble, so it hides
	// less from its fleet: one failed message for each slot and heldBeyondSlots
	// more, and maxParkedInOutage parked.
	heldBeyondSlots   = 100
	maxParkedInOutage = 1000

	// fairChances is how many handler times a message must have been kept before
	// its refusals can be held against it.
	fairChances = 10
	// crowdedFor is how many handler times of refusals, with no success between them, count as one.
	crowdedFor = 30
	// asideHolds is how many holds a message on its last receive gets in a worker
	// that is known to be doing worse than the others.
	asideHolds = 4
)

// hold keeps a message that was refused, or that failed during an outage.
func (e *engine) hold(d *delivery, a *attempt, atLimit bool) {
	nothingTaken := d.failure != nil && !d.lane.SucceededSince(d.failure.at)
	if d.failure == nil {
		// The time that a long job ran is no part of its hold.
		d.since = e.now
	}
	a.held, a.repeat = true, a.Refused && d.refusals > 0
	if a.Refused {
		d.refusals++
	}
	d.failure, d.notBefore = a, e.now.Add(a.RetryAfter)
	e.reportFailure(d, a, nil)
	d.lease.Stretch(heldVisibility)
	switch {
	case e.lanes.Down(d.lane):
		e.hand.move(d, held)
	case atLimit && d.evidence < lanes.SlightEvidence:
		e.rest(d, a.RetryAfter) // the limit paces the next try
	default:
		if nothingTaken {
			d.strikes++
		}
		e.rest(d, max(a.RetryAfter, restAfter(max(float64(d.strikes), d.evidence))))
	}
}

// addEvidence weighs a refusal. With no success since the last one, other workers
// may only have filled the downstream, which can last for many handler times.
func (e *engine) addEvidence(d *delivery, evidence float64) {
	d.evidence += evidence
	if d.failure != nil && !d.lane.SucceededSince(d.failure.at) {
		evidence *= min(1, float64(e.now.Sub(d.failure.at))/float64(crowdedFor*e.gauge.HandlerTime()+1))
	}
	d.proof += evidence
}

func restAfter(strikes float64) time.Duration {
	delay := time.Duration(min(float64(firstRest)*math.Pow(1.6, strikes), float64(longestRest)))
	return delay - rand.N(delay/4)
}

// rest keeps a message that has failed out of its lane's line for a while.
func (e *engine) rest(d *delivery, delay time.Duration) {
	d.notBefore = e.now.Add(delay)
	d.resume = func() {
		if e.lanes.Down(d.lane) {
			e.hand.move(d, held)
		} else {
			e.line(d)
		}
	}
	e.hand.move(d, resting)
}

// resumeHeld puts what was held back in line, wherever no breaker is still open.
func (e *engine) resumeHeld() {
	for _, l := range slices.Clone(e.lanes.Active()) {
		if e.lanes.Down(l) {
			continue
		}
		for _, d := range slices.Clone(l.Held) {
			if delay := d.notBefore.Sub(e.now); delay > heldVisibility && !d.failure.Refused && !d.onLastReceive() {
				e.giveBack(d, delay) // a long Retry-After is better spent in the queue
			} else {
				e.rest(d, delay)
			}
		}
	}
}

// keepsTooMuch always allows one message, as there may be no other to try.
func (e *engine) keepsTooMuch() bool {
	kept := e.hand.kept() + e.hand.behindKept()
	if e.breaker.Tripped() {
		return e.hand.count[held] > e.capacity(e.Concurrency)+heldBeyondSlots || kept > e.mostKept() || (kept > 1 && e.hand.bytes > e.MaxBytes)
	}
	// The partitions that work need bytes too.
	return kept > e.mostKept() || (kept > 1 && e.hand.bytes > e.MaxBytes/2 && e.keptBytes() > e.MaxBytes/2)
}

// mostKept has room for every batch that was running when the refusals began.
func (e *engine) mostKept() int { return maxKept + e.Batch.Size*e.Concurrency }

func (e *engine) keptBytes() (bytes int) {
	for _, d := range e.hand.all {
		if d.isKept() || (d.place == following && e.hand.groups[d.GroupID][0].isKept()) {
			bytes += d.bytes
		}
	}
	return bytes
}

// makeRoom parks what is over the bounds, so that intake can reach the messages
// behind it. It reports false if it cannot, and intake must then wait.
func (e *engine) makeRoom() bool {
	for e.keepsTooMuch() {
		if e.breaker.Tripped() && (e.outage.refused || e.outage.parked >= maxParkedInOutage) {
			return false
		}
		d := e.nextToPark()
		if d == nil {
			return false
		}
		e.outage.parked++
		e.parkedIn[d.lane.Key] = true
		e.book.Park(d.lease, d.lane.Key, e.now.Add(e.Breaker.MaxHold), d.notBefore, e.now)
		e.letGo(d)
	}
	return true
}

// nextToPark is a message that can afford the receive, from the fullest lane.
func (e *engine) nextToPark() *delivery {
	l := slices.MaxFunc(e.lanes.Active(), func(a, b *lane) int { return a.Idle() - b.Idle() })
	var spare *delivery
	for _, line := range [][]*delivery{l.Waiting, l.Held, e.hand.timed} {
		for _, d := range slices.Backward(line) {
			// One that rests after a refusal or two is only throttled, and intake can wait for it.
			if d.lane != l || !d.isKept() || d.onLastReceive() || (d.place == resting && d.evidence < lanes.SomeEvidence) {
				continue
			}
			if d.ReceiveCount == 1 {
				return d
			}
			if spare == nil || d.ReceiveCount < spare.ReceiveCount {
				spare = d
			}
		}
	}
	return spare
}

// recallParked brings back the parked messages of each partition that is taking
// messages again. Those still in hand are the sample that tells.
func (e *engine) recallParked() {
	if len(e.parkedIn) == 0 || e.breaker.Tripped() {
		return
	}
	refused := map[string]int{}
	for _, d := range e.hand.all {
		switch {
		case d.lane.Open():
			refused[d.lane.Key] = e.Breaker.Threshold
		case d.evidence >= lanes.SomeEvidence:
			refused[d.lane.Key]++
		}
	}
	before := len(e.parkedIn)
	maps.DeleteFunc(e.parkedIn, func(key string, _ bool) bool { return refused[key] < e.Breaker.Threshold })
	if len(e.parkedIn) < before {
		e.book.Recall(e.now, e.parkedIn)
	}
}

// expireHolds deals with what has been kept for too long.
func (e *engine) expireHolds() {
	var overdue []*delivery
	singledOut := map[*lane]int{}
	for _, d := range e.hand.all {
		if e.isSingledOut(d) {
			singledOut[d.lane]++
		}
		if !d.isKept() && (d.place != waiting || (d.failure == nil && !e.breaker.Tripped())) {
			continue
		}
		d.lease.Stretch(heldVisibility)
		if e.now.Sub(d.since) >= e.Breaker.MaxHold {
			overdue = append(overdue, d)
		}
	}
	for _, d := range overdue {
		switch decide.AfterLongHold(decide.Held{
			Throttled:   d.refusals > 0 || (d.failure == nil && d.lane.Refusing()) || !e.lanes.Down(d.lane),
			Moving:      d.lane.Moving(e.now.Add(-e.Breaker.MaxHold)) && !e.aside.on,
			SingledOut:  e.isSingledOut(d),
			Alone:       singledOut[d.lane] < e.Breaker.Threshold,
			Early:       e.isEarly(d),
			LastReceive: d.onLastReceive(),
		}) {
		case decide.Retry:
			e.release(d, errHoldExpired)
		case decide.FailForGood:
			d.failure.held, d.failure.repeat = false, false
			e.failForGood(d, d.failure)
		}
	}
}

func (e *engine) isSingledOut(d *delivery) bool {
	return d.proof > 0 && e.lanes.SinglesOut(d.lane, d.proof, e.memory.recall(d.ID).firstFailure, e.now)
}

// isEarly reports whether d has had too few chances to be given up on.
func (e *engine) isEarly(d *delivery) bool {
	age := e.now.Sub(d.since)
	return age < fairChances*e.gauge.HandlerTime() ||
		(d.refusals == 1 && d.failure.RetryAfter > 0) ||
		(e.aside.on && age < asideHolds*e.Breaker.MaxHold)
}

// release gives back a message that is not running, with no backoff of our own.
func (e *engine) release(d *delivery, why error) {
	var delay time.Duration
	if d.failure != nil && !d.onLastReceive() {
		delay = max(0, d.failure.at.Add(d.failure.RetryAfter).Sub(e.now))
	}
	e.explainUnrun(d, why)
	e.giveBack(d, delay)
}
