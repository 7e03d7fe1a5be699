package sched

import (
	"slices"
	"time"

	"github.com/sqsward/sqsward/worker/internal/limit"
)

const (
	// A call is slow if it takes slowFactor times as long as the quickest quarter
	// do, and a partition if slowCalls in a row are.
	slowFactor   = 8
	shortestSlow = time.Second
	slowCalls    = 3
	// othersFor is how long other partitions are taken to have work after their last message.
	othersFor = time.Minute
)

// slots is who has the worker's slots.
type slots struct {
	allowed   int // by the worker's pool
	calls     []*Call
	byClass   [classes]int
	failing   [classes]bool // the last call of the class failed
	last      class
	trials    int
	slow      int
	stuck     int
	alone     bool
	restUntil time.Time     // for trials and hung messages, as the handler may be working on those that timed out
	quick     time.Duration // about a quarter of the calls take less
}

// Call is one use of a slot: a message, or a batch of them.
type Call struct {
	Messages []*Message
	Began    time.Time

	one             [1]*Message // saves an allocation
	index           int
	lane            *lane
	class           class
	trial           *scope // whose breaker it is a trial of
	inWhole, inLane limit.Call
	long, slow      bool
	stuck, alone    bool
	counted         bool // the breakers and limits have heard its result
}

// Answer is what the worker's pool and its configured limits say of a message.
type Answer struct {
	OK       bool
	RetryAt  time.Time // zero if the owner will be woken
	Everyone bool      // it is not only this partition that must wait
	Soon     bool      // it will hear in a moment, and keeps its turn and a slot until then
}

// Allow sets how many slots the worker's pool leaves it.
func (s *Scheduler) Allow(n int) { s.slots.allowed = n }

// Limit is how many calls the handler is known to take at once.
func (s *Scheduler) Limit() int { return s.whole.limit.Limit() }

// Slots is how many calls may run at once.
func (s *Scheduler) Slots() int {
	if s.whole.breaker.open {
		return s.slots.allowed // the breaker paces its trials
	}
	return min(s.slots.allowed, s.Limit())
}

// Free is how many more calls may start. Next and Room both follow it.
func (s *Scheduler) Free() int { return s.Slots() - len(s.slots.calls) }

// Calls are those that are running.
func (s *Scheduler) Calls() []*Call { return s.slots.calls }

// Limited reports whether a configured limit has just held the whole worker back.
func (s *Scheduler) Limited(now time.Time) bool { return s.whole.limited(now) }

func (sc *scope) limited(now time.Time) bool { return now.Sub(sc.limitedTill) < time.Second }

// LimitsChanged makes Next ask again for what a configured limit has refused.
func (s *Scheduler) LimitsChanged(now time.Time) {
	lift := func(sc *scope) {
		if sc.limitedTill.After(now) {
			sc.limitedTill = now
		}
	}
	lift(&s.whole)
	for _, l := range s.ring {
		lift(&l.scope)
	}
}

// Next starts a call, if one may start. Partitions take turns. Admit has the last
// word on each message, and flush says that no batch will get fuller.
func (s *Scheduler) Next(admit func(m *Message, joinsBatch bool) Answer, flush bool, now time.Time) *Call {
	if s.Free() <= 0 || s.slots.alone || !s.reached(s.whole.limitedTill, now) || !s.opens(&s.whole, now) {
		return nil
	}
	if m := s.nextAlone(now); m != nil {
		if len(s.slots.calls) > s.slots.stuck || !s.admitted(m, admit).OK {
			return nil
		}
		return s.start(m, admit, now)
	}
	var wanted [classes]bool // thousands of partitions may be waiting for the same thing
	for c := range classes {
		wanted[c] = s.due[c] > 0 && s.classRoom(c) > 0 && (s.watch.down > 0 || s.mayTry(&breaker{}, c, now))
	}
	for i, kept := 0, 0; i < len(s.ring) && kept < s.Free() && wanted != [classes]bool{}; i++ {
		at := (s.turn + i) % len(s.ring)
		l := s.ring[at]
		if m := s.offer(l, wanted, flush, now); m != nil {
			answer := s.admitted(m, admit)
			if answer.OK {
				if kept == 0 {
					s.turn = at + 1
				}
				return s.start(m, admit, now)
			}
			if s.wakeAt(answer.RetryAt, now); answer.Everyone {
				return nil
			}
		}
		if l.hearsSoon && now.Before(l.limitedTill) {
			kept++
		}
	}
	return nil
}

