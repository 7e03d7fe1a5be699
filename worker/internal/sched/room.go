package sched

import (
	"slices"
	"time"
)

const (
	// maxWaiting is how many messages a worker keeps for later before it renews the
	// rest, and maxHeld how many if it cannot.
	maxWaiting = 2000
	maxHeld    = 20_000
	// keptWork is how much a worker keeps of a partition that is only slow.
	keptWork = 5 * time.Minute

	firstSurplusDelay   = 30 * time.Second
	longestSurplusDelay = 10 * time.Minute

	fullPoll = 10
)

// Capacity is how many messages fill that many slots.
func (s *Scheduler) Capacity(slots int) int { return slots * max(s.BatchSize, 1) }

// Room is how many more messages to receive, with prefetch of them for later.
// Messages that wait for anything but a slot do not count, so that intake
// reaches the ready ones behind them.
func (s *Scheduler) Room(prefetch int, now time.Time) int {
	b := &s.whole.breaker
	switch {
	case s.count[Waiting]+s.count[Following] >= maxHeld+s.Capacity(s.Concurrency), s.slots.allowed == 0, s.Isolating(now), s.handingOver(now):
		return 0
	case !b.open:
	case s.hasCandidate(now) || s.Free() <= 0 || (s.Checked && !b.checked) || !s.reached(b.nextAt, now):
		return 0
	case s.passedOver: // a good trial may lie behind a large backlog
		return max(fullPoll, s.Capacity(s.Free()))
	default:
		return 1
	}
	ready := s.Ready(now)
	// Followers cannot fill a free slot, so a few polls of them do not stop intake.
	room := s.Capacity(s.Free()) + prefetch - max(ready, ready+s.following()-(fullPoll-1)*s.Capacity(s.Slots()))
	if s.whole.limit.Full() || (s.slots.failing[again] && s.slots.byClass[again] > 0 && s.Slots() == 1) {
		room++ // or a message that always fails could have the only free slot for ever
	}
	return room
}

// hasCandidate reports whether there is a message in hand that would make a good trial.
func (s *Scheduler) hasCandidate(now time.Time) bool {
	return s.due[fresh] > 0 && slices.ContainsFunc(s.ring, func(l *lane) bool {
		return len(l.lines[fresh]) > 0 && !l.breaker.open && !now.Before(l.limitedTill)
	})
}

// Ready counts the messages that wait only for a slot.
func (s *Scheduler) Ready(now time.Time) int {
	ready := len(s.alone)
	for c := range classes {
		if c != fresh && s.slots.failing[c] {
			continue
		}
		for i, unseen := 0, s.due[c]; unseen > 0; i++ {
			l := s.ring[i]
			if n := len(l.lines[c]); n > 0 {
				if unseen -= n; !s.passOver(l, now) {
					ready += n
				}
			}
		}
	}
	return ready
}

// passOver reports whether intake looks past a lane, which can start nothing for reasons of its own.
func (s *Scheduler) passOver(l *lane, now time.Time) bool {
	if l.breaker.open || (now.Before(l.limitedTill) && !l.hearsSoon) {
		return true
	}
	return s.restricted(l) && now.Sub(s.unhindered.besides(l.key)) < keptWork &&
		(!l.limit.Allows(l.running, now) || l.running >= s.share(l, now))
}

// following counts the followers of heads that are running or ready to.
func (s *Scheduler) following() (count int) {
	if s.count[Following] == 0 {
		return 0
	}
	for _, group := range s.groups {
		if head := group[0]; head.due.IsZero() && !s.down(head.lane) {
			count += len(group) - 1
		}
	}
	return count
}

// handFull leaves half of the bytes for the messages that can run.
func (s *Scheduler) handFull() bool {
	return s.count[Waiting] > maxWaiting+s.BatchSize*s.Concurrency || (s.count[Waiting] > 1 && s.bytes[Waiting] > s.MaxBytes/2)
}

// surplus reports whether a message that has just begun to wait should do so in the queue.
func (s *Scheduler) surplus(m *Message, now time.Time) bool {
	l := m.lane
	switch passed := s.passOver(l, now); {
	case !s.renewable(m) || m.alone || s.stopping || s.overdue(m, now):
		return false
	case passed && !l.breaker.open && !now.Before(l.limitedTill) && l.due() > s.Capacity(max(s.Concurrency, s.workOf(l))):
		return true // another worker may get to it sooner
	case !passed && m.due.IsZero() && (!s.whole.breaker.open || m.class == fresh):
		return false // it is ready
	}
	// A partition keeps a few, to try, however many another has.
	return s.handFull() && (l.members > s.Threshold || s.count[Waiting] > 2*maxWaiting || s.bytes[Waiting] > s.MaxBytes/4*3)
}

// workOf is how many calls of a lane take keptWork.
func (s *Scheduler) workOf(l *lane) int {
	took := l.limit.HandlerTime()
	if took == 0 {
		return maxWaiting
	}
	return max(l.running, 1) * int(min(keptWork/took, maxWaiting))
}

// surplusDelay grows, so that a backlog that must wait goes round ever more slowly.
func (s *Scheduler) surplusDelay(m *Message) time.Duration {
	delay := min(firstSurplusDelay<<min(m.Renewals, 10), longestSurplusDelay)
	return delay - time.Duration(s.Rand.Int64N(int64(delay/4)))
}

// Held counts the messages that wait for more than a slot.
func (s *Scheduler) Held(now time.Time) int {
	if s.whole.breaker.open {
		return s.count[Waiting]
	}
	return s.count[Waiting] - s.Ready(now)
}
