// Package breaker tells an outage from a run of bad messages, and says how much
// work may start. It is a pure state machine: it does no I/O and reads no clock.
//
// The two look alike until something succeeds. So a run of failures trips the
// breaker, and it then grants rounds of trials: one rerun of a message in hand,
// which costs no receive, and a sample of fresh messages that grows until it
// reaches past the bad ones.
package breaker

import (
	"math/rand/v2"
	"slices"
	"time"
)

const (
	firstCooldown   = time.Second
	longestCooldown = 30 * time.Second

	raisedFor          = 5 * time.Minute
	maxThresholdFactor = 4

	sampleStep    = 12 // each round tries this many more fresh messages than the last
	largestSample = 100
	// A refusal says nothing of the message, so there is less to learn from others.
	largestRefusedSample = 8

	// After an outage a sixteenth of the slots open, and twice as many at each step.
	// The steps take a fifth as long as the outage did, since a short one leaves little to warm up.
	slowStartSteps   = 4
	slowStartShare   = 5
	longestSlowStart = 2 * time.Second
)

// Ticket identifies a handler call, in the order that calls started.
type Ticket uint64

// Breaker is the state machine.
type Breaker struct {
	threshold int

	issued        Ticket
	newestSuccess Ticket   // the latest call to have started and succeeded
	run           []string // messages that have failed since the last success
	runStart      Ticket   // the earliest call of that run

	// Where failures are common, short runs come by chance, and each false alarm
	// idles the worker. So one doubles the run needed, for a while.
	raised      int
	raisedUntil time.Time

	tripped      bool
	trippedAfter Ticket // later calls are trials
	lasted       bool   // the outage has outlived its first round of trials
	refusing     bool   // the last failure was a refusal
	cooldown     time.Duration
	nextRound    time.Time
	sample       int
	fresh        int  // trials left in this round for fresh messages
	rerun        bool // this round's rerun is still to come

	openedAt, closedAt time.Time
	slowStartStep      time.Duration
}

// New returns a closed breaker that trips when that many messages fail in a row.
func New(threshold int) *Breaker {
	return &Breaker{threshold: threshold, cooldown: firstCooldown}
}

// Tripped reports whether the breaker is open or half-open.
func (b *Breaker) Tripped() bool { return b.tripped }

// Fresh is how many untried messages may yet start in this round.
func (b *Breaker) Fresh() int { return b.fresh }

// Rerun reports whether a message that has failed may start again.
func (b *Breaker) Rerun() bool { return b.rerun }

// Slots is how many of the worker's slots may be in use.
func (b *Breaker) Slots(all int, now time.Time) int {
	if b.tripped {
		return (all + 1) / 2
	}
	if steps := b.stepsTaken(now); steps < slowStartSteps {
		return max(1, all>>(slowStartSteps-steps))
	}
	return all
}

// Next is when time alone changes an answer, or the zero time for never.
func (b *Breaker) Next(now time.Time) time.Time {
	if b.tripped {
		return b.nextRound
	}
	if steps := b.stepsTaken(now); steps < slowStartSteps {
		return b.closedAt.Add((steps + 1) * b.slowStartStep)
	}
	return time.Time{}
}

// stepsTaken is how far the slow start has come.
func (b *Breaker) stepsTaken(now time.Time) time.Duration {
	if b.slowStartStep == 0 {
		return slowStartSteps
	}
	return now.Sub(b.closedAt) / b.slowStartStep
}

// Issue names a call that begins.
func (b *Breaker) Issue() Ticket {
	b.issued++
	return b.issued
}

// Follow notes a call that another breaker has named.
func (b *Breaker) Follow(call Ticket) { b.issued = call }

// Spend uses up one of the round's trials, if there is a round.
func (b *Breaker) Spend(rerun bool) {
	if rerun {
		b.rerun = false
	} else if b.fresh > 0 {
		b.fresh--
	}
}

// Succeeded reports whether this success closed the breaker. A call that began
// before the failures did proves nothing about them.
func (b *Breaker) Succeeded(call Ticket, now time.Time) (closed bool) {
	if b.tripped && call < b.runStart {
		return false
	}
	if b.tripped && !b.lasted && len(b.run) >= b.threshold {
		b.raised, b.raisedUntil = min(2*len(b.run), maxThresholdFactor*b.threshold), now.Add(raisedFor)
	}
	closed = b.tripped
	b.close(now)
	b.newestSuccess = max(b.newestSuccess, call)
	b.cooldown = firstCooldown
	return closed
}

