package redrive

import (
	"fmt"
	"strings"

	"github.com/sqsward/sqsward/redrive/internal/guard"
)

// Verdict is what the evidence says of a redrive.
type Verdict string

// The verdicts.
const (
	Healthy      Verdict = "healthy"      // the messages succeeded, or left both queues
	Bounced      Verdict = "bounced"      // more came back than is tolerated
	Inconclusive Verdict = "inconclusive" // Result.Reason says why
)

// Result is how a redrive ended.
type Result struct {
	Verdict Verdict `json:"verdict"`
	Reason  string  `json:"reason"` // for people; the wording may change
	// Trouble means that the redrive was stopped or that something failed. One
	// that moved everything with no sign of failure has none, even if inconclusive.
	Trouble bool `json:"trouble"`
	Progress
	// Causes are why redriven messages failed, the commonest first, as far as
	// Config.Store has records of them.
	Causes []Cause `json:"causes,omitempty"`
	// Messages are the dead letters that are known, by id, to have been moved.
	Messages []Message `json:"-"`
}

// Message is what became of one dead letter.
type Message struct {
	ID    string
	Cause string // for which it was a dead letter
	// CopyID is its id at the destination; empty if that is not known.
	CopyID string
	// Outcome is succeeded, dropped, failed, retrying, refused, pending or unknown.
	Outcome  string
	NewCause string // why it failed again, or was refused
}

// Cause counts the messages that failed for one reason.
type Cause struct {
	Name  string `json:"name"`
	Count int    `json:"count"`
}

// judge puts the guard's outcome in words.
func judge(outcome guard.Outcome, status guard.Status, progress Progress, route route) Result {
	to, dlq := strings.Join(route.names(), ", "), route.dlq.Name
	finished := status.Pause == guard.PauseSettling
	result := Result{Verdict: Inconclusive, Trouble: true, Progress: progress}
	switch outcome {
	case guard.Healthy:
		if status.ByOutcomes {
			result.Verdict, result.Trouble, result.Reason = Healthy, false, describeSuccess(progress)
			break
		}
		result.Verdict, result.Trouble, result.Reason = Healthy, false, "the messages were consumed"
		if status.CameBack+status.Pending > 0 {
			result.Reason += fmt.Sprintf(", except for %d that came back and up to %d still in %s, which is within the tolerance", status.CameBack, status.Pending, to)
		}
		if route.dropsLikely {
			result.Verdict, result.Reason = Inconclusive, fmt.Sprintf("the messages have left both queues, but %s may have dropped some as duplicates", to)
		}
		if !route.circular() {
			result.Verdict, result.Reason = Inconclusive, fmt.Sprintf("the messages have left %s, but its failures do not go to %s, so any failure would not be seen", to, dlq)
		}
	case guard.Bounced:
		result.Verdict = Bounced
		result.Reason = fmt.Sprintf("%d of the %d moved came back to %s; fix the consumer, then redrive again", status.CameBack, progress.Moved, dlq)
		if status.ByOutcomes {
			result.Reason = fmt.Sprintf("%d of the %d moved failed again; fix the consumer, then redrive again", status.CameBack, progress.Moved)
		} else if status.OtherFailures {
			result.Reason = fmt.Sprintf("about %d of the %d moved came back to %s (an estimate, as other messages are failing too); "+
				"check what has failed there, then redrive again", status.CameBack, progress.Moved, dlq)
		}
	case guard.Failing:
		result.Reason = fmt.Sprintf("the consumer of %s is not finishing messages (of the %d moved, %d failed again, "+
			"%d are being retried and %d are pending): it is backing off, refusing them, or has paused on its circuit breaker", to, progress.Moved, progress.CameBack, progress.Retrying,
			progress.Moved-progress.Succeeded-progress.Dropped-progress.CameBack-progress.Retrying)
	case guard.NeverArrived:
		result.Trouble = false
		result.Reason = fmt.Sprintf("the messages left %s, and %s showed no sign of them: either they were consumed at once, "+
			"or it dropped them as duplicates, which a FIFO queue does silently; check the consumer's log", dlq, to)
	case guard.Unconsumed:
		result.Trouble = !finished
		result.Reason = fmt.Sprintf("nothing is consuming %s, which has a backlog of %d; start the consumer", to, progress.Backlog)
	case guard.Unfinished:
		result.Trouble = !finished
		result.Reason = fmt.Sprintf("up to %d of the messages are still in %s, waiting, being handled or being retried", status.Pending, to)
	case guard.Stalled:
		result.Reason = fmt.Sprintf("the consumer of %s is not finishing messages (%d in flight, %d waiting): it is retrying them, "+
			"has paused on its circuit breaker, or needs a longer settle time", to, progress.InFlight, progress.Backlog)
	case guard.LeftBehind:
		result.Reason = fmt.Sprintf("the move task ended with %d still in %s; it can miss messages that have just arrived or that another reader has in flight, so redrive again", progress.Depth, dlq)
	case guard.TooMuchOtherTraffic:
		result.Trouble = false
		result.Reason = fmt.Sprintf("%s is too busy with other messages for SQS's counts to show what happened to the %d moved; any that are being retried may still come back to %s", to, progress.Moved, dlq)
	case guard.TooManyOtherFailures:
		result.Trouble = !finished
		result.Reason = fmt.Sprintf("so many other messages are failing into %s that SQS's counts cannot show whether the %d moved failed too", dlq, progress.Moved)
	}
	if status.Vanished > 0 {
		reason := fmt.Sprintf("at least %d left %s without being moved (they expired, or were purged or deleted, perhaps just before the start)", status.Vanished, dlq)
		if result.Verdict == Healthy {
			result.Verdict = Inconclusive
		} else {
			reason += ", and " + result.Reason
		}
		result.Reason, result.Trouble = reason, true
	}
	return result
}

func describeSuccess(p Progress) string {
	reason := fmt.Sprintf("workers report that %d of the %d succeeded", p.Succeeded, p.ToMove)
	if p.Dropped > 0 {
		reason += fmt.Sprintf(" and that a rule dropped %d", p.Dropped)
	}
	if p.Succeeded+p.Dropped < p.ToMove {
		reason += ", which is within the tolerance"
	}
	return reason
}
