package sched

import (
	"cmp"
	"math"
	"time"
)

const (
	// defaultPatience judges a refusal, and paces retries, where there is none.
	defaultPatience = 15 * time.Minute
	// quietFactor is how many times the patience it takes with little to compare.
	quietFactor  = 4
	longestDelay = 5 * time.Minute
	// A refused message rests for firstRest, and 1.6 times as long after each refusal.
	firstRest = 100 * time.Millisecond
	// outageDelay lets SQS's metrics, which are sampled once a minute, see a copy while
	// it is delayed. An alarm can then tell the delete of its original from a success.
	outageDelay = 70 * time.Second
	// fewestRefusals is how often a message must be refused to be blamed for it.
	fewestRefusals = 5
)

// Tally is the case against a message. It outlasts a receive and a renewal.
type Tally struct {
	Failures int
	Since    time.Time // when it first failed, or first waited for an outage
	Last     time.Time // when it last failed
	LastOn   int       // the receive on which it did
	// Doubted is how long it has failed while others succeeded, and Quiet how long with no other news.
	Doubted, Quiet time.Duration

	seen     bool // it has failed in this worker
	timedOut bool
	blocked  bool
	spared   int // refusals that the load explained
	company  int // if set, the most messages that may share its call
}

// Company is the most messages that may share m's call, or 0 for any number.
func (m *Message) Company() int { return m.company }

func (m *Message) record(f Failure, byLoad bool, now time.Time) {
	if m.Since.IsZero() {
		m.Since = now
	}
	if byLoad {
		m.spared++
	} else {
		m.Failures++
	}
	m.Last, m.LastOn, m.NotBefore = now, m.Receive, now.Add(f.RetryAfter)
	m.seen, m.timedOut, m.blocked = true, f.TimedOut, f.Blocked != ""
}

// Learn takes what another worker has put on record, if it is news.
func (m *Message) Learn(t Tally) {
	if t.LastOn > m.LastOn {
		t.seen, t.timedOut, t.company = m.seen, m.timedOut, m.company
		m.Tally = t
	}
}

// Do is what the owner must do with a message.
type Do int

// The things to do. After all but Hold, the message is settling.
const (
	Hold    Do = iota // nothing: it waits in hand, which costs no receive
	Release           // give it back to the queue, which spends a receive
	Renew             // send a copy and delete it
	Condemn           // send it on its way to the dead-letter queue
)

// Action is a decision about one message.
type Action struct {
	Do      Do
	Message *Message
	Delay   time.Duration // until its next run
	Overdue bool          // it is condemned because it can wait no longer
}

func (s *Scheduler) act(a Action) { s.actions = append(s.actions, a) }

// Actions returns what has been decided since the last call, but for what Failed returned.
func (s *Scheduler) Actions() []Action {
	actions := s.actions
	s.actions = nil
	return actions
}

func (s *Scheduler) patience() time.Duration { return cmp.Or(s.Patience, defaultPatience) }

// longestDelay leaves a message several runs within its patience.
func (s *Scheduler) longestDelay() time.Duration {
	return max(min(longestDelay, s.patience()/3), time.Second)
}

// othersSucceed reports whether m's partition has had a success lately, and since m began to fail.
func (s *Scheduler) othersSucceed(m *Message, now time.Time) bool {
	at := m.lane.succeededAt
	return !at.IsZero() && !at.Before(m.Since) && (!at.Before(m.Last) && !m.Last.IsZero() || now.Sub(at) <= s.patience()/3)
}

// weigh adds the time since a message's last failure to the case against it.
func (s *Scheduler) weigh(m *Message, f Failure, id string, now time.Time) {
	l := m.lane
	others := s.othersSucceed(m, now)
	// With two receives, one lost answer would do as much.
	if m.Receive == m.MaxReceives && m.Receive > 2 && m.LastOn < m.Receive-1 && !m.Blameless && f.Kind != Refusal && !s.down(l) {
		s.presume(m, others, now)
		return
	}
	if m.Last.IsZero() {
		return
	}
	// However long it waited for its turn, that was no trial of it.
	passed := min(now.Sub(m.Last), max(s.longestDelay(), s.Backoff(1))+f.Took)
	newcomers := !l.newFailures.besides(id).Before(m.Last)
	switch {
	case s.down(l):
		m.Quiet = 0
	case f.Kind == Refusal:
		if others && f.Blocked == "" && f.SharedBy <= 1 && now.Sub(l.refused.besides(id)) > s.patience() {
			m.Doubted += passed
		}
	case others && f.SharedBy > 1:
	case others && ((newcomers && l.failShare > 0.5) || (f.TimedOut && s.whole.limit.Overloaded())):
		m.Doubted += passed / quietFactor // most fail, so its own failures say little
	case others:
		m.Doubted += passed
	case newcomers || s.whole.newFailures.besides(id).After(later(m.Last, s.whole.succeededAt)):
		m.Quiet = 0
	default:
		m.Quiet += passed
	}
}

// presume makes a case against a message that comes on its last receive with
// none. A worker lets it get that far only once its patience is spent, and
// without a shared store cannot say so.
func (s *Scheduler) presume(m *Message, others bool, now time.Time) {
	age := now.Sub(m.FirstReceived)
	if m.Since.IsZero() || m.FirstReceived.Before(m.Since) {
		m.Since = m.FirstReceived
	}
	if m.Failures = max(m.Failures, m.Receive-1); others {
		m.Doubted = max(m.Doubted, min(age, s.Patience))
	} else {
		m.Quiet = max(m.Quiet, min(age, quietFactor*s.Patience-s.longestDelay()))
	}
}

// patienceLeft is how much longer a message must fail while others succeed.
func (s *Scheduler) patienceLeft(m *Message) time.Duration {
	return s.patience() - m.Doubted - m.Quiet/quietFactor
}

