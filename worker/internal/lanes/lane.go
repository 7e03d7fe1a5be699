package lanes

import (
	"slices"
	"time"

	"github.com/sqsward/sqsward/worker/internal/breaker"
	"github.com/sqsward/sqsward/worker/internal/limit"
)

// firstTriesKept is about how many calls a lane's rate of acceptance is taken over.
const firstTriesKept = 20

// Lane is one partition's messages, with a breaker and a limit of its own. The
// lane whose key is empty has the messages of no partition; only the worker's
// breaker and limit apply to it.
type Lane[T comparable] struct {
	Key string
	// Waiting is those in line for a slot, and Held those that failed while a
	// breaker was open. The owner of the messages keeps both, in the order to run them.
	Waiting, Held []T

	breaker *breaker.Breaker
	limit   *limit.Adaptive

	members int // messages in hand, wherever they are
	running int
	onTrial bool

	newestSuccess         breaker.Ticket
	succeededAt, failedAt time.Time
	refusing              bool // its last failure was a refusal

	acceptance    float64 // the share of messages that are taken at their first try
	firstTries    int
	misled        float64   // evidence against a message that then succeeded
	lateSuccessAt time.Time // of a message with some evidence against it
	misledAt      time.Time
}

// Open reports whether the lane's own breaker is open.
func (l *Lane[T]) Open() bool { return l.breaker.Tripped() }

// Refusing reports whether the lane's last failure was a refusal.
func (l *Lane[T]) Refusing() bool { return l.refusing }

// Idle counts the lane's messages that are in hand and not running.
func (l *Lane[T]) Idle() int { return l.members - l.running }

// Moving reports whether a call is running, or one has succeeded since then.
func (l *Lane[T]) Moving(since time.Time) bool { return l.running > 0 || l.succeededAt.After(since) }

// SucceededSince reports whether a call has succeeded since then.
func (l *Lane[T]) SucceededSince(t time.Time) bool { return l.succeededAt.After(t) }

func (l *Lane[T]) noteFirstTry(taken float64) {
	l.firstTries = min(l.firstTries+1, firstTriesKept)
	l.acceptance += (taken - l.acceptance) / float64(l.firstTries)
}

// offer is the message that the lane would run next under that breaker.
func (l *Lane[T]) offer(gate *breaker.Breaker, due func(T) bool) (next T, ok bool) {
	if gate.Rerun() {
		if i := slices.IndexFunc(l.Held, due); i >= 0 {
			return l.Held[i], true
		}
	}
	if len(l.Waiting) == 0 || (gate.Tripped() && gate.Fresh() == 0) || !due(l.Waiting[0]) {
		return next, false
	}
	return l.Waiting[0], true
}
