// Package limit learns how many calls a downstream takes at once. It is a pure
// state machine: it does no I/O and reads no clock.
//
// When most calls are refused, the limit falls to those that are still running.
// After a wait it rises again, and the calls that it lets in are probes. Each time
// that the probes pass, the step doubles and the wait shrinks; each time that one
// is refused, the wait doubles. If refusals stay as common as successes, the
// downstream counts calls a minute, and the calls are paced instead.
package limit

import (
	"math/bits"
	"math/rand/v2"
	"time"
)

const (
	shortestWait = 10 * time.Millisecond
	longestWait  = 10 * time.Second
	// A Retry-After may be about one tenant, so it holds the others up no longer.
	longestRetryAfter = 30 * time.Second

	// A majority of the last so many calls must be refused, or time out, to lower the limit.
	refusalWindow = 7
	timeoutWindow = 5
	// After an outage a sixteenth of the slots open, and twice as many at each step.
	slowStartSteps   = 4
	longestSlowStart = 500 * time.Millisecond
	// cautiousRise is how many timeouts pass between rises while calls take over half of one.
	cautiousRise = 8
	// longestRest is how long calls stop when even a lone one times out.
	longestRest = time.Minute
	// shortestRun is how many successes a proven level is remembered for, at the least.
	shortestRun = 16
)

// Adaptive is the state machine.
type Adaptive struct {
	ceiling  int
	limit    int
	accepted int // calls beyond this many are not known to be taken

	step              int
	wait              time.Duration
	raiseAt, raisedAt time.Time
	probes            int // how many of the next calls above accepted are probes

	// Trouble that has nothing to do with load must not wear the limit down.
	refusals, timeouts window
	loweredAt          time.Time
	pace               pace
	rand               *rand.Rand

	// The most calls at once that have succeeded, in this run of successes and in the last.
	proven    [2]int
	successes int

	full       bool // the last probe was refused
	yieldUntil time.Time

	handlerTime, refusalTime time.Duration
	latest                   time.Duration // how long the last success took, since the last timeout
	timeout                  time.Duration // set while recovering from timeouts
}

// Call is what the limit needs to remember of a call that is running.
type Call struct {
	level    int // calls running when it began, itself included
	probe    bool
	refill   bool
	began    time.Time
	unproven bool // no call has lately succeeded beside so many others
}

// window is the latest results, newest in the lowest bit.
type window uint8

func (w *window) note(bad bool) {
	if *w <<= 1; bad {
		*w |= 1
	}
}

func (w window) majority(size int) bool { return 2*bits.OnesCount8(uint8(w)&(1<<size-1)) > size }

// AtLimit reports whether the load alone would explain a refusal of the call.
func (c Call) AtLimit() bool { return (c.probe || c.unproven) && c.level > 1 }

// Early reports whether the call began ahead of the pace, in the place of one that had ended.
func (c Call) Early() bool { return c.refill }

// New returns a limit that starts at its ceiling.
func New(ceiling int, random *rand.Rand) *Adaptive {
	return &Adaptive{ceiling: ceiling, limit: ceiling, accepted: ceiling, step: 1, rand: random}
}

// Limit is how many calls to plan for.
func (a *Adaptive) Limit() int { return max(a.limit, 1) }

// HandlerTime is how long successes have lately taken, or 0 before the first.
func (a *Adaptive) HandlerTime() time.Duration { return a.handlerTime }

// Full reports whether the downstream is known to take no more.
func (a *Adaptive) Full() bool { return a.full }

// Lowered reports whether calls are being held back.
func (a *Adaptive) Lowered() bool { return a.limit < a.ceiling || a.pace.on }

// Overloaded reports whether the limit is down because calls timed out.
func (a *Adaptive) Overloaded() bool { return a.timeout > 0 }

// Paced is when the pace next lets a call start.
func (a *Adaptive) Paced() time.Time { return a.pace.next }

// Allows reports whether one more call may start.
func (a *Adaptive) Allows(running int, now time.Time) bool {
	return running < a.limit && !now.Before(a.yieldUntil) && !now.Before(a.pace.next)
}

// Advance raises the limit if that is due, and returns when time alone next
// changes an answer, or the zero time for never.
func (a *Adaptive) Advance(now time.Time) time.Time {
	for a.accepted < a.ceiling && !now.Before(a.raiseAt) {
		a.raise()
	}
	var next time.Time
	if a.accepted < a.ceiling {
		next = a.raiseAt
	}
	for _, t := range []time.Time{a.yieldUntil, a.pace.next} {
		if t.After(now) && (next.IsZero() || t.Before(next)) {
			next = t
		}
	}
	return next
}

func (a *Adaptive) raise() {
	// Near the timeout one more call may be one too many, and calls that time out are the dearest.
	if a.timeout > 0 && (a.latest == 0 || a.latest > a.timeout/2) && a.raiseAt.Sub(a.raisedAt) < cautiousRise*a.timeout {
		a.raiseAt = a.raiseAt.Add(a.timeout / 2)
		return
	}
	a.raisedAt = a.raiseAt
	if a.limit > a.accepted { // nothing was refused since the last rise
		a.accepted, a.full, a.wait = a.limit, false, a.wait/time.Duration(2*min(a.step, 4))
		if a.timeout == 0 || a.latest < a.timeout/8 {
			a.step *= 2
		}
	}
	if a.accepted == a.ceiling {
		a.timeout, a.yieldUntil = 0, time.Time{}
	}
	a.limit = min(a.limit+a.step, a.ceiling)
	a.probes = a.limit - a.accepted
	a.raiseAt = a.raiseAt.Add(a.nextWait())
}

