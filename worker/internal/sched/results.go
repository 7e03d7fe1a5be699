package sched

import (
	"time"

	"github.com/sqsward/sqsward/internal/store/board"
)

// Kind says how a failure is judged. A permanent one needs no judging.
type Kind int

// The kinds of failure.
const (
	Doubtful Kind = iota // the message's fault or the handler's: only time tells
	Defect               // a panic or a signal
	Refusal              // "not now", which says nothing of the message
)

// Failure is a run that failed in a way that the handler's state could explain.
type Failure struct {
	Kind       Kind
	Cause      string
	Blocked    string // what a person must do, if retrying will not end a refusal
	RetryAfter time.Duration
	Took       time.Duration

	TimedOut    bool
	Unreachable bool
	HandlerDown bool // something other than this call says so
	// Permanent means that it is final unless there is patience or an outage, as a 404 is.
	Permanent bool

	// SharedBy is how many messages failed in one call, if none succeeded, and CallID names that call.
	SharedBy int
	CallID   string
}

const (
	// firstRuns is about how many messages a scope's share of failures is taken over.
	firstRuns = 10
	// mostSpared is how many of a message's refusals can be put down to the load alone.
	mostSpared = 3
	// forgivenFor is how long one retry's success makes others' refusals count as load.
	forgivenFor = time.Minute
)

// Succeeded notes that a message of an ended call was handled.
func (s *Scheduler) Succeeded(c *Call, m *Message, took time.Duration, now time.Time) {
	s.noteUnblocked(m, now)
	if c.counted {
		return
	}
	c.counted, s.slots.failing[c.class] = true, false
	s.timeCall(c, took)
	l := c.lane
	s.whole.limit.Succeeded(c.inWhole, s.whole.running, took, now)
	l.limit.Succeeded(c.inLane, l.running, took, now)
	s.succeededIn(&s.whole, "", c, m, now)
	s.succeededIn(&l.scope, l.key, c, m, now)
	s.watch.outdone = false
	if !l.breaker.open && len(s.watch.failing) > 0 {
		delete(s.watch.failing, l)
	}
}

func (s *Scheduler) succeededIn(sc *scope, partition string, c *Call, m *Message, now time.Time) {
	sc.succeededAt, sc.provenAt = now, later(sc.provenAt, c.Began)
	if m.Failures > 0 {
		sc.forgivenAt = now
	} else {
		sc.failShare -= sc.failShare / firstRuns
	}
	if sc.breaker.succeeded(c.Began, s.Threshold, now) {
		s.closed(sc, partition, now)
	}
	if !sc.breaker.open {
		s.recovered(sc, partition)
	}
}

// Failed says what becomes of a message of an ended call.
func (s *Scheduler) Failed(c *Call, m *Message, f Failure, now time.Time) Action {
	l, id := c.lane, m.ID
	if f.SharedBy > 1 {
		id = f.CallID
	}
	// The load alone explains the first refusals at a level that no call has passed.
	byLoad := f.Kind == Refusal && f.Blocked == "" && c.trial == nil && m.Failures == 0 && m.spared < mostSpared && (c.inWhole.AtLimit() || c.inLane.AtLimit())
	wasDown := s.down(l)
	s.weigh(m, f, id, now)
	if !c.counted {
		c.counted, s.slots.failing[c.class] = true, true
		s.slots.failing[hung] = s.slots.failing[hung] || f.TimedOut
		if f.TimedOut && (c.trial != nil || c.class == hung) && s.whole.succeededAt.Before(c.Began) {
			s.slots.restUntil = now.Add(min(f.Took+time.Duration(s.Rand.Int64N(int64(f.Took)+1)), trialTime))
		}
		s.adapt(c, m, f, now)
		s.countFailure(c, m, f, id, now)
	}
	if f.Kind == Refusal && f.SharedBy <= 1 {
		l.refused.note(id, now)
	}
	if !m.seen && !s.doubted(m) {
		l.newFailures.note(id, now)
		s.whole.newFailures.note(id, now)
		if m.Failures == 0 {
			l.failShare += (1 - l.failShare) / firstRuns
		}
	}
	s.noteTrouble(m, f, now)
	m.record(f, byLoad, now)
	if f.SharedBy > 1 && !byLoad && !s.down(l) && (s.suspect(m, &l.scope) || m.Quiet > s.patience()) {
		m.company = f.SharedBy / 2 // only smaller calls can tell which is to blame
	}
	action := s.judge(c, m, f, wasDown, byLoad, now)
	if action.Do == Hold {
		if s.Wait(m, action.Delay, f.waitReason(), now); s.surplus(m, now) {
			return s.letGo(m, action.Delay, now)
		}
	}
	return action
}

