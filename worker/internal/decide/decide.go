// Package decide says what becomes of a message that did not succeed. Facts go
// in and an action comes out.
package decide

// Action is what the worker does with a message.
type Action int

// The actions.
const (
	Delete      Action = iota
	Hold               // keep it in hand and run it again, which costs no receive
	Retry              // give it back to the queue, which spends a receive
	FailForGood        // send it on its way to the dead-letter queue
)

// Failure is the facts of one failed call.
type Failure struct {
	Drop, Permanent bool // its class
	Refused         bool // the downstream said "not now"
	Outage          bool // a breaker is open, and an outage could explain the failure
	LeaseLost       bool
}

// AfterFailure spends a receive only on evidence against the message.
func AfterFailure(f Failure) Action {
	switch {
	case f.Drop:
		return Delete
	case (f.Refused || f.Outage) && f.LeaseLost:
		return Retry
	case f.Refused || f.Outage:
		return Hold
	case f.Permanent:
		return FailForGood
	}
	return Retry
}

// Held is the facts of a message that has been in hand for the longest hold.
type Held struct {
	// Throttled means that it waits because of refusals, and not of other failures.
	Throttled bool
	// Moving means that the downstream is taking other messages of its partition.
	Moving bool
	// SingledOut means that it keeps being refused where others are taken.
	SingledOut bool
	// Alone means that few others are singled out. Many would suggest a sick tenant.
	Alone bool
	// Early means that it has had too few chances to judge it by.
	Early       bool
	LastReceive bool
}

// AfterLongHold bounds a hold, so that a bad message still reaches the
// dead-letter queue and another worker gets its turn.
func AfterLongHold(h Held) Action {
	switch {
	case !h.Throttled:
		return Retry
	case h.Early && (h.SingledOut || h.LastReceive):
		return Hold
	case h.SingledOut && h.Alone:
		return FailForGood
	case h.Moving && !h.SingledOut:
		return Hold // it is only waiting for its turn, and the queue would be no quicker
	}
	return Retry
}
