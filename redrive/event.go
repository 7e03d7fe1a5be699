package redrive

import (
	"time"

	"github.com/sqsward/sqsward/redrive/internal/guard"
)

// Event is a step of a redrive.
type Event struct {
	Kind EventKind `json:"event"`
	Hold Hold      `json:"hold,omitempty"` // empty while a task is meant to be running
	Progress
}

// EventKind is what happened. Later versions may add kinds.
type EventKind string

// The kinds of event.
const (
	EventCanary     EventKind = "canary"     // the canary has been moved
	EventStarted    EventKind = "started"    // a task has started, at Rate
	EventCancelling EventKind = "cancelling" // the task is being cancelled; Hold says why
	EventProgress   EventKind = "progress"   // the counts have been read again
)

// Hold is why no task should be running. Later versions may add holds.
type Hold string

// The holds.
const (
	HoldCanary      = Hold(guard.PauseCanary)   // the canary is being watched
	HoldReturns     = Hold(guard.PauseReturns)  // messages seem to be coming back
	HoldStalled     = Hold(guard.PauseStalled)  // the consumer takes messages and does not finish them
	HoldOverrun     = Hold(guard.PauseOverrun)  // the task should have ended, and its count stands still
	HoldBacklog     = Hold(guard.PauseBacklog)  // more than MaxBacklog wait at the destination
	HoldRamp        = Hold(guard.PauseRamp)     // a new rate needs a new task
	HoldSettling    = Hold(guard.PauseSettling) // everything has moved
	HoldCauses      = Hold("causes")            // what came back is being read
	HoldInterrupted = Hold("interrupted")       // the redrive is ending before its verdict
)

// Progress is the state of a redrive, from SQS's approximate counts.
type Progress struct {
	ToMove   int `json:"to_move"` // dead letters at the start
	Moved    int `json:"moved"`
	CameBack int `json:"came_back"` // kept low until the counts have settled
	Rate     int `json:"rate"`      // messages a second
	Depth    int `json:"depth"`     // of the dead-letter queue
	Backlog  int `json:"backlog"`   // waiting at the destination
	InFlight int `json:"in_flight"` // at the destination
	// TimeLeft is how long the rest takes at Rate.
	TimeLeft time.Duration `json:"-"`
}
