package sched

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/sqsward/sqsward/internal/store/board"
)

const (
	// StuckAfter is how long messages wait with no success before a person is told.
	StuckAfter   = 5 * time.Minute
	remindAfter  = time.Hour
	forgetAfter  = 15 * time.Minute
	mostReported = 10
)

// What is the subject of some news.
type What int

// The subjects.
const (
	Opened What = iota
	Closed
	Stuck
	Blocked
	Recovered
	Outdone
)

// News is something that a person should hear of.
type News struct {
	What      What
	Partition string // empty for the whole handler
	Since     time.Time
	Cause     string
	Advice    string
	Waiting   int
	Message   *Message // whose failure opened a breaker, if one did
}

// trouble is a time of failures with no success.
type trouble struct {
	since, last time.Time
	cause       string
	toldAt      time.Time
}

// watch is what the scheduler keeps in order to tell people, and other workers, of trouble.
type watch struct {
	failing  map[*lane]struct{}
	failures recent // by partition
	opener   *Message
	down     int // lanes whose breaker is open
	stuck    []News

	blocked     trouble
	advice      string
	blockedLane string

	tickedAt, nextSweep time.Time

	hasPeers, outdone, wasOutdone bool
	handOverDue                   bool
	nextHandOver, pollAt          time.Time
}

// News returns what has happened since the last call.
func (s *Scheduler) News() []News {
	news := s.news
	s.news = nil
	return news
}

// LanesDown counts the partitions whose breaker is open.
func (s *Scheduler) LanesDown() int { return s.watch.down }

func (s *Scheduler) opened(l *lane, m *Message) {
	s.watch.down++
	l.breaker.told = true
	s.news = append(s.news, News{What: Opened, Partition: l.key, Message: m})
}

// announce waits a moment: failures come back sooner than successes, and a call
// that is running may yet show this to be a false alarm.
func (s *Scheduler) announce(now time.Time) {
	b := &s.whole.breaker
	if b.open && !b.told && s.reached(b.openedAt.Add(firstCooldown), now) {
		b.told = true
		s.news = append(s.news, News{What: Opened, Cause: s.whole.trouble.cause, Message: s.watch.opener})
		s.watch.opener = nil
	}
}

func (s *Scheduler) closed(sc *scope, partition string, now time.Time) {
	b := &sc.breaker
	sc.limit.Resume(now.Sub(b.openedAt), now)
	if partition != "" {
		s.watch.down--
	} else {
		s.watch.outdone, s.watch.wasOutdone = false, false
	}
	if b.told {
		b.told = false
		s.news = append(s.news, News{What: Closed, Partition: partition, Since: b.openedAt, Waiting: s.count[Waiting]})
	}
}

func (t *trouble) extend(cause string, now time.Time) {
	if t.since.IsZero() {
		t.since = now
	}
	t.last, t.cause = now, cause
}

// Hindered notes that a message could not be run, for a reason that a person must hear of if it lasts.
func (s *Scheduler) Hindered(cause string, now time.Time) { s.whole.trouble.extend(cause, now) }

func (s *Scheduler) noteTrouble(m *Message, f Failure, now time.Time) {
	w, l := &s.watch, m.lane
	s.whole.trouble.extend(f.Cause, now)
	if l.key != "" {
		l.trouble.extend(f.Cause, now)
		w.failing[l] = struct{}{}
	}
	if f.Blocked == "" {
		return
	}
	if w.blocked.since.IsZero() && s.mixed(l, now) {
		w.blockedLane = l.key
	} else if w.blockedLane != l.key {
		w.blockedLane = ""
	}
	w.blocked.extend(f.Cause, now)
	if w.advice = f.Blocked; w.blocked.toldAt.IsZero() {
		s.reviewTrouble(now)
	}
}

// noteUnblocked ends a block at the success of a message that met it. Others may use another account.
func (s *Scheduler) noteUnblocked(m *Message, now time.Time) {
	w := &s.watch
	if !w.blocked.since.IsZero() && (m.blocked || now.Sub(w.blocked.last) > 3*blockedDelay) {
		s.news = append(s.news, News{What: Recovered, Partition: w.blockedLane, Since: w.blocked.since, Cause: w.blocked.cause})
		w.blocked, w.blockedLane = trouble{}, ""
		w.stuck = slices.DeleteFunc(w.stuck, func(n News) bool { return n.What == Blocked })
	}
}

func (s *Scheduler) recovered(sc *scope, partition string) {
	if t := sc.trouble; !t.toldAt.IsZero() {
		s.news = append(s.news, News{What: Recovered, Partition: partition, Since: t.since, Cause: t.cause})
	}
	if sc.trouble = (trouble{}); len(s.watch.stuck) > 0 && (sc == &s.whole || partition != "") {
		s.watch.stuck = slices.DeleteFunc(s.watch.stuck, func(n News) bool { return n.What == Stuck && n.Partition == partition })
	}
}

