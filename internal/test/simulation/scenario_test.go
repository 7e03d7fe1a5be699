package simulation

import (
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/sqsward/sqsward/internal/emulator"
)

// nature is how a message's handler behaves.
type nature int

const (
	good nature = iota
	flaky
	poison
	malformed
	panicking
	hanging
	unwanted // always refused
	killer   // ends the process that runs it
)

type message struct {
	nature   nature
	group    string
	tenant   int
	duration time.Duration
	sentAt   time.Duration
}

type period struct{ from, to time.Duration }

func (p period) covers(t time.Duration) bool { return p.from <= t && t < p.to }

type restart struct {
	at     time.Duration
	worker int
	crash  bool
}

// scenario is all that a seed decides before the run.
type scenario struct {
	fifo, fifoBatch bool
	store           bool
	visibility      time.Duration
	maxReceives     int
	latency         time.Duration
	workers         int
	concurrency     int
	faultRate       float64
	outage          period
	restarts        []restart
	messages        []message

	// The downstream refuses calls beyond its capacity, a share of the rest, and
	// all calls of one tenant, or of one worker, for a while.
	capacity     int
	refusalRate  float64
	refusing     period
	sickTenant   int // -1 means all
	sickWorker   int // -1 means all
	tenantsKnown bool

	// rough adds the troubles after which SQS itself promises only "at least
	// once": crashes, lost answers, late calls, duplicates and blackouts.
	rough    bool
	blackout period
	crashes  bool // a killer is the only trouble

	// doneBy, if set, is when every message must have succeeded.
	doneBy time.Duration
}

func pick[T any](dice *rand.Rand, choices ...T) T { return choices[dice.IntN(len(choices))] }

func upTo(dice *rand.Rand, d time.Duration) time.Duration {
	return time.Duration(dice.Int64N(int64(d)))
}

func newScenario(dice *rand.Rand) scenario {
	switch dice.IntN(20) {
	case 0:
		return crashScenario(dice)
	case 1:
		return tenantScenario(dice)
	}
	s := scenario{
		fifo:        dice.IntN(3) == 0,
		store:       dice.IntN(2) == 0,
		visibility:  pick(dice, 5*time.Second, 10*time.Second, 30*time.Second),
		maxReceives: pick(dice, 1, 2, 3, 5, 8),
		latency:     pick(dice, 2*time.Millisecond, 20*time.Millisecond, 100*time.Millisecond),
		workers:     1 + dice.IntN(3),
		concurrency: pick(dice, 1, 3, 10, 25),
		faultRate:   pick(dice, 0, 0.05),
		rough:       dice.IntN(2) == 0,
	}
	s.fifoBatch = s.fifo && dice.IntN(2) == 0
	if dice.IntN(2) == 0 {
		s.outage.from = upTo(dice, 10*time.Second)
		s.outage.to = s.outage.from + upTo(dice, 90*time.Second)
	}
	if s.rough {
		s.visibility = pick(dice, 2*time.Second, s.visibility)
		s.faultRate = pick(dice, 0.02, 0.1, 0.3)
		s.blackout.from = upTo(dice, 20*time.Second)
		s.blackout.to = s.blackout.from + pick(dice, 0, upTo(dice, time.Minute))
	}
	for range dice.IntN(4) {
		s.restarts = append(s.restarts, restart{at: upTo(dice, 40*time.Second), worker: dice.IntN(s.workers), crash: s.rough && dice.IntN(2) == 0})
	}
	badShare, groups, spread := pick(dice, 0, 0.1, 0.5), 1+dice.IntN(10), pick(dice, 1, 200*time.Millisecond, time.Second)
	var sentAt time.Duration
	for range 10 + dice.IntN(40) {
		sentAt += upTo(dice, spread)
		m := message{sentAt: sentAt, duration: upTo(dice, pick(dice, 10*time.Millisecond, 10*time.Millisecond, time.Second, 15*time.Second))}
		if dice.Float64() < badShare {
			m.nature = pick(dice, flaky, flaky, poison, malformed, malformed, panicking, hanging)
		}
		if s.fifo {
			m.group = fmt.Sprint("group-", dice.IntN(groups))
		}
		s.messages = append(s.messages, m)
	}
	s.addRefusals(dice)
	return s
}

