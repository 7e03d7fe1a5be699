package sched

import (
	"slices"
	"time"
)

const (
	sweepInterval = 5 * time.Second

	// With no word of other workers, one that has only failures hands over in rounds,
	// each message ever more rarely, in case another would do better.
	handOverInterval = 30 * time.Second
	firstKeep        = 2 * time.Minute
	longestKeep      = 15 * time.Minute
	// handOverPause keeps the worker from taking back what it has just handed over.
	handOverPause = 2500 * time.Millisecond
	// outdoneAfter is how long a worker fails before it compares itself with others.
	outdoneAfter = 4 * time.Second
)

// Tick does the work that needs no exact timing, about once a second. Polling
// says whether a poll is open, which would take back what is handed over.
func (s *Scheduler) Tick(polling, paused bool, now time.Time) {
	w := &s.watch
	s.watchCalls(now)
	if paused {
		s.excuse(now.Sub(w.tickedAt))
	}
	w.tickedAt = now
	if w.handOverDue && !polling {
		s.handOver(paused, now)
	}
	if now.Before(w.nextSweep) || s.stopping {
		return
	}
	w.nextSweep = now.Add(sweepInterval)
	for _, m := range s.all {
		switch {
		case m.state != Waiting:
		case now.Sub(m.since) >= s.MaxLease:
			s.act(s.letGo(m, 0, now))
		case paused:
		case s.overdue(m, now) && (!m.due.IsZero() || now.Sub(m.lined) >= sweepInterval):
			s.move(m, Settling)
			s.act(Action{Do: Condemn, Message: m, Overdue: true})
		case m.due.IsZero() && s.surplus(m, now):
			s.act(s.letGo(m, s.surplusDelay(m), now))
		default:
			w.handOverDue = w.handOverDue || (!now.Before(w.nextHandOver) && s.betterElsewhere(m, now))
		}
	}
	if !paused {
		s.reviewTrouble(now)
	}
}

// excuse makes a pause no part of any message's wait.
func (s *Scheduler) excuse(passed time.Duration) {
	shift := func(t *time.Time) {
		if !t.IsZero() {
			*t = t.Add(passed)
		}
	}
	for _, m := range s.all {
		shift(&m.Since)
	}
	shift(&s.whole.trouble.since)
	for l := range s.watch.failing {
		shift(&l.trouble.since)
	}
}

// FailingSince is when the handler first failed after its last success, or zero.
func (s *Scheduler) FailingSince() time.Time { return s.whole.trouble.since }

// SucceededAt is when the handler last succeeded.
func (s *Scheduler) SucceededAt() time.Time { return s.whole.succeededAt }

// Struggling reports whether this worker keeps messages that no other has had a chance at, and has only failed.
func (s *Scheduler) Struggling(now time.Time) bool {
	b, since := &s.whole.breaker, s.whole.trouble.since
	return !s.NoBreaker && !s.NoLimit && !s.stopping && !since.IsZero() && now.Sub(since) >= outdoneAfter &&
		(b.open || (b.refusing && s.count[Waiting] > 0 && s.whole.running == 0 && now.Sub(s.whole.succeededAt) > othersFor))
}

// Peer is what another worker has said of itself.
type Peer struct {
	Failing     bool
	SucceededAt time.Time
	JobTime     time.Duration
}

// Compare takes word of the other live workers. If one is doing better, this one
// leaves the queue to it, and makes a trial now and then.
func (s *Scheduler) Compare(peers []Peer, now time.Time) {
	const clockMargin, idleAfter, turnsAwaited = 2 * time.Second, 20 * time.Second, 5
	w, t := &s.watch, s.whole.trouble
	if w.hasPeers, w.outdone = len(peers) > 0, false; !s.Struggling(now) {
		return
	}
	// An outage of the whole fleet may just have ended, so only a failure after a peer's success counts.
	working := slices.ContainsFunc(peers, func(p Peer) bool {
		return !p.Failing && p.SucceededAt.After(t.since.Add(clockMargin)) && (w.wasOutdone || t.last.After(p.SucceededAt))
	})
	// This worker may have all that there is, and then no other can show a success.
	untried := w.hasPeers && now.Sub(t.since) >= idleAfter && !slices.ContainsFunc(peers, func(p Peer) bool { return p.Failing })
	// Refusals may only mean that the others have filled the handler, and then a turn comes as their jobs end.
	waitsItsTurn := s.whole.breaker.refusing && slices.ContainsFunc(peers, func(p Peer) bool { return now.Sub(t.since) < turnsAwaited*p.JobTime })
	if w.outdone = (working || untried) && !waitsItsTurn; w.outdone {
		if !s.whole.breaker.open {
			s.whole.breaker.failed("", now, true, s.Threshold, now)
		}
		if !w.wasOutdone {
			s.whole.breaker.putOff(now.Add(longestCooldown))
			s.news = append(s.news, News{What: Outdone, Waiting: s.count[Waiting]})
		}
		w.handOverDue = w.handOverDue || slices.ContainsFunc(s.all, func(m *Message) bool { return s.betterElsewhere(m, now) })
	}
	w.wasOutdone = w.outdone
}

// Outdone reports whether this worker is leaving the queue to others.
func (s *Scheduler) Outdone() bool { return s.watch.outdone }

func (s *Scheduler) betterElsewhere(m *Message, now time.Time) bool {
	switch kept := now.Sub(later(m.since, s.whole.succeededAt)); {
	case m.state != Waiting || m.NotBefore.After(now) || !s.Struggling(now):
		return false
	case s.watch.outdone:
		return s.renewable(m) || m.Receive < m.MaxReceives-1 || (m.Receive < m.MaxReceives && kept >= longestKeep)
	case s.watch.hasPeers || m.blocked:
		return false
	case s.renewable(m) && m.Renewals == 0:
		return kept >= min(firstKeep<<min(2*(m.Receive-1), 10), longestKeep)
	default:
		return kept >= longestKeep && (s.renewable(m) || m.Receive < m.MaxReceives-2)
	}
}

func (s *Scheduler) handOver(paused bool, now time.Time) {
	w := &s.watch
	w.handOverDue, w.nextHandOver = false, now.Add(handOverInterval)
	for _, m := range s.all {
		if !paused && s.betterElsewhere(m, now) {
			s.move(m, Settling) // another worker need not wait out this one's backoff
			action := s.letGo(m, 0, now)
			if !w.outdone && m.Receive < m.MaxReceives-2 { // in an outage a copy would be slow to come back
				action.Do, action.Delay = Release, 0
			}
			s.act(action)
			w.pollAt = now.Add(handOverPause)
		}
	}
}

func (s *Scheduler) handingOver(now time.Time) bool {
	return s.watch.handOverDue || !s.reached(s.watch.pollAt, now)
}
