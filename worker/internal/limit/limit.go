// Package limit learns how many calls a downstream takes at once. It is a pure
// state machine: it does no I/O and reads no clock.
//
// A refusal lowers the limit to the calls that are still running. After a wait
// the limit rises again, and the calls that it lets in are probes. Each time
// that the probes pass, the step doubles and the wait shrinks; each time that one
// is refused, the wait doubles.
package limit

import (
	"math/rand/v2"
	"time"
)

const (
	shortestWait = 10 * time.Millisecond
	longestWait  = 10 * time.Second
	// A Retry-After may be about one tenant, so it holds the others up no longer.
	longestRetryAfter = 30 * time.Second

	// timeoutCost is how many successes excuse one timeout. A refusal needs one.
	timeoutCost = 10
	// shortestRun is how many successes a proven level is remembered for, at the least.
	shortestRun = 16
)

// Adaptive is the state machine.
type Adaptive struct {
	ceiling  int
	limit    int
	accepted int // calls beyond this many are not known to be taken

	step    int
	wait    time.Duration
	raiseAt time.Time
	probes  int // how many of the next calls above accepted are probes
	retests int // how many of the next calls are probes, whatever their level

	// Refusals that have nothing to do with load must not wear the limit down, so
	// successes earn the right to test a refusal before believing it.
	credit int

	// The most calls at once that have succeeded, in this run of successes and in the last.
	proven    [2]int
	successes int

	full       bool // the last probe was refused
	yieldUntil time.Time

	handlerTime, refusalTime time.Duration
	timeout                  time.Duration // set while recovering from timeouts
}

// Call is what the limit needs to remember of a call that is running.
type Call struct {
	level    int // calls running when it began, itself included
	probe    bool
	retest   bool // a probe of whether the last refusal had to do with load
	unproven bool // no call has lately succeeded beside so many others
}

// AtLimit reports whether the load alone would explain a refusal of the call.
func (c Call) AtLimit() bool { return (c.probe || c.unproven) && c.level > 1 }

// New returns a limit that starts at its ceiling.
func New(ceiling int) *Adaptive {
	return &Adaptive{ceiling: ceiling, limit: ceiling, accepted: ceiling, step: 1, credit: timeoutCost}
}

// Limit is how many calls to plan for.
func (a *Adaptive) Limit() int { return max(a.limit, 1) }

// HandlerTime is how long successes have lately taken, or 0 before the first.
func (a *Adaptive) HandlerTime() time.Duration { return a.handlerTime }

// Full reports whether the downstream is known to take no more.
func (a *Adaptive) Full() bool { return a.full }

// Stopped reports whether even a lone call was refused, so that none may start for now.
func (a *Adaptive) Stopped() bool { return a.limit == 0 }

// Allows reports whether one more call may start.
func (a *Adaptive) Allows(running int, now time.Time) bool {
	return running < a.limit && !now.Before(a.yieldUntil)
}

// Advance raises the limit if that is due, and returns when time alone next
// changes an answer, or the zero time for never.
func (a *Adaptive) Advance(now time.Time) time.Time {
	for a.accepted < a.ceiling && !now.Before(a.raiseAt) {
		a.raise()
	}
	switch {
	case a.accepted == a.ceiling:
		return time.Time{}
	case now.Before(a.yieldUntil) && a.yieldUntil.Before(a.raiseAt):
		return a.yieldUntil
	}
	return a.raiseAt
}

func (a *Adaptive) raise() {
	if a.limit > a.accepted { // nothing was refused since the last rise
		a.accepted, a.full, a.wait = a.limit, false, a.wait/time.Duration(2*min(a.step, 4))
		if a.timeout == 0 || a.handlerTime < a.timeout/4 {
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
	if a.timeout > 0 && a.handlerTime > a.timeout/2 {
		answer = 2 * a.timeout // one more call may be one too many, and a timeout spends an attempt
	}
	a.wait = max(min(a.wait, longest), 2*answer, shortestWait)
	return a.wait
}

// Start notes that a call begins beside that many others.
func (a *Adaptive) Start(running int) Call {
	call := Call{level: running + 1, unproven: running >= max(a.proven[0], a.proven[1])}
	switch {
	case a.probes > 0 && call.level > a.accepted:
		a.probes--
		call.probe = true
	case a.retests > 0:
		a.retests--
		call.probe, call.retest = true, true
	}
	return call
}

// Succeeded notes a call that the downstream took, with that many others still running.
func (a *Adaptive) Succeeded(call Call, running int, took time.Duration, now time.Time) {
	if a.successes++; a.successes > max(a.proven[0], shortestRun) {
		a.proven, a.successes = [2]int{0, a.proven[0]}, 0
	}
	a.proven[0] = max(a.proven[0], running+1)
	a.handlerTime = blend(a.handlerTime, took)
	if call.probe && call.level > a.accepted && a.limit > a.accepted && a.timeout == 0 {
		a.raiseAt = now // a probe has passed, so there is nothing left to wait for
	}
	if call.retest {
		a.wait /= 2 // or refusals that come at random would lower the limit faster than it rises
	}
	a.credit = min(a.credit+1, max(a.limit, timeoutCost))
	// A worker that refilled each slot at once would keep a full downstream from
	// the rest of its fleet for ever.
	if a.full && !now.Before(a.yieldUntil) {
		a.yieldUntil = now.Add(rand.N(a.handlerTime/10 + 1))
	}
}

// Refused notes a refusal, with that many other calls still running.
func (a *Adaptive) Refused(call Call, running int, took, retryAfter time.Duration, now time.Time) {
	a.refusalTime = blend(a.refusalTime, took)
	if !call.probe && a.credit > 0 && a.handlerTime > 0 && retryAfter == 0 {
		a.credit--
		a.retests++
		return
	}
	again := a.full && call.probe
	a.lower(call, running, 0, now)
	if again && retryAfter > 0 {
		a.raiseAt = now.Add(max(a.wait, min(retryAfter, longestRetryAfter)))
	}
}

// TimedOut notes a call that ran out of time. One that ran alone says nothing of load.
func (a *Adaptive) TimedOut(call Call, running int, took time.Duration, now time.Time) {
	switch {
	case call.level == 1:
	case a.credit >= timeoutCost && a.timeout == 0:
		a.credit -= timeoutCost
	default:
		a.timeout, a.refusalTime = took, took
		a.lower(call, running, 1, now)
	}
}

func (a *Adaptive) lower(call Call, running, floor int, now time.Time) {
	rising := a.limit > a.accepted
	firstProbe := rising && a.step == 1 && call.probe && call.level > a.accepted
	resting := a.accepted < a.ceiling && !rising
	alone := a.limit > 0 && running == 0
	a.limit = max(floor, min(a.limit-1, max(running, call.level-1)))
	a.accepted, a.step, a.probes, a.retests = a.limit, 1, 0, 0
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
