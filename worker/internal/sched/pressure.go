package sched

import (
	"slices"
	"time"

	"github.com/sqsward/sqsward/internal/store/board"
)

// SqueezedAt is when the handler was last found to be full, if that is holding calls back, or else zero.
func (s *Scheduler) SqueezedAt(now time.Time) time.Time {
	switch limit := s.whole.limit; {
	case limit.Overloaded():
		return now
	case limit.Lowered() || s.whole.breaker.open:
		return s.refusals.at
	}
	return time.Time{}
}

// Hungry reports whether more calls would start, now or after a refusal's wait, if the handler took them.
func (s *Scheduler) Hungry(now time.Time) bool {
	if len(s.slots.calls) >= s.Concurrency || s.Limited(now) {
		return false
	}
	return (len(s.timed) > 0 && s.timed[0].reason == board.WaitRefused) || slices.ContainsFunc(s.ring, func(l *lane) bool { return !s.passOver(l, now) })
}

// HandlerTime is how long successes have lately taken, or 0 before the first.
func (s *Scheduler) HandlerTime() time.Duration { return s.whole.limit.HandlerTime() }

// Paced reports whether calls are spaced out, for a handler that takes so many a minute.
func (s *Scheduler) Paced() bool { return !s.whole.limit.Paced().IsZero() }