func (s *scenario) addRefusals(dice *rand.Rand) {
	s.capacity, s.refusalRate = pick(dice, 1000, 1000, 1, 3), pick(dice, 0, 0, 0.3)
	s.sickTenant, s.sickWorker, s.tenantsKnown = pick(dice, -1, 0), pick(dice, -1, -1, 0), dice.IntN(2) == 0
	s.refusing.from = upTo(dice, 10*time.Second)
	s.refusing.to = s.refusing.from + pick(dice, 0, upTo(dice, 90*time.Second), upTo(dice, 5*time.Minute))
	for i := range s.messages {
		s.messages[i].tenant = dice.IntN(3)
	}
	special := &s.messages[dice.IntN(len(s.messages))]
	special.nature = pick(dice, special.nature, special.nature, unwanted)
	if s.rough && dice.IntN(4) == 0 {
		special.nature = killer
	}
}

// crashScenario is a calm queue with one message that kills its worker.
func crashScenario(dice *rand.Rand) scenario {
	s := scenario{
		store: true, visibility: 10 * time.Second, maxReceives: pick(dice, 5, 8), latency: 20 * time.Millisecond,
		workers: 1 + dice.IntN(3), concurrency: pick(dice, 3, 10, 25), capacity: 1000, crashes: true,
	}
	// A dead worker's open poll takes a message that reappears within the poll wait, which
	// doubles what a crash costs. Five receives are enough only where that cannot happen.
	if s.maxReceives == 5 {
		s.visibility = 30 * time.Second
	}
	for range 5 + dice.IntN(20) {
		s.messages = append(s.messages, message{duration: upTo(dice, 15*time.Second)})
	}
	s.messages[dice.IntN(len(s.messages))].nature = killer
	return s
}

// tenantScenario is a calm queue with one tenant that is refused for less than a hold.
func tenantScenario(dice *rand.Rand) scenario {
	s := scenario{
		store: dice.IntN(2) == 0, visibility: 30 * time.Second, maxReceives: pick(dice, 1, 3), latency: 20 * time.Millisecond,
		workers: 1, concurrency: pick(dice, 3, 10, 25), capacity: 1000,
		refusing: period{to: upTo(dice, maxHold/2)}, sickWorker: -1, tenantsKnown: true,
	}
	s.doneBy = s.refusing.to + 45*time.Second // the longest cool-down, and a slow start
	for range 30 + dice.IntN(30) {
		s.messages = append(s.messages, message{tenant: dice.IntN(3), duration: upTo(dice, 100*time.Millisecond)})
	}
	return s
}

func (s scenario) String() string {
	type fields scenario
	count := len(s.messages)
	s.messages = nil
	return fmt.Sprintf("%d messages, %+v", count, fields(s))
}

// faultsEnd lets a run finish: an endless supply of duplicates would keep a
// failing message in flight, and so out of the dead-letter queue, for ever.
const faultsEnd = 15 * time.Minute

// fault decides what goes wrong with one call to SQS.
func (s scenario) fault(dice *rand.Rand, call emulator.Call, now time.Duration) (fault emulator.Fault) {
	if call.Operation == "GetQueueAttributes" {
		return fault // a start that fails is no concern of the simulation
	}
	if now > faultsEnd {
		return fault
	}
	if s.blackout.covers(now) {
		return pick(dice, emulator.Fault{Hang: true}, emulator.Fault{Err: emulator.ErrInternal})
	}
	if dice.Float64() < s.faultRate {
		faults := []emulator.Fault{{Err: emulator.ErrInternal}, {Err: emulator.ErrThrottled}}
		if s.rough {
			faults = append(faults, emulator.Fault{Hang: true}, emulator.Fault{LoseResponse: true}, emulator.Fault{Duplicate: true},
				emulator.Fault{Delay: upTo(dice, 800*time.Millisecond)})
		}
		fault = pick(dice, faults...)
	}
	for i := range call.Entries {
		if dice.Float64() < s.faultRate {
			fault.FailEntries = append(fault.FailEntries, i)
		}
	}
	return fault
}
