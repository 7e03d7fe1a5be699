package worker

import (
	"slices"
	"time"

	"github.com/sqsward/sqsward/worker/internal/lanes"
	"github.com/sqsward/sqsward/worker/internal/lease"
)

// place is where in the engine a delivery is.
type place int

const (
	nowhere   place = iota // between two places, or gone
	following              // behind the head of its FIFO group
	waiting                // in its lane, for a slot
	running
	held     // in its lane, for a breaker to close or to try it again
	resting  // refused, and to be tried again at a set time
	delayed  // until a set time, for the store
	isolated // for every other handler to end, as it may crash the process
	places
)

type lane = lanes.Lane[*delivery]

// delivery is a message in hand.
type delivery struct {
	Message
	lease *lease.Lease
	lane  *lane
	place place
	since time.Time // when it was received or, if that is later, when its first outage began
	bytes int       // as received, whatever a handler does to the message

	linedAt  time.Time // waiting
	started  time.Time // running
	job      *job      // running
	deadline time.Time // running: when its context ends
	stuck    bool      // running long past that

	failure       *attempt  // its last failure, if it is to be run again
	notBefore     time.Time // held: its Retry-After; resting, delayed: when to resume
	resume        func()    // resting, delayed
	stuckSteps    []string  // reported on this receive
	postponements int
	refusals      int
	strikes       int     // refusals with no success since the one before
	evidence      float64 // against it, from refusals that the load does not explain
	proof         float64 // the part of that which a crowded downstream cannot explain
	sharesBlame   bool    // its evidence is from calls that were refused as a whole
	runsAlone     bool    // it may crash the process
	unbatched     bool    // every batch that it was in was refused, so it gets calls of its own
}

// hand is the messages that a worker has received and not yet deleted or given back.
type hand struct {
	all   map[string]*delivery
	bytes int
	lanes *lanes.Set[*delivery]

	count      [places]int
	stuck      int
	sharing    int         // running in the slot of another message of their batch
	stuckSlots int         // a stuck batch counts once
	timed      []*delivery // resting and delayed, soonest first
	isolated   []*delivery

	groups map[string][]*delivery // FIFO only: each group's head, then its followers
}

func newHand(fifo bool, set *lanes.Set[*delivery]) hand {
	h := hand{all: map[string]*delivery{}, lanes: set}
	if fifo {
		h.groups = map[string][]*delivery{}
	}
	return h
}

// take adds a delivery, and reports whether it is free to start.
func (h *hand) take(d *delivery, partition string) bool {
	h.all[d.ID] = d
	d.lane = h.lanes.Join(partition, d.since)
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
	if line := h.lineOf(d); line != nil {
		*line = without(*line, d)
	}
	h.count[d.place]--
	h.count[to]++
	d.place = to
	switch line := h.lineOf(d); {
	case line == &h.timed:
		i, _ := slices.BinarySearchFunc(h.timed, d.notBefore.Add(1), func(other *delivery, t time.Time) int { return other.notBefore.Compare(t) })
		h.timed = slices.Insert(h.timed, i, d)
	case to == waiting && d.unbatched:
		// Behind a batch that is filling it would start beside it, and load could explain each refusal.
		*line = slices.Insert(*line, 0, d)
	case line != nil:
		*line = append(*line, d)
	}
}

func (h *hand) lineOf(d *delivery) *[]*delivery {
	switch d.place {
	case waiting:
		return &d.lane.Waiting
	case held:
		return &d.lane.Held
	case resting, delayed:
		return &h.timed
	case isolated:
		return &h.isolated
	}
	return nil
}

// kept counts the messages that are in hand because the downstream is not taking them.
func (h *hand) kept() int {
	kept := h.count[held] + h.count[resting]
	for _, l := range h.lanes.Active() {
		if l.Open() {
			kept += len(l.Waiting)
		}
	}
	return kept
}

// behindKept counts the messages that follow a kept one in its FIFO group.
func (h *hand) behindKept() (count int) {
	if h.count[following] == 0 {
		return 0
	}
	for _, group := range h.groups {
		if group[0].isKept() {
			count += len(group) - 1
		}
	}
	return count
}

// isKept reports whether kept counts d.
func (d *delivery) isKept() bool {
	return d.place == held || d.place == resting || (d.place == waiting && d.lane.Open())
}

// drop removes a delivery, and returns the one that followed it in its group.
func (h *hand) drop(d *delivery) (next *delivery) {
	h.move(d, nowhere)
	h.lanes.Leave(d.lane)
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
