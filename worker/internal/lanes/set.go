// Package lanes decides which message runs next, and tells one partition's
// trouble from the whole worker's. It is a pure state machine: it does no I/O
// and reads no clock.
//
// SQS cannot receive by tenant, so the messages of a tenant that is down keep
// coming. They wait in their lane without being run, while one at a time is tried.
package lanes

import (
	"slices"
	"time"

	"github.com/sqsward/sqsward/worker/internal/breaker"
	"github.com/sqsward/sqsward/worker/internal/limit"
)

const (
	// maxLanes bounds memory. Further partitions share the lane that has no key.
	maxLanes = 1000
	// maxBacklog bounds how far intake reads past a partition that is only slow.
	maxBacklog = 1000
)

// Settings are the worker's.
type Settings struct {
	Concurrency int
	Threshold   int
	MaxHold     time.Duration
	NoBreaker   bool
	NoLimit     bool
}

// Set is every lane of a worker, under the worker's own breaker and limit.
type Set[T comparable] struct {
	Breaker *breaker.Breaker
	Limit   *limit.Adaptive

	settings Settings
	byKey    map[string]*Lane[T]
	active   []*Lane[T] // those with messages in hand
	turn     int        // the index in active to serve first
	running  int
	trials   int // calls of lanes that are open

	lastKey string
	mixedAt time.Time // when two messages in a row last had different keys

	// The failures since the last success.
	runKey    string
	runLength int
	runSpans  bool // they are of more than one partition
}

// New returns a set with no trouble on record.
func New[T comparable](settings Settings) *Set[T] {
	return &Set[T]{
		Breaker: breaker.New(settings.Threshold), Limit: limit.New(settings.Concurrency),
		settings: settings, byKey: map[string]*Lane[T]{},
	}
}

// Join gives a message that has just been received its lane.
func (s *Set[T]) Join(key string, now time.Time) *Lane[T] {
	if key != s.lastKey && len(s.byKey) > 0 {
		s.mixedAt = now
	}
	s.lastKey = key
	if s.byKey[key] == nil && key != "" && !s.makeRoom() {
		key = ""
	}
	l := s.byKey[key]
	if l == nil {
		l = &Lane[T]{Key: key, breaker: breaker.New(s.settings.Threshold), limit: limit.New(s.settings.Concurrency)}
		s.byKey[key] = l
	}
	if l.members++; l.members == 1 {
		s.active = append(s.active, l)
	}
	return l
}

func (s *Set[T]) makeRoom() bool {
	if len(s.byKey) < maxLanes {
		return true
	}
	for key, l := range s.byKey {
		if l.members == 0 {
			delete(s.byKey, key)
		}
	}
	return len(s.byKey) < maxLanes
}

// Leave notes that a message of the lane is no longer in hand.
func (s *Set[T]) Leave(l *Lane[T]) {
	if l.members--; l.members == 0 {
		s.active = slices.DeleteFunc(s.active, func(other *Lane[T]) bool { return other == l })
	}
}

// Active is the lanes that have messages in hand. Joining or leaving changes it.
func (s *Set[T]) Active() []*Lane[T] { return s.active }

// Down reports whether the lane's breaker or the worker's is open.
func (s *Set[T]) Down(l *Lane[T]) bool { return l.Open() || s.Breaker.Tripped() }

// Advance starts the trials and rises that are due in the lanes, and returns
// when time alone next changes an answer, or the zero time for never.
func (s *Set[T]) Advance(now time.Time) time.Time {
	next := s.Limit.Advance(now)
	for _, l := range s.active {
		if l.failedAt.IsZero() {
			continue
		}
		if l.breaker.RoundDue(now) {
			l.breaker.StartRound(now)
		}
		for _, t := range []time.Time{l.limit.Advance(now), l.breaker.Next(now)} {
			if next.IsZero() || (!t.IsZero() && t.Before(next)) {
				next = t
			}
		}
	}
	return next
}

// Next is the message to run now, if any may. Lanes take turns. A message is
// offered only if it is due.
func (s *Set[T]) Next(now time.Time, due func(T) bool) (next T, ok bool) {
	if !s.Limit.Allows(s.running, now) {
		return next, false
	}
	for i := range s.active {
		at := (s.turn + i) % len(s.active)
		switch l := s.active[at]; {
		case !l.Open() && l.running < s.slots(l, now) && l.limit.Allows(l.running, now):
			next, ok = l.offer(s.Breaker, due)
		case l.Open() && !l.onTrial && s.trials < (s.settings.Concurrency+1)/2: // trials can hang
			next, ok = l.offer(l.breaker, due)
		}
		if ok {
			s.turn = at
			return next, true
		}
	}
	return next, false
}

// slots is how many calls a lane that is not open may have running.
func (s *Set[T]) slots(l *Lane[T], now time.Time) int {
	return min(l.limit.Limit(), l.breaker.Slots(s.settings.Concurrency, now))
}

// Waiting counts the messages that wait only for a slot, and so stand in the
// way of intake. A slow partition may keep a few minutes' work aside, so that
// intake reaches the other partitions behind it.
func (s *Set[T]) Waiting(now time.Time) (count int) {
	for _, l := range s.active {
		if l.Open() {
			continue
		}
		waiting := len(l.Waiting)
		if slots := s.slots(l, now); slots < s.settings.Concurrency && s.mixed(now) {
			aside := s.settings.Concurrency
			if handlerTime := l.limit.HandlerTime(); handlerTime > 0 {
				aside = max(aside, slots*int(min(s.settings.MaxHold/3/handlerTime, maxBacklog)))
			}
			if l.limit.Stopped() && l.running == 0 {
				aside = maxBacklog // it may be down, which its breaker takes several waits to learn
			}
			waiting = max(min(waiting, slots-l.running), waiting-min(aside, maxBacklog), 0)
		}
		count += waiting
	}
	return count
}

// mixed reports whether the queue has lately had more than one partition.
func (s *Set[T]) mixed(now time.Time) bool { return now.Sub(s.mixedAt) < s.settings.MaxHold }

// RetryAll ends the cool-down of every lane, as after an outage that struck them all.
func (s *Set[T]) RetryAll(now time.Time) {
	for _, l := range s.byKey {
		l.breaker.Hasten(now)
	}
}