func (s *Scheduler) admitted(m *Message, admit func(*Message, bool) Answer) Answer {
	answer := admit(m, false)
	switch {
	case answer.OK:
	case answer.Everyone:
		s.whole.limitedTill = answer.RetryAt
	default:
		m.lane.limitedTill, m.lane.hearsSoon = answer.RetryAt, answer.Soon
	}
	return answer
}

// nextAlone is the message for which all other calls must end.
func (s *Scheduler) nextAlone(now time.Time) *Message {
	i := slices.IndexFunc(s.alone, func(m *Message) bool {
		return s.reached(m.lane.limitedTill, now) && s.mayTry(&m.lane.breaker, m.class, now)
	})
	if i < 0 {
		return nil
	}
	return s.alone[i]
}

// Isolating reports whether a message is running alone, or waiting to.
func (s *Scheduler) Isolating(now time.Time) bool { return s.slots.alone || s.nextAlone(now) != nil }

// opens reports whether a scope's adaptive limit lets one more call start.
func (s *Scheduler) opens(sc *scope, now time.Time) bool {
	s.wakeAt(sc.limit.Advance(now), now)
	if sc.breaker.open {
		return s.reached(sc.limit.Paced(), now)
	}
	return sc.limit.Allows(sc.running, now)
}

// offer is the message that a lane would run now, of a class that is wanted.
func (s *Scheduler) offer(l *lane, wanted [classes]bool, flush bool, now time.Time) *Message {
	some := false
	for c := range classes {
		wanted[c] = wanted[c] && len(l.lines[c]) > 0 && s.mayTry(&l.breaker, c, now)
		some = some || wanted[c]
	}
	if !some || !s.reached(l.limitedTill, now) || !s.opens(&l.scope, now) || l.running >= s.share(l, now) {
		return nil
	}
	first, second := again, hung
	if wanted[again] && wanted[hung] && l.lines[hung][0].Last.Before(l.lines[again][0].Last) {
		first, second = hung, again
	}
	order := [classes]class{fresh, first, second}
	// Retries take turns with the backlog, but only other messages can show a run of failures to be an outage.
	if s.slots.last == fresh && !s.down(l) && len(l.breaker.run) == 0 && (l.key != "" || len(s.whole.breaker.run) == 0) {
		order = [classes]class{first, second, fresh}
	}
	for _, c := range order {
		if wanted[c] && s.ripe(l.lines[c], flush, now) {
			return l.lines[c][0]
		}
	}
	return nil
}

// mayTry reports whether a partition's breaker and the whole handler's let a message start.
func (s *Scheduler) mayTry(own *breaker, c class, now time.Time) bool {
	whole := &s.whole.breaker
	switch down := own.open || whole.open; {
	case (c == hung || down) && !s.reached(s.slots.restUntil, now):
		return false
	case !down:
		return true
	case s.stopping, s.slots.trials >= (s.Concurrency+1)/2, whole.open && s.Checked && !whole.checked:
		return false
	case own.open:
		return (!whole.open || s.slots.trials == 0) && s.reached(own.trialAt(c), now)
	}
	return s.reached(whole.trialAt(c), now) && !slices.ContainsFunc(s.slots.calls, func(other *Call) bool {
		return other.trial != nil && other.trial != &s.whole && !other.stuck && !s.reached(other.trial.breaker.nextAt, now)
	})
}

// ripe reports whether the batch at the head of a line has waited long enough.
func (s *Scheduler) ripe(line []*Message, flush bool, now time.Time) bool {
	first := line[0]
	return flush || len(line) >= s.batchSize(first) || s.down(first.lane) || s.reached(first.lined.Add(s.BatchWindow), now)
}

func (s *Scheduler) batchSize(m *Message) int {
	if m.alone {
		return 1
	}
	if m.company > 0 {
		return min(m.company, s.BatchSize)
	}
	return s.BatchSize
}

// smallPart is the slots that hung messages, or one slow partition, may take from the rest.
func (s *Scheduler) smallPart() int { return max(1, s.Slots()/5) }

// classRoom is how many more calls a class may have. Retries that keep failing share part of the slots.
func (s *Scheduler) classRoom(c class) int {
	switch {
	case c == fresh || !s.slots.failing[c]:
		return s.Concurrency
	case c == hung:
		return s.smallPart() - s.slots.byClass[c]
	}
	return max(1, s.Slots()/2) - s.slots.byClass[c]
}

func (l *lane) slow() bool { return l.slowRun >= slowCalls }

