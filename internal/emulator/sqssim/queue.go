package sqssim

import (
	"container/list"
	"math"
	"time"

	"github.com/sqsward/sqsward/internal/emulator/wire"
)

const never = instant(math.MaxInt64)

type state int

const (
	visible state = iota
	inFlight
	delayed
	stateCount
)

// depth counts a queue's messages by state.
type depth [stateCount]int

// envelope is what a message carries besides its content. Dead-lettering keeps
// most of it, and a move task almost none.
type envelope struct {
	id              string
	sender          string
	groupID         string
	deduplicationID string
	traceHeader     string
	sourceARN       string
	key             string // the KMS key that it was sent under
	sentAt          instant
	firstReceivedAt instant
	receiveCount    int
}

type message struct {
	*content
	envelope

	sequence     uint64
	arrivedAt    instant
	receivedAt   instant
	receivesHere int // unlike receiveCount, starts again in a DLQ
	changes      int // deliveries and visibility changes
	state        state

	place   slot // in ready or hidden; in neither behind the head of a FIFO group
	expiry  slot
	inAges  *list.Element
	inGroup *list.Element

	tenant    *tenant
	fairPlace slot // while it is ready in a fair queue
}

type queue struct {
	service *Service
	id      uint64
	name    string
	arn     string
	fifo    bool
	settings
	tags       map[string]string
	createdAt  instant
	modifiedAt instant
	purgedAt   instant

	ready    messageHeap           // deliverable now, by turn
	hidden   messageHeap           // by when they become visible
	retained messageHeap           // all, by when their retention began
	ages     list.List             // those that count for the age metric, by arrival
	groups   map[string]*list.List // FIFO only
	fair     *fairness
	received map[uint64]*message // those that a receipt handle can name
	depth    depth
	counts   lagged[depth]

	duplicates recent[acceptance]
	attempts   recent[[]attempted]
	quota      wire.Quota

	polls   list.List
	wake    *time.Timer
	pending bool // listed in Service.changed

	metrics metrics
	tasks   []*moveTask // newest first
}

// catchUp replays, in order, what time has done to the queue since it was last
// touched, so that stale counts and metrics see each change when it happened.
func (q *queue) catchUp() {
	s := q.service
	if !q.pending {
		q.pending = true
		s.changed = append(s.changed, q)
	}
	for {
		reveal, expire := q.nextReveal(), q.nextExpiry()
		at := min(reveal, expire, q.metrics.periodEnd)
		if at > s.now {
			return
		}
		switch at {
		case expire:
			q.remove(q.retained.first())
		case reveal:
			q.reveal(q.hidden.first())
		default:
			q.closePeriod()
		}
		q.counts.record(at, q.depth)
	}
}

func (q *queue) nextReveal() instant {
	if m := q.hidden.first(); m != nil {
		return instant(m.place.key)
	}
	return never
}

func (q *queue) nextExpiry() instant {
	if m := q.retained.first(); m != nil {
		return instant(m.expiry.key) + q.retention
	}
	return never
}

// add stores a new message.
func (q *queue) add(c *content, e envelope, delay time.Duration) *message {
	s := q.service
	m := &message{content: c, envelope: e, sequence: s.nextSequence(), arrivedAt: s.now}
	m.place.message, m.expiry.message, m.fairPlace.message = m, m, m
	q.enrol(m)
	m.inAges = q.ages.PushBack(m)
	retainedSince := m.sentAt
	if q.fifo {
		retainedSince = s.now
		if q.groups[m.groupID] == nil {
			q.groups[m.groupID] = list.New()
		}
		m.inGroup = q.groups[m.groupID].PushBack(m)
	}
	q.retained.put(&m.expiry, int64(retainedSince))
	q.depth[visible]++
	q.hide(m, delayed, delay)
	q.noteActivity()
	return m
}

func (q *queue) setState(m *message, to state) {
	q.leaveState(m)
	q.depth[to]++
	m.state = to
	if q.fair != nil && to == inFlight {
		q.fair.count(m, 1, q.service.now)
	}
}

func (q *queue) leaveState(m *message) {
	q.depth[m.state]--
	m.fairPlace.leave()
	if q.fair != nil && m.state == inFlight {
		q.fair.count(m, -1, q.service.now)
	}
}

// next is the message that a poll gets next, or nil.
func (q *queue) next() *message {
	if q.fair != nil {
		return q.fair.next(q.service.now)
	}
	return q.ready.first()
}

// hide keeps m from consumers for d, or reveals it if d is zero.
func (q *queue) hide(m *message, as state, d time.Duration) {
	if d == 0 {
		q.reveal(m)
		return
	}
	q.setState(m, as)
	q.hidden.put(&m.place, int64(q.service.now+d))
}

func (q *queue) reveal(m *message) {
	q.setState(m, visible)
	m.place.leave()
	if !q.fifo || m.inGroup.Prev() == nil {
		q.ready.put(&m.place, int64(q.turn(m)))
	}
	if q.fair != nil {
		q.fair.line.put(&m.fairPlace, m.place.key)
	}
}

// turn is a message's place in line. A standard queue that allows more than
// three receives sends a message to the back from its third.
func (q *queue) turn(m *message) uint64 {
	if !q.fifo && q.maxReceives > poisonReceives && m.receivesHere >= poisonReceives {
		return q.service.nextSequence()
	}
	return m.sequence
}

// follower is the next message of m's FIFO group, if it is visible.
func (m *message) follower() *message {
	if m.inGroup == nil || m.inGroup.Next() == nil {
		return nil
	}
	if next := m.inGroup.Next().Value.(*message); next.state == visible {
		return next
	}
	return nil
}

func (q *queue) remove(m *message) {
	q.leaveState(m)
	q.fair.forget(m)
	m.place.leave()
	m.expiry.leave()
	q.ages.Remove(m.inAges)
	delete(q.received, m.sequence)
	if !q.fifo {
		return
	}
	next, group := m.follower(), q.groups[m.groupID]
	group.Remove(m.inGroup)
	if group.Len() == 0 {
		delete(q.groups, m.groupID)
	} else if next != nil {
		q.reveal(next)
	}
}

func (q *queue) removeAll() {
	q.ready, q.hidden, q.retained, q.fair, q.depth = nil, nil, nil, nil, depth{}
	q.ages.Init()
	clear(q.groups)
	clear(q.received)
}

// addDeadLetter stores a message that has used up its receives in source.
func (q *queue) addDeadLetter(source *queue, c *content, e envelope) {
	e.sourceARN = source.arn
	if q.fifo {
		e.deduplicationID = e.id
	}
	q.add(c, e, 0)
}