// Failure is a call that failed in a way that an outage could explain.
type Failure struct {
	MessageID   string
	Call        Ticket
	FirstCall   Ticket // the message's first call that failed
	Unreachable bool
	Refused     bool
	RetryAfter  time.Duration
}

// Failed reports whether this failure tripped the breaker.
func (b *Breaker) Failed(f Failure, now time.Time) (tripped bool) {
	tripped = b.count(f, now)
	if b.refusing = f.Refused; b.refusing && b.tripped {
		if asked := now.Add(min(f.RetryAfter, longestCooldown)); asked.After(b.nextRound) {
			b.nextRound = asked
		}
	}
	return tripped
}

func (b *Breaker) count(f Failure, now time.Time) (tripped bool) {
	// A message that failed while later ones succeeded is itself the suspect.
	suspect := f.FirstCall < b.newestSuccess
	if b.tripped || (suspect && !f.Unreachable) {
		return false
	}
	if len(b.run) == 0 || f.Call < b.runStart {
		b.runStart = f.Call
	}
	if !slices.Contains(b.run, f.MessageID) {
		b.run = append(b.run, f.MessageID)
	}
	if f.Unreachable {
		b.runStart = b.issued + 1 // calls that started before the endpoint went down prove nothing about it
	} else if len(b.run) < b.runNeeded(now) {
		return false
	}
	b.tripped, b.trippedAfter, b.sample, b.openedAt = true, b.issued, 0, now
	b.rest(now)
	return true
}

// runNeeded is how long a run must be to trip the breaker.
func (b *Breaker) runNeeded(now time.Time) int {
	if now.Before(b.raisedUntil) {
		return b.raised
	}
	return b.threshold
}

// Inconclusive notes a call that says nothing of the downstream, such as a
// message refused as malformed. If it was a trial, another may take its place.
func (b *Breaker) Inconclusive(call Ticket) {
	if b.tripped && call > b.trippedAfter && b.fresh < b.sample {
		b.fresh++
	}
}

// RoundDue reports whether the cool-down is over.
func (b *Breaker) RoundDue(now time.Time) bool { return b.tripped && !now.Before(b.nextRound) }

// StartRound grants new trials, more of them if the last sample all failed.
func (b *Breaker) StartRound(now time.Time) {
	b.lasted = b.lasted || b.sample > 0
	if b.fresh == 0 {
		b.sample = min(b.sample+sampleStep, largestSample)
	}
	if b.refusing {
		b.sample = min(b.sample, largestRefusedSample)
	}
	b.fresh, b.rerun = b.sample, true
	b.rest(now)
}

// Hasten makes the next round due now.
func (b *Breaker) Hasten(now time.Time) { b.nextRound, b.cooldown = now, firstCooldown }

// Postpone puts a round off because a check found the downstream still out.
// Checks are cheap, so the cool-down does not grow.
func (b *Breaker) Postpone(now time.Time) {
	b.fresh, b.rerun, b.lasted, b.sample = 0, false, true, 0
	b.nextRound = now.Add(2 * firstCooldown)
}

// Healthy closes the breaker on the word of a health check, which makes
// suspects of all that have failed. Only a real success resets the cool-down.
func (b *Breaker) Healthy(now time.Time) {
	b.lasted = true
	b.close(now)
	b.issued++
	b.newestSuccess = b.issued
}

func (b *Breaker) rest(now time.Time) {
	b.nextRound = now.Add(min(b.cooldown+rand.N(b.cooldown/4), longestCooldown-rand.N(longestCooldown/10)))
	b.cooldown = min(2*b.cooldown, longestCooldown)
}

func (b *Breaker) close(now time.Time) {
	if b.lasted { // a blip needs no slow start
		b.closedAt, b.slowStartStep = now, min(now.Sub(b.openedAt)/slowStartShare, longestSlowStart)/slowStartSteps
	}
	b.tripped, b.lasted, b.fresh, b.rerun, b.run = false, false, 0, false, b.run[:0]
}