func (s *Scheduler) forgetTrouble(l *lane) {
	if l.breaker.open {
		s.watch.down--
	}
	l.trouble, l.breaker = trouble{}, breaker{}
	delete(s.watch.failing, l)
}

// Troubles is what is blocked, or has had no success for five minutes while messages wait.
func (s *Scheduler) Troubles() []News { return s.watch.stuck }

func (s *Scheduler) isStuck(sc *scope, inHand int, now time.Time) bool {
	t := sc.trouble
	switch {
	case t.since.IsZero() || now.Sub(t.since) < StuckAfter:
		return false
	case sc.running > 0 && t.toldAt.IsZero() && t.last.Sub(t.since) < StuckAfter && !sc.breaker.open && !s.whole.breaker.open:
		return false // the failures have stopped, and a long job may yet succeed
	}
	return inHand > 0 || (s.whole.breaker.open && now.Sub(t.last) < StuckAfter)
}

// reviewTrouble names one cause: a blocked account, or else the whole handler, or else the worst partitions.
func (s *Scheduler) reviewTrouble(now time.Time) {
	w := &s.watch
	w.stuck = nil
	report := func(t *trouble, n News) {
		n.Since, n.Cause = t.since, t.cause
		if w.stuck = append(w.stuck, n); t.toldAt.IsZero() || now.Sub(t.toldAt) >= remindAfter {
			t.toldAt = now
			s.news = append(s.news, n)
		}
	}
	var lanes []*lane
	for l := range w.failing {
		if l.members == 0 && now.Sub(l.trouble.last) > forgetAfter {
			s.forgetTrouble(l)
		} else if s.isStuck(&l.scope, l.members, now) && (w.blocked.since.IsZero() || l.key != w.blockedLane) {
			lanes = append(lanes, l)
		}
	}
	if len(s.all) == 0 && !s.whole.breaker.open && now.Sub(s.whole.trouble.last) > forgetAfter {
		s.whole.trouble, w.blocked = trouble{}, trouble{}
	}
	if !w.blocked.since.IsZero() {
		if report(&w.blocked, News{What: Blocked, Partition: w.blockedLane, Advice: w.advice, Waiting: max(s.count[Waiting], 1)}); w.blockedLane == "" {
			return
		}
	}
	// A lone partition on a quiet night is not the whole handler.
	if s.isStuck(&s.whole, len(s.all), now) && w.blocked.since.IsZero() && (s.whole.breaker.open || len(lanes) == 0) {
		report(&s.whole.trouble, News{What: Stuck, Waiting: len(s.all)})
		return
	}
	// Those already named stay so, or each review could name others.
	slices.SortFunc(lanes, func(a, b *lane) int {
		return cmp.Or(b.trouble.toldAt.Compare(a.trouble.toldAt), b.members-a.members, cmp.Compare(a.key, b.key))
	})
	for _, l := range lanes[:min(len(lanes), mostReported)] {
		report(&l.trouble, News{What: Stuck, Partition: l.key, Waiting: l.members})
	}
}

// Waits says why messages wait, the commonest first. Past the first so many, partitions are counted together.
func (s *Scheduler) Waits(most int, now time.Time) []board.Wait {
	waits := map[[2]string]board.Wait{}
	add := func(w board.Wait) {
		sum := waits[[2]string{w.Reason, w.Partition}]
		if w.Count += sum.Count; !sum.Until.IsZero() && sum.Until.Before(w.Until) {
			w.Until = sum.Until
		}
		waits[[2]string{w.Reason, w.Partition}] = w
	}
	sorted := func() []board.Wait {
		return slices.SortedFunc(maps.Values(waits), func(a, b board.Wait) int {
			return cmp.Or(b.Count-a.Count, cmp.Compare(a.Reason, b.Reason), cmp.Compare(a.Partition, b.Partition))
		})
	}
	for _, m := range s.all {
		if m.state == Waiting || m.state == Following {
			reason, until := s.WhyWaiting(m, now)
			add(board.Wait{Reason: reason, Partition: m.Partition, Count: 1, Until: until})
		}
	}
	for i, w := range sorted() {
		if i >= most && w.Partition != "" {
			delete(waits, [2]string{w.Reason, w.Partition})
			w.Partition = ""
			add(w)
		}
	}
	return sorted()
}

// WhyWaiting is for a message that is waiting or following.
func (s *Scheduler) WhyWaiting(m *Message, now time.Time) (reason string, until time.Time) {
	l := m.lane
	switch {
	case m.state == Following:
		return board.WaitOrder, until
	case s.down(l):
		if until = later(m.due, later(l.breaker.trialAt(m.class), s.whole.breaker.trialAt(m.class))); until.Before(now) {
			until = time.Time{} // it waits for a check, or for another's trial
		}
		if !s.watch.blocked.since.IsZero() && (m.blocked || s.watch.blockedLane == "") {
			return board.WaitBlocked, until
		}
		return board.WaitBreaker, until
	case !m.due.IsZero():
		return m.reason, m.due
	case l.limited(now) || s.whole.limited(now):
		return board.WaitLimit, until
	}
	return board.WaitSlot, until
}
