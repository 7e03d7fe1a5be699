package lanes

import (
	"time"

	"github.com/sqsward/sqsward/worker/internal/breaker"
	"github.com/sqsward/sqsward/worker/internal/limit"
)

// Evidence against a message is the sum, over its refusals, of the chance that
// another message would have been taken. A good one reaches n about once in e^n.
const (
	// SlightEvidence is where its refusals stop lowering a limit, unless another
	// with as much against it has succeeded lately. Otherwise the second tries of
	// a sick tenant with no key would keep the limit at its floor.
	SlightEvidence = 0.5
	// "Lately" is the longer of a time and a number of handler times.
	lateSuccessMemory = time.Minute
	lateSuccessCalls  = 10
	// SomeEvidence is where it is no longer taken to be only throttled.
	SomeEvidence = 1.5
	// strongEvidence singles a message out.
	strongEvidence = 10
)

// Call is a handler call that is running.
type Call struct {
	Ticket breaker.Ticket

	trial            bool // of its lane's breaker
	measured         bool // no breaker was open, so its result says something of load
	firstTry         bool
	inWorker, inLane limit.Call
}

// AtLimit reports whether the load alone would explain a refusal of the call.
func (c Call) AtLimit() bool { return c.inWorker.AtLimit() || c.inLane.AtLimit() }

// Start notes that a message of the lane begins to run.
func (s *Set[T]) Start(l *Lane[T], held, firstTry bool) Call {
	call := Call{Ticket: s.Breaker.Issue(), trial: l.Open(), measured: !s.Down(l), firstTry: firstTry}
	l.breaker.Follow(call.Ticket)
	if call.trial {
		l.breaker.Spend(held)
		l.onTrial = true
		s.trials++
	} else {
		s.Breaker.Spend(held)
		call.inWorker, call.inLane = s.Limit.Start(s.running), l.limit.Start(l.running)
	}
	l.running++
	s.running++
	s.turn++
	return call
}

// End frees a call's place. Succeeded, Failed or Inconclusive follows.
func (s *Set[T]) End(l *Lane[T], call Call) {
	l.running--
	s.running--
	if call.trial {
		l.onTrial = false
		s.trials--
	}
}

// Change says which breakers a call has opened or closed.
type Change struct{ Worker, Lane bool }

// Succeeded reports which breakers the success closed. Evidence is what had
// built up against the message.
func (s *Set[T]) Succeeded(l *Lane[T], call Call, took time.Duration, evidence float64, now time.Time) Change {
	if evidence >= s.misleading(l, now) {
		l.misled, l.misledAt = evidence, now
	}
	if evidence >= SlightEvidence {
		l.lateSuccessAt = now
	}
	s.runLength, s.runSpans = 0, false
	l.newestSuccess, l.succeededAt = max(l.newestSuccess, call.Ticket), now
	if call.firstTry {
		l.noteFirstTry(1)
	}
	s.Limit.Succeeded(call.inWorker, s.running, took, now)
	l.limit.Succeeded(call.inLane, l.running, took, now)
	return Change{Worker: s.Breaker.Succeeded(call.Ticket, now), Lane: l.breaker.Succeeded(call.Ticket, now)}
}

// misleading is the most evidence that has lately proved wrong in the lane.
func (s *Set[T]) misleading(l *Lane[T], now time.Time) float64 {
	if now.Sub(l.misledAt) > 4*s.settings.MaxHold {
		return 0
	}
	return l.misled
}

// SinglesOut reports whether a message, whose first failed call was that one,
// keeps being refused while others like it are taken.
func (s *Set[T]) SinglesOut(l *Lane[T], evidence float64, firstFailure breaker.Ticket, now time.Time) bool {
	return evidence >= max(strongEvidence, 3*s.misleading(l, now)) && !s.Down(l) && l.newestSuccess > firstFailure
}

// Inconclusive notes a call that says nothing of the downstream.
func (s *Set[T]) Inconclusive(l *Lane[T], call Call) {
	if call.trial {
		l.breaker.Inconclusive(call.Ticket)
	} else {
		s.Breaker.Inconclusive(call.Ticket)
	}
}

// Failure is a call that failed in a way that the downstream's state could explain.
type Failure struct {
	breaker.Failure
	Took     time.Duration
	TimedOut bool
	// EndpointDown means that something other than this call says the handler is down.
	EndpointDown bool
	// Evidence is what the message's earlier refusals have added up to.
	Evidence float64
	// Stuck is how many of the running calls are ignoring their context.
	Stuck int
}

// Failed reports which breakers the failure opened, and the evidence that it
// adds against the message.
func (s *Set[T]) Failed(l *Lane[T], call Call, f Failure, now time.Time) (opened Change, evidence float64) {
	l.failedAt, l.refusing = now, f.Refused
	if f.Refused && !call.AtLimit() {
		if call.firstTry {
			l.noteFirstTry(0)
		}
		if call.measured {
			evidence = l.acceptance
		}
	}
	s.adapt(l, call, f, now)
	if s.settings.NoBreaker {
		return opened, evidence
	}
	// A downstream that is working on other calls is full, not down.
	if l.Key != "" && !f.EndpointDown && (!f.Refused || l.running == 0) {
		opened.Lane = l.breaker.Failed(f.Failure, now)
	}
	if f.EndpointDown || s.reflectsOnWorker(l, call, f, now) {
		f.Unreachable = f.Unreachable || f.EndpointDown
		opened.Worker = s.Breaker.Failed(f.Failure, now)
	}
	return opened, evidence
}

func (s *Set[T]) adapt(l *Lane[T], call Call, f Failure, now time.Time) {
	switch {
	case s.settings.NoLimit || !call.measured:
	case f.TimedOut:
		s.Limit.TimedOut(call.inWorker, s.running, f.Took, now)
	case f.Refused && (f.Evidence < SlightEvidence || now.Sub(l.lateSuccessAt) < max(lateSuccessMemory, lateSuccessCalls*s.Limit.HandlerTime())):
		if l.Key != "" {
			l.limit.Refused(call.inLane, l.running, f.Took, f.RetryAfter, now)
		}
		if l.Key != "" && s.mixed(now) {
			f.RetryAfter = 0 // one tenant's wait is not the others'
		}
		s.Limit.Refused(call.inWorker, s.running, f.Took, f.RetryAfter, now)
	}
}

// reflectsOnWorker reports whether a failure is a sign that the whole handler is down.
func (s *Set[T]) reflectsOnWorker(l *Lane[T], call Call, f Failure, now time.Time) bool {
	if (f.Refused || call.trial) && s.running > f.Stuck {
		return false
	}
	s.runSpans = s.runSpans || (s.runLength > 0 && l.Key != s.runKey)
	s.runKey = l.Key
	s.runLength++
	return l.Key == "" || s.runSpans || !s.mixed(now)
}
