package worker

import (
	"slices"
	"time"

	"github.com/sqsward/sqsward/worker/internal/lease"
)

// place is where in the engine a delivery is.
type place int

const (
	nowhere   place = iota // between two places, or gone
	following              // behind the head of its FIFO group
	waiting                // for a slot
	running
	held    // failed during an outage, and kept for another try
	delayed // until a set time
)

// delivery is a message in hand.
type delivery struct {
	Message
	lease *lease.Lease
	place place
	since time.Time // when it was received or, if that is later, when its first outage began
	bytes int       // as received, whatever a handler does to the message

	started  time.Time // running
	job      *job      // running
	deadline time.Time // running: when its context ends
	stuck    bool      // running long past that

	failure       *attempt  // its last failure, if it is to be run again
	notBefore     time.Time // held: its Retry-After; delayed: when to resume
	resume        func()    // delayed
	postponements int
}

// hand is the messages that a worker has received and not yet deleted or given back.
type hand struct {
	all   map[string]*delivery
	bytes int

	waiting, held, delayed []*delivery // oldest first
	running                int
	stuck                  int

	groups    map[string][]*delivery // FIFO only: each group's head, then its followers
	followers int
}

func newHand(fifo bool) hand {
	h := hand{all: map[string]*delivery{}}
	if fifo {
		h.groups = map[string][]*delivery{}
	}
	return h
}

// take adds a delivery, and reports whether it is free to start.
func (h *hand) take(d *delivery) bool {
	h.all[d.ID] = d
	d.bytes = d.size()
	h.bytes += d.bytes
	if h.groups == nil {
		return true
	}
	h.groups[d.GroupID] = append(h.groups[d.GroupID], d)
	if len(h.groups[d.GroupID]) == 1 {
		return true
	}
	h.move(d, following)
	return false
}

// move is the one way that a delivery changes place.
func (h *hand) move(d *delivery, to place) {
	switch d.place {
	case following:
		h.followers--
	case waiting:
		h.waiting = without(h.waiting, d)
	case running:
		h.running--
	case held:
		h.held = without(h.held, d)
	case delayed:
		h.delayed = without(h.delayed, d)
	}
	switch d.place = to; to {
	case following:
		h.followers++
	case waiting:
		h.waiting = append(h.waiting, d)
	case running:
		h.running++
	case held:
		h.held = append(h.held, d)
	case delayed:
		h.delayed = append(h.delayed, d)
	}
}

// drop removes a delivery, and returns the one that followed it in its group.
func (h *hand) drop(d *delivery) (next *delivery) {
	h.move(d, nowhere)
	delete(h.all, d.ID)
	h.bytes -= d.bytes
	group := h.groups[d.GroupID]
	i := slices.Index(group, d)
	if i < 0 {
		return nil
	}
	if group = slices.Delete(group, i, i+1); len(group) == 0 {
		delete(h.groups, d.GroupID)
	} else {
		h.groups[d.GroupID] = group
	}
	if i == len(group) {
		return nil
	}
	return group[i]
}

func without(line []*delivery, d *delivery) []*delivery {
	if line[0] == d { // nearly always, and then nothing need be copied
		line[0] = nil
		return line[1:]
	}
	return slices.DeleteFunc(line, func(other *delivery) bool { return other == d })
}