// nextWait is long enough for a probe to be refused.
func (a *Adaptive) nextWait() time.Duration {
	longest, answer := longestWait, a.refusalTime
	if a.handlerTime > 0 {
		longest, answer = min(longest, 4*a.handlerTime), min(answer, a.handlerTime)
	}
	if a.limit == 0 {
		longest = longestWait // a limit on calls a minute, which no handler time foretells
	}
	a.wait = max(min(a.wait, longest), 2*answer, shortestWait)
	return a.wait
}

// Resume starts slowly after an outage, the more so the longer it was.
func (a *Adaptive) Resume(outage time.Duration, now time.Time) {
	if a.timeout > 0 {
		return
	}
	if outage > time.Second && !a.pace.on {
		a.limit = max(1, a.ceiling>>slowStartSteps)
	}
	a.limit = max(a.limit, 1)
	a.accepted, a.step, a.probes, a.refusals, a.full = a.limit, a.limit, 0, 0, false
	a.wait = min(outage/10, longestSlowStart)
	a.raiseAt = now.Add(a.wait)
}

// Start notes that a call begins beside that many others.
func (a *Adaptive) Start(running int, now time.Time) Call {
	call := Call{level: running + 1, began: now, unproven: running >= max(a.proven[0], a.proven[1])}
	if a.probes > 0 && call.level > a.accepted {
		a.probes--
		call.probe = true
	}
	call.refill = a.pace.started(now)
	return call
}

// Succeeded notes a call that the downstream took, with that many others still running.
func (a *Adaptive) Succeeded(call Call, running int, took time.Duration, now time.Time) {
	if a.successes++; a.successes > max(a.proven[0], shortestRun) {
		a.proven, a.successes = [2]int{0, a.proven[0]}, 0
	}
	a.proven[0] = max(a.proven[0], running+1)
	a.handlerTime, a.latest = blend(a.handlerTime, took), max(took, 1)
	if call.probe && call.level > a.accepted && a.limit > a.accepted && a.timeout == 0 {
		a.raiseAt = now // a probe has passed, so there is nothing left to wait for
	}
	if a.timeout > 0 && took <= a.timeout/2 { // how long a success takes tells how soon one more call is safe
		if sooner := now.Add(a.nextWait()); sooner.Before(a.raiseAt) {
			a.raiseAt = sooner
		}
	}
	a.refusals.note(false)
	a.timeouts.note(false)
	a.pace.succeeded(call.refill, now)
	// A worker that refilled each slot at once would keep a full downstream from
	// the rest of its fleet for ever.
	if a.full && !now.Before(a.yieldUntil) {
		a.yieldUntil = now.Add(time.Duration(a.rand.Int64N(int64(a.handlerTime/30 + 1))))
	}
}

// Refused notes a refusal, with that many other calls still running.
func (a *Adaptive) Refused(call Call, running int, took, retryAfter time.Duration, now time.Time) {
	a.refusalTime = blend(a.refusalTime, took)
	a.refusals.note(true)
	if a.pace.refused(call.refill, retryAfter, now); a.pace.on {
		if a.limit == 0 { // the pace has taken over
			a.limit, a.accepted, a.wait, a.raiseAt = 1, 1, 0, now
		}
		return
	}
	if !call.probe && a.handlerTime > 0 && !a.refusals.majority(refusalWindow) {
		return
	}
	again := a.full && call.probe
	a.lower(call, max(running, call.level-1), now)
	if again && retryAfter > 0 {
		a.raiseAt = now.Add(max(a.wait, min(retryAfter, longestRetryAfter)))
	}
}

// TimedOut notes a call that ran out of time. The downstream may still be working
// on it, so there is less room than there seemed to be, and the limit halves.
func (a *Adaptive) TimedOut(call Call, running int, took time.Duration, now time.Time) {
	a.timeouts.note(true)
	switch {
	case !a.timeouts.majority(timeoutWindow) && (a.timeout == 0 || !call.probe):
	case call.level == 1 && a.timeout > 0:
		a.yieldUntil = now.Add(time.Duration(a.rand.Int64N(int64(min(took, longestRest)) + 1)))
	case call.level == 1: // it says nothing of load
	case call.began.Before(a.loweredAt):
		a.lower(call, max(1, a.limit-1), now)
	default:
		a.timeout, a.refusalTime, a.latest, a.loweredAt, a.raisedAt = max(took, shortestWait), took, 0, now, now
		a.lower(call, max(1, min(a.limit, max(call.level, running+1))/2), now)
	}
}

func (a *Adaptive) lower(call Call, to int, now time.Time) {
	rising := a.limit > a.accepted
	firstProbe := rising && a.step == 1 && call.probe && call.level > a.accepted
	resting := a.accepted < a.ceiling && !rising
	alone := a.limit > 0 && to == 0
	a.limit = max(min(to, 1, a.limit), min(a.limit-1, to))
	a.accepted, a.step, a.probes = a.limit, 1, 0
	if firstProbe || alone {
		a.wait *= 2
		a.full = true
	}
	if !resting { // a stream of refusals must not put the next rise off for ever
		a.raiseAt = now.Add(a.nextWait())
	}
}

// blend is a mean over about the last eight values.
func blend(mean, value time.Duration) time.Duration {
	if mean == 0 {
		return max(value, 1)
	}
	return max(mean+(value-mean)/8, 1)
}
