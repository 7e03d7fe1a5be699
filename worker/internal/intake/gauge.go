// Package intake sizes a worker's polls. A poll spends one of a message's
// receives and keeps it from the rest of the fleet, so the aim is to fetch only
// what will start within a few round trips, in as few calls as possible.
package intake

import "time"

const (
	// roundTripsAhead covers the poll itself, and as much again for bursts.
	roundTripsAhead = 2.5
	// Prefetch never passes this many messages a slot, or the floor if that is more.
	prefetchPerSlot = 2
	prefetchFloor   = 100
	// Nor does it take more than one part in this many of the bytes that a worker may hold.
	prefetchByteParts = 8

	maxPollers = 200
)

// Gauge learns the pace of a queue and its handler.
type Gauge struct {
	batch   int
	pollers int

	handlerTime, roundTrip, size average
}

// New returns a gauge for polls of at most batch messages.
func New(batch int) *Gauge { return &Gauge{batch: batch, pollers: 1} }

// Handled notes how long a message had a slot.
func (g *Gauge) Handled(d time.Duration) { g.handlerTime.add(float64(d), 128) }

// Answered notes how long SQS took over a call that did not wait for messages.
func (g *Gauge) Answered(d time.Duration) { g.roundTrip.add(float64(d), 16) }

// Received notes a message's size. The estimate rises at once and falls slowly.
func (g *Gauge) Received(size int) {
	g.size.add(float64(size), 64)
	g.size.mean = max(g.size.mean, float64(size))
}

// Polled adds a poller after a full answer, and sheds them after thin ones. SQS
// gives thin answers from a small backlog too, so one whose messages are late
// counts as full.
func (g *Gauge) Polled(asked, got, open int, late bool) {
	if late {
		got = asked
	}
	switch {
	case got == 0:
		g.pollers = max(1, g.pollers/2)
	case got == asked && open >= g.pollers:
		g.pollers = min(g.pollers+1, maxPollers)
	case 2*got < asked:
		g.pollers = max(1, g.pollers-1)
	}
}

// Failed falls back to one poller.
func (g *Gauge) Failed() { g.pollers = 1 }

// HandlerTime is how long a handler has lately taken.
func (g *Gauge) HandlerTime() time.Duration { return time.Duration(g.handlerTime.mean) }

// Prefetch is how many messages that many slots finish in a few round trips.
func (g *Gauge) Prefetch(slots, maxBytes int) int {
	if g.handlerTime.count == 0 {
		return 0
	}
	ahead := float64(slots) * roundTripsAhead * g.roundTrip.mean / max(g.handlerTime.mean, 1)
	fit := float64(maxBytes/prefetchByteParts) / max(g.size.mean, 1)
	return int(min(ahead, fit, float64(max(prefetchPerSlot*slots, prefetchFloor))))
}

// Need is a worker's appetite.
type Need struct {
	Room     int // messages wanted, before counting open polls
	Prefetch int // how many of those are for later
	Bytes    int // bytes that may be taken; any room at all admits one message

	Open      int // polls under way
	Requested int // messages that they asked for
}

// Ask is how many messages a new poll should ask for, or 0 for no poll.
func (g *Gauge) Ask(n Need) int {
	if n.Open >= g.pollers || n.Bytes <= 0 {
		return 0
	}
	room := n.Room - n.Requested
	// With messages in reserve, waiting for a fuller batch idles no slot.
	if room < max(1, min(g.batch, n.Prefetch/2)) {
		return 0
	}
	fit := max(1, n.Bytes/max(1, int(g.size.mean))) - n.Requested
	return max(0, min(room, fit, g.batch))
}

// average is a mean over about the last so many values.
type average struct {
	mean  float64
	count int
}

func (a *average) add(value float64, window int) {
	a.count = min(a.count+1, window)
	a.mean += (value - a.mean) / float64(a.count)
}
