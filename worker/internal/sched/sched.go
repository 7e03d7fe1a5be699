// Package sched decides which message runs next, and what becomes of one that
// did not succeed. It does no I/O and reads no clock: events and the time go in,
// and actions come out. Its owner passes in the randomness too.
//
// A message in hand is in one of four states:
//
//	  Add                 its head is done
//	──────▶ Following ─────────────────────┐
//	  Add                 Next             ▼
//	──────▶ Waiting ◀──────────────────────┘
//	        │  ▲  └──────────▶ Running
//	an      │  │ Hold,           │ End
//	Action  ▼  │ Wait            ▼
//	        Settling ◀───────────┘
//	           └──▶ Remove: deleted, released or renewed
package sched

import (
	"math/rand/v2"
	"slices"
	"time"

	"github.com/sqsward/sqsward/internal/store/board"
)

// Settings are the worker's.
type Settings struct {
	Concurrency int
	MaxBytes    int
	BatchSize   int // 0 without batches
	BatchWindow time.Duration

	Patience time.Duration // 0 leaves a doubtful failure to the count of receives
	MaxWait  time.Duration
	MaxLease time.Duration // how long a message can wait on one receive
	Backoff  func(failures int) time.Duration

	Threshold int
	NoBreaker bool
	NoLimit   bool
	Checked   bool // an open breaker's trials wait for CheckPassed
	FIFO      bool

	Rand *rand.Rand
}

// State is where a message in hand is.
type State int

// The states.
const (
	Settling  State = iota // the owner is deciding, deleting, releasing or renewing
	Following              // behind the head of its FIFO group
	Waiting                // for a time, a slot, a limit or a breaker
	Running
	states
)

// Message is what the scheduler knows of a delivery.
type Message struct {
	Data any // the owner's

	ID, Partition, Group string
	Size                 int
	Receive, MaxReceives int  // MaxReceives is 0 without a dead-letter queue
	Renewable            bool // a copy could take its place
	Renewals             int
	Late                 bool      // it lay in the queue, so there is a backlog
	FirstReceived        time.Time // by any worker, since it was sent or renewed
	Expires              time.Time // the last moment to dead-letter it
	NotBefore            time.Time // as its handler asked
	Blameless            bool      // when last heard of it was waiting, and had not been judged
	Tally

	state  State
	index  int // in Scheduler.all
	lane   *lane
	class  class // which of its lane's lines it is in
	since  time.Time
	due    time.Time // while it is in Scheduler.timed
	lined  time.Time
	reason string // why it is timed
	alone  bool   // it may crash the process
}

// State says where m is.
func (m *Message) State() State { return m.state }

// Alone reports whether m runs with no other beside it.
func (m *Message) Alone() bool { return m.alone }

// Scheduler is one worker's messages, and what it has learnt of its handler.
type Scheduler struct {
	Settings
	NoRenewal bool // copies cannot be sent
	stopping  bool

	whole scope
	lanes map[string]*lane
	ring  []*lane // those with a message that is due
	turn  int
	due   [classes]int // messages in the ring's lines

	all    []*Message
	timed  []*Message // soonest first
	alone  []*Message
	groups map[string][]*Message // FIFO only: each group's head, then its followers
	count  [states]int
	bytes  [states]int

	slots slots
	watch watch

	arrivals   recent // by partition
	unhindered recent // arrivals in partitions that nothing holds back
	backlog    recent // those of them that came late
	refusals   recent // by partition
	passedOver bool   // the last arrival was of no use as a trial

	actions []Action
	news    []News
	wake    time.Time
}

// New returns a scheduler with no trouble on record.
func New(settings Settings) *Scheduler {
	s := &Scheduler{Settings: settings, lanes: map[string]*lane{}, groups: map[string][]*Message{}}
	s.whole = s.newScope()
	s.slots.allowed = settings.Concurrency
	s.watch.failing = map[*lane]struct{}{}
	return s
}

// Add takes a message in hand. It follows the head of its group, or else is
// settling until Wait is called, so that a head which is turned away takes its
// followers along.
func (s *Scheduler) Add(m *Message, now time.Time) {
	m.index, m.since, m.lane = len(s.all), now, s.join(m.Partition)
	s.all = append(s.all, m)
	s.count[Settling]++
	s.bytes[Settling] += m.Size
	s.arrivals.note(m.Partition, now)
	if !s.restricted(m.lane) {
		s.unhindered.note(m.Partition, now)
		if m.Late {
			s.backlog.note(m.Partition, now)
		}
	}
	s.passedOver = m.classOf() != fresh || m.lane.breaker.open
	if s.passedOver && s.whole.breaker.open && s.handFull() {
		s.whole.breaker.putOff(now.Add(s.whole.breaker.gap)) // or the whole backlog would go round
	}
	if s.FIFO {
		if s.groups[m.Group] = append(s.groups[m.Group], m); len(s.groups[m.Group]) > 1 {
			s.move(m, Following)
		}
	}
}