// overdue reports whether a message can wait no longer, whatever the reason.
func (s *Scheduler) overdue(m *Message, now time.Time) bool {
	return m.MaxReceives > 0 && !now.Before(s.deadline(m))
}

func (s *Scheduler) deadline(m *Message) time.Time {
	if end := m.Since.Add(s.MaxWait); !m.Since.IsZero() && end.Before(m.Expires) {
		return end
	}
	return m.Expires
}

func (s *Scheduler) judge(c *Call, m *Message, f Failure, wasDown, byLoad bool, now time.Time) Action {
	action := Action{Message: m}
	switch down := wasDown || s.down(m.lane); {
	case s.overdue(m, now):
		action.Do, action.Overdue = Condemn, true
	case s.stopping: // the handler may be stopping too
	case c.trial == &s.whole && m.Failures == 1 && s.triesElsewhere(m, f):
		action.Do, action.Delay = Release, time.Second
	case f.Blocked != "":
		action.Delay = blockedDelay
	case byLoad: // the limit paces its next try
	case f.Kind == Refusal && !down && m.Failures >= fewestRefusals && m.Doubted >= s.patience():
		action.Do = Condemn
	case f.Kind == Refusal:
		action.Delay = s.rest(m, now)
	case down && (wasDown || !s.othersSucceed(m, now) || m.Failures < 2):
		action.Delay = min(s.Backoff(m.Failures), longestCooldown)
	default:
		action.Do, action.Delay = s.retry(m, f, now)
	}
	if action.Do == Condemn {
		return action
	}
	if action.Delay = max(action.Delay, f.RetryAfter); action.Do == Release && m.MaxReceives > 0 {
		action.Delay = min(action.Delay, s.deadline(m).Sub(now))
	}
	return action
}

// triesElsewhere gives the message of a trial one chance with another worker, in case only this one is down.
func (s *Scheduler) triesElsewhere(m *Message, f Failure) bool {
	return s.whole.breaker.open && s.Patience > 0 && f.Blocked == "" && f.RetryAfter == 0 && f.SharedBy <= 1 &&
		m.Receive == 1 && m.Renewals == 0 && m.MaxReceives > 3 && s.renewable(m)
}

// rest is the delay after a refusal. It stays short where a breaker or a limit paces the calls.
func (s *Scheduler) rest(m *Message, now time.Time) time.Duration {
	longest := s.longestDelay()
	if now.Sub(s.whole.succeededAt) > longestCooldown || m.lane.breaker.open || m.lane.limit.Lowered() || s.whole.limit.Lowered() {
		longest = min(longest, longestCooldown)
	}
	if m.Doubted > 0 {
		longest = min(longest, max(s.patience()-m.Doubted, longestCooldown))
	}
	delay := min(float64(firstRest)*math.Pow(1.6, float64(min(m.Failures-1, 100))), float64(longest))
	return time.Duration(delay * (1 - s.Rand.Float64()/4))
}

// retry deals with a failure that no outage explains. Early retries go through
// the queue, and the wait is spent on the last receive but one. So the last
// receive stays the last try, for handlers that read the count.
func (s *Scheduler) retry(m *Message, f Failure, now time.Time) (Do, time.Duration) {
	left := s.patienceLeft(m)
	switch {
	case f.Permanent && s.Patience == 0:
		return Condemn, 0
	case m.Receive < m.MaxReceives-1 || m.Receive > m.MaxReceives:
		return Release, s.Backoff(m.Receive)
	case s.Patience == 0 || f.Kind == Defect || (left <= 0 && m.Failures >= m.Receive):
		return Release, s.Backoff(m.Receive)
	case !s.othersSucceed(m, now):
		left *= quietFactor
	}
	return Hold, min(s.Backoff(m.Failures), max(s.longestDelay(), s.Backoff(1)), max(left, time.Second))
}

func (s *Scheduler) renewable(m *Message) bool { return m.Renewable && !s.NoRenewal }

// letGo gives back a message that is not to blame, at no cost to it if that can be done.
func (s *Scheduler) letGo(m *Message, delay time.Duration, now time.Time) Action {
	if !m.due.IsZero() {
		delay = max(delay, m.due.Sub(now))
	}
	if m.Since.IsZero() && s.down(m.lane) {
		m.Since = now
	}
	s.move(m, Settling)
	action := Action{Do: Release, Message: m, Delay: max(delay, m.NotBefore.Sub(now))}
	if s.renewable(m) {
		if !s.whole.trouble.since.IsZero() && !s.watch.outdone && now.Sub(s.whole.trouble.since) > time.Minute {
			action.Delay = max(action.Delay, outageDelay)
		}
		action.Do, action.Delay = Renew, max(min(action.Delay, s.deadline(m).Sub(now)), time.Second)
	}
	return action
}

// Leave gives back a message because the worker is stopping, or can keep it no longer.
func (s *Scheduler) Leave(m *Message, now time.Time) Action {
	var waited time.Duration
	if !m.Since.IsZero() {
		waited = now.Sub(m.Since)
	}
	troubled := s.down(m.lane) || m.failedInHand()
	s.move(m, Settling) // it need not wait out its backoff
	action := s.letGo(m, 0, now)
	switch {
	case action.Do == Renew && waited < time.Minute && m.Receive == 1 && (m.MaxReceives > 3 || m.MaxReceives == 0):
		return Action{Do: Release, Message: m, Delay: max(0, m.NotBefore.Sub(now))} // it has receives to spare
	case action.Do == Release && troubled && m.Receive < m.MaxReceives:
		// Each deployment costs it a receive, so it sits some of them out.
		action.Delay = max(action.Delay, min(2*waited, s.Patience, s.deadline(m).Sub(now)))
	}
	return action
}