// share is how many calls a lane may have. No call can be cut short, so a slow
// partition leaves slots free while others have work, and most of them if those are behind.
func (s *Scheduler) share(l *lane, now time.Time) int {
	if !l.slow() || now.Sub(s.unhindered.besides(l.key)) >= othersFor {
		return s.Concurrency
	}
	share := l.running + max(1, s.Slots()-s.smallPart()) - s.slots.slow
	if now.Sub(s.backlog.besides(l.key)) < othersFor {
		return min(share, s.smallPart())
	}
	return share
}

func (s *Scheduler) start(first *Message, admit func(*Message, bool) Answer, now time.Time) *Call {
	l := first.lane
	c := &Call{Began: now, index: len(s.slots.calls), lane: l, class: first.class, alone: first.alone, slow: l.slow()}
	c.Messages = append(c.one[:0], first)
	size := s.batchSize(first)
	s.move(first, Running)
	for len(c.Messages) < size && len(l.lines[c.class]) > 0 {
		m := l.lines[c.class][0]
		if size = min(size, s.batchSize(m)); len(c.Messages) >= size || !admit(m, true).OK {
			break
		}
		s.move(m, Running)
		c.Messages = append(c.Messages, m)
	}
	switch {
	case l.breaker.open:
		c.trial = &l.scope
	case s.whole.breaker.open:
		c.trial = &s.whole
	}
	if c.trial != nil {
		c.trial.breaker.nextAt = now.Add(max(trialTime, slowFactor*s.slots.quick))
	}
	c.inWhole, c.inLane = s.whole.limit.Start(s.whole.running, now), l.limit.Start(l.running, now)
	s.slots.calls, s.slots.last, s.slots.alone = append(s.slots.calls, c), c.class, c.alone
	s.occupy(c, 1)
	return c
}

func (s *Scheduler) occupy(c *Call, n int) {
	if !c.stuck { // it has been taken off these already
		s.whole.running += n
		c.lane.running += n
		s.slots.byClass[c.class] += n
		if c.trial != nil {
			s.slots.trials += n
		}
	}
	if c.slow {
		s.slots.slow += n
	}
}

// Stuck notes a call that ignores its context. It keeps its slot, but counts for nothing else.
func (s *Scheduler) Stuck(c *Call) {
	s.occupy(c, -1)
	c.stuck, c.slow = true, false
	if c.trial != nil {
		c.trial.breaker.nextAt = time.Time{}
	}
	s.slots.stuck++
	s.slots.alone = s.slots.alone && !c.alone
}

// StuckCalls counts the calls that ignore their context.
func (s *Scheduler) StuckCalls() int { return s.slots.stuck }

// End frees a call's slot, and leaves its messages settling. Succeeded or Failed
// follows for each that says something of the handler.
func (s *Scheduler) End(c *Call, now time.Time) {
	calls := s.slots.calls
	last := calls[len(calls)-1]
	last.index, calls[c.index] = c.index, last
	calls[len(calls)-1], s.slots.calls = nil, calls[:len(calls)-1]
	if s.occupy(c, -1); c.stuck {
		s.slots.stuck--
	} else if c.alone {
		s.slots.alone = false
	}
	if c.trial != nil {
		c.trial.breaker.nextAt = now.Add(firstGap) // unless it turns out to have failed
	}
	for _, m := range c.Messages {
		s.move(m, Settling)
	}
}

// timeCall learns from a call that was not refused whether its partition is slow.
func (s *Scheduler) timeCall(c *Call, took time.Duration) {
	q := &s.slots.quick
	switch {
	case *q == 0:
		*q = max(took, time.Millisecond)
	case took < *q:
		*q = max(*q-*q*3/40, time.Millisecond)
	default:
		*q += *q / 40
	}
	if !s.noteLong(c, took) {
		c.lane.slowRun = 0
	}
}

// noteLong counts a call against its partition, once, if it has taken far longer than most.
func (s *Scheduler) noteLong(c *Call, took time.Duration) bool {
	long := c.lane.key != "" && s.slots.quick > 0 && took > max(shortestSlow, slowFactor*s.slots.quick)
	if long && !c.long {
		c.long = true
		c.lane.slowRun++
	}
	return long
}

// watchCalls finds slow partitions before their calls have ended.
func (s *Scheduler) watchCalls(now time.Time) {
	for _, c := range s.slots.calls {
		if !c.stuck && s.noteLong(c, now.Sub(c.Began)) && c.lane.slow() && !c.slow {
			c.slow = true
			s.slots.slow++
		}
	}
}