// Wait lets a message run after delay, for a reason that is one of the board's.
func (s *Scheduler) Wait(m *Message, delay time.Duration, reason string, now time.Time) {
	s.move(m, Waiting)
	if m.reason = reason; s.stopping && m.failedInHand() {
		delay = s.MaxLease // for Leave, which is soon to come
	}
	if due := later(now.Add(delay), m.NotBefore); due.After(now) {
		m.due = due
		i, _ := slices.BinarySearchFunc(s.timed, due.Add(1), func(other *Message, t time.Time) int { return other.due.Compare(t) })
		s.timed = slices.Insert(s.timed, i, m)
	} else {
		s.line(m, now)
	}
}

// Admit is Wait for a message that has just come, which may find no place in hand.
func (s *Scheduler) Admit(m *Message, now time.Time) {
	// No worker hides a message past MaxWait, so this one lay in a backlog, or through a pause.
	if !m.Since.IsZero() && now.Sub(m.Since)-s.MaxWait > s.longestDelay() && !s.down(m.lane) {
		m.Since = now
	}
	if s.Wait(m, 0, board.WaitRetry, now); s.surplus(m, now) {
		s.act(s.letGo(m, s.surplusDelay(m), now))
	}
}

// Isolate makes a message wait until it can run with no other beside it.
func (s *Scheduler) Isolate(m *Message, now time.Time) {
	m.alone = true
	s.Wait(m, 0, "", now)
}

// Stop runs nothing again that has failed in this hand, as the handler may be stopping too.
func (s *Scheduler) Stop(now time.Time) {
	s.stopping = true
	for _, m := range s.all {
		if m.state == Waiting && m.failedInHand() {
			s.Wait(m, 0, m.reason, now)
		}
	}
}

func (m *Message) failedInHand() bool { return !m.Last.Before(m.since) }

// Settle takes a message that is not running out of line.
func (s *Scheduler) Settle(m *Message) { s.move(m, Settling) }

// Remove forgets a message, and returns the one behind it in its group, which is now settling.
func (s *Scheduler) Remove(m *Message) (next *Message) {
	s.move(m, Settling)
	s.count[Settling]--
	s.bytes[Settling] -= m.Size
	m.lane.members--
	last := s.all[len(s.all)-1]
	last.index, s.all[m.index] = m.index, last
	s.all[len(s.all)-1] = nil
	s.all = s.all[:len(s.all)-1]

	group := s.groups[m.Group]
	i := slices.Index(group, m)
	if i < 0 {
		return nil
	}
	if group = slices.Delete(group, i, i+1); len(group) == 0 {
		delete(s.groups, m.Group)
	} else {
		s.groups[m.Group] = group
	}
	if i == len(group) {
		return nil
	}
	s.move(group[i], Settling)
	return group[i]
}

// move is the one way that a message changes state.
func (s *Scheduler) move(m *Message, to State) {
	if m.state == Waiting {
		s.unline(m)
	}
	s.count[m.state]--
	s.bytes[m.state] -= m.Size
	m.state = to
	s.count[to]++
	s.bytes[to] += m.Size
}

// Count is how many messages are in a state.
func (s *Scheduler) Count(state State) int { return s.count[state] }

// Bytes is the size of all the messages in hand.
func (s *Scheduler) Bytes() int {
	return s.bytes[Settling] + s.bytes[Following] + s.bytes[Waiting] + s.bytes[Running]
}

// Advance does what has fallen due.
func (s *Scheduler) Advance(now time.Time) {
	s.wake = time.Time{}
	for len(s.timed) > 0 && s.reached(s.timed[0].due, now) {
		m := s.timed[0]
		s.unline(m)
		s.line(m, now)
	}
	s.wakeAt(s.whole.limit.Advance(now), now)
	s.announce(now)
}

// Wake is when time alone next changes an answer given since Advance, or zero for never.
func (s *Scheduler) Wake() time.Time {
	if len(s.timed) > 0 && (s.wake.IsZero() || s.timed[0].due.Before(s.wake)) {
		return s.timed[0].due
	}
	return s.wake
}

// reached reports whether t has come, and otherwise asks to be woken then.
func (s *Scheduler) reached(t, now time.Time) bool {
	s.wakeAt(t, now)
	return !now.Before(t)
}

func (s *Scheduler) wakeAt(t, now time.Time) {
	if t.After(now) && (s.wake.IsZero() || t.Before(s.wake)) {
		s.wake = t
	}
}

// recent remembers when something last happened, and when it last happened to another.
type recent struct {
	key         string
	at, otherAt time.Time
}

func (r *recent) note(key string, now time.Time) {
	if key != r.key {
		r.key, r.otherAt = key, r.at
	}
	r.at = now
}

// besides is the last time that it happened to any but key.
func (r *recent) besides(key string) time.Time {
	if key == r.key {
		return r.otherAt
	}
	return r.at
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
