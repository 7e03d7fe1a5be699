package redrive

import (
	"fmt"
	"strings"

	"github.com/sqsward/sqsward/redrive/internal/guard"
)

// Verdict is what the counts say of a redrive.
type Verdict string

// The verdicts.
const (
	Healthy      Verdict = "healthy"      // the messages left both queues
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
		result.Verdict, result.Trouble, result.Reason = Healthy, false, "the messages were consumed"
		if status.CameBack+status.Pending > 0 {
			result.Reason += fmt.Sprintf(", but for %d that came back and up to %d still in %s, which is within the tolerance", status.CameBack, status.Pending, to)
		}
		if !route.circular() {
			result.Verdict, result.Reason = Inconclusive, fmt.Sprintf("the messages have left %s, but its failures do not come back to %s", to, dlq)
		}
	case guard.Bounced:
		result.Verdict = Bounced
		result.Reason = fmt.Sprintf("%d of the %d moved came back to %s; fix the consumer, then redrive again", status.CameBack, progress.Moved, dlq)
	case guard.Unconsumed:
		result.Trouble = !finished
		result.Reason = fmt.Sprintf("nothing is consuming %s, where %d wait; start the consumer", to, progress.Backlog)
	case guard.Unfinished:
		result.Trouble = !finished
		result.Reason = fmt.Sprintf("up to %d of the messages are still in %s, waiting, being handled or being retried", status.Pending, to)
	case guard.Stalled:
		result.Reason = fmt.Sprintf("the consumer of %s is not finishing messages (%d in flight, %d waiting): it is retrying them, "+
			"has paused on its circuit breaker, or needs a longer settle time", to, progress.InFlight, progress.Backlog)
	case guard.LeftBehind:
		result.Reason = fmt.Sprintf("the task ended with %d still in %s; a task can miss those that have just arrived or that a reader holds, so redrive again", progress.Depth, dlq)
	case guard.TooMuchOtherTraffic:
		result.Trouble = false
		result.Reason = fmt.Sprintf("%s has so many other messages in hand that the %d moved cannot be told from them; any that are being retried may yet come back to %s", to, progress.Moved, dlq)
	case guard.TooManyOtherFailures:
		result.Trouble = !finished
		result.Reason = fmt.Sprintf("so many other messages are failing into %s that the %d moved cannot be told from them", dlq, progress.Moved)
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