func (f Failure) waitReason() string {
	switch {
	case f.Blocked != "":
		return board.WaitBlocked
	case f.Kind == Refusal:
		return board.WaitRefused
	}
	return board.WaitRetry
}

// suspect reports whether a call that began after m first failed has succeeded.
// Its failures then say more of it than of the handler.
func (s *Scheduler) suspect(m *Message, sc *scope) bool {
	return !m.Since.IsZero() && (!sc.provenAt.Before(m.Since) || s.doubted(m))
}

// doubted reports whether m has failed for a while, in any worker, as others succeeded.
func (s *Scheduler) doubted(m *Message) bool { return m.Doubted >= s.patience()/10 }

// adapt tells the limits of a refusal or a timeout, unless the message itself is the likelier cause.
func (s *Scheduler) adapt(c *Call, m *Message, f Failure, now time.Time) {
	l := c.lane
	if f.Kind != Refusal {
		s.timeCall(c, f.Took)
	}
	forgiven := now.Sub(l.forgivenAt) < max(forgivenFor, 10*l.limit.HandlerTime())
	expected := c.trial != nil || c.inWhole.Early() || c.inLane.Early()
	ofLoad := func(sc *scope) bool { return m.Failures == 0 || !s.suspect(m, sc) || forgiven || expected }
	switch {
	case s.NoLimit || f.Blocked != "":
	case f.TimedOut && m.Failures == 0:
		s.whole.limit.TimedOut(c.inWhole, s.whole.running, f.Took, now)
	case f.Kind == Refusal && ofLoad(&l.scope):
		if l.key != "" {
			l.limit.Refused(c.inLane, l.running, f.Took, f.RetryAfter, now)
			f.RetryAfter = 0 // one tenant's wait is not the others'
		}
		// One tenant's refusals are its own.
		if !l.breaker.open && ofLoad(&s.whole) && (l.key == "" || s.refusals.key != l.key) {
			s.whole.limit.Refused(c.inWhole, s.whole.running, f.Took, f.RetryAfter, now)
		}
		s.refusals.note(l.key, now)
	}
}

// countFailure tells the breakers of a failure.
func (s *Scheduler) countFailure(c *Call, m *Message, f Failure, id string, now time.Time) {
	l, whole := c.lane, &s.whole
	if s.NoBreaker {
		return
	}
	if c.trial != nil && c.trial.breaker.open {
		s.trialFailed(c, f, now)
	}
	whole.breaker.refusing = f.Kind == Refusal
	// A handler that is working on other calls is full, not down.
	counts := func(sc *scope) bool {
		return !sc.breaker.open && (f.Unreachable || !s.suspect(m, sc)) && (f.Kind != Refusal || f.Blocked != "" || sc.running == 0)
	}
	if l.key != "" && !whole.breaker.open && !f.HandlerDown && counts(&l.scope) && l.breaker.failed(id, c.Began, f.Unreachable, s.Threshold, now) {
		s.opened(l, m)
	}
	spans := l.key == "" || !s.mixed(l, now) || s.watch.failures.besides(l.key).After(whole.succeededAt)
	s.watch.failures.note(l.key, now)
	if (f.HandlerDown && !whole.breaker.open) || (spans && counts(whole) && (c.trial == nil || whole.running == 0)) {
		if whole.breaker.failed(id, c.Began, f.Unreachable || f.HandlerDown, s.Threshold, now) {
			s.watch.opener = m
		}
	}
}

func (s *Scheduler) trialFailed(c *Call, f Failure, now time.Time) {
	b, partition, members := &c.trial.breaker, "", len(s.all)
	if c.trial != &s.whole {
		partition, members = c.lane.key, c.lane.members
	}
	switch b.trialFailed(c.class, f, s.Rand.Float64(), now); {
	case c.trial == &s.whole && s.watch.outdone:
		b.putOff(now.Add(longestCooldown))
	case f.Kind != Refusal && !f.Unreachable && !f.HandlerDown && len(b.run) < s.Threshold && members < s.Threshold:
		// It opened because the handler could not be reached. Now it can, and too few fail to call that an outage.
		b.open = false
		s.closed(c.trial, partition, now)
	}
}
