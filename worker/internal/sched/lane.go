package sched

import (
	"maps"
	"slices"
	"time"

	"github.com/sqsward/sqsward/worker/internal/limit"
)

const (
	// idleLanes is how many partitions are remembered with no message in hand.
	idleLanes = 10_000
	// mixedFor is how long a queue is taken to have other partitions after one was seen.
	mixedFor = 15 * time.Minute
)

// scope is what is known of the whole handler, or of one partition's part of it.
type scope struct {
	breaker breaker
	limit   *limit.Adaptive
	running int

	succeededAt time.Time // when the latest success ended
	provenAt    time.Time // when the newest call that succeeded began
	forgivenAt  time.Time // when a message that had failed last succeeded
	newFailures recent    // by message: each one's first failure here
	failShare   float64   // of recent messages at their first run
	limitedTill time.Time // a configured limit admits nothing before then
	trouble     trouble
}

func (s *Scheduler) newScope() scope { return scope{limit: limit.New(s.Concurrency, s.Rand)} }

// class sorts messages by their past, so that those which keep failing hold up no other.
type class int

const (
	fresh class = iota
	again       // it has failed, or has been received before
	hung        // its last run timed out
	classes
)

func (m *Message) classOf() class {
	switch {
	case m.timedOut:
		return hung
	case m.Failures > 0 || m.Receive > 1:
		return again
	}
	return fresh
}

// lane is one partition. The lane whose key is empty has the messages of no
// partition, and only the whole handler's breaker and limit apply to it.
type lane struct {
	scope
	key     string
	lines   [classes][]*Message // those that are due, in the order to run them
	members int
	refused recent // by message
	slowRun int    // calls in a row that took far longer than most

	hearsSoon bool // limitedTill only waits for the store to answer
}

func (l *lane) due() int { return len(l.lines[fresh]) + len(l.lines[again]) + len(l.lines[hung]) }

func (s *Scheduler) join(key string) *lane {
	l := s.lanes[key]
	if l == nil {
		if len(s.lanes) >= idleLanes+len(s.all) {
			s.forgetLanes()
		}
		l = &lane{key: key, scope: s.newScope()}
		s.lanes[key] = l
	}
	l.members++
	return l
}

// forgetLanes keeps a partition that is in trouble, unless most are.
func (s *Scheduler) forgetLanes() {
	crowded := len(s.watch.failing) > len(s.all)+idleLanes/2
	maps.DeleteFunc(s.lanes, func(_ string, l *lane) bool {
		_, failing := s.watch.failing[l]
		if l.members > 0 || (failing && !crowded) {
			return false
		}
		s.forgetTrouble(l)
		return true
	})
}

// line puts a waiting message where Next finds it.
func (s *Scheduler) line(m *Message, now time.Time) {
	m.lined, m.class = now, m.classOf()
	l := m.lane
	if m.alone {
		s.alone = append(s.alone, m)
		return
	}
	if l.due() == 0 {
		s.ring = slices.Insert(s.ring, s.turn, l) // last in turn, or lanes that keep coming back would starve the rest
		s.turn++
	}
	l.lines[m.class] = append(l.lines[m.class], m)
	s.due[m.class]++
}

func (s *Scheduler) unline(m *Message) {
	l := m.lane
	switch {
	case !m.due.IsZero():
		s.timed, m.due = without(s.timed, m), time.Time{}
	case m.alone:
		s.alone = without(s.alone, m)
	default:
		s.due[m.class]--
		if l.lines[m.class] = without(l.lines[m.class], m); l.due() == 0 {
			i := slices.Index(s.ring, l)
			if s.ring = slices.Delete(s.ring, i, i+1); i < s.turn {
				s.turn--
			}
		}
	}
}

func without(line []*Message, m *Message) []*Message {
	if line[0] == m { // nearly always, and then nothing need be copied
		line[0] = nil
		return line[1:]
	}
	i := slices.Index(line, m)
	return slices.Delete(line, i, i+1)
}

// down reports whether the lane's breaker or the whole handler's is open.
func (s *Scheduler) down(l *lane) bool { return l.breaker.open || s.whole.breaker.open }

// InOutage reports whether a breaker holds m back.
func (s *Scheduler) InOutage(m *Message) bool { return s.down(m.lane) }

// restricted reports whether the lane may run less than the others.
func (s *Scheduler) restricted(l *lane) bool { return l.breaker.open || l.slow() || l.limit.Lowered() }

// mixed reports whether the queue has lately had another partition than l.
func (s *Scheduler) mixed(l *lane, now time.Time) bool {
	return now.Sub(s.arrivals.besides(l.key)) < mixedFor
}
