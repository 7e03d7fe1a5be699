package worker

import "time"

// EventKind says what an [Event] reports. Later versions may add kinds.
type EventKind string

// The kinds of event.
const (
	EventSucceeded     EventKind = "succeeded"
	EventFailed        EventKind = "failed"
	EventDropped       EventKind = "dropped"        // deleted because its class was ClassDrop
	EventDuplicate     EventKind = "duplicate"      // deleted unrun, because its work was done
	EventLeaseLost     EventKind = "lease_lost"     // SQS may have given the message to another worker
	EventDeleteFailed  EventKind = "delete_failed"  // handled, but it may be delivered again
	EventHandlerStuck  EventKind = "handler_stuck"  // still running long after its context ended
	EventUndoFailed    EventKind = "undo_failed"    // a workflow step needs undoing by a person
	EventBreakerOpened EventKind = "breaker_opened" // once an outage, however many trials fail
	EventBreakerClosed EventKind = "breaker_closed"
	EventPartitionDown EventKind = "partition_down" // one partition's breaker opened
	EventPartitionUp   EventKind = "partition_up"
	EventRenewed       EventKind = "renewed"      // a copy took its place in the queue, so that waiting costs it no receive
	EventStuck         EventKind = "stuck"        // no success for five minutes while messages wait; repeated each hour
	EventBlocked       EventKind = "blocked"      // a provider's account needs a person; repeated each hour
	EventRecovered     EventKind = "recovered"    // what was stuck or blocked has had a success
	EventStepDone      EventKind = "step_done"    // a workflow's step succeeded
	EventStepFailed    EventKind = "step_failed"  // a required step or an undo failed; the message's own event follows
	EventStepSkipped   EventKind = "step_skipped" // an optional step failed, and the workflow went on
	EventStepUndone    EventKind = "step_undone"
	EventCall          EventKind = "call" // a call to SQS ended
)

// Phase says where a failure leaves its message.
type Phase string

// The phases of a failure.
const (
	PhaseValidation Phase = "validation" // refused before the handler ran, and bound for the dead-letter queue
	PhaseRetrying   Phase = "retrying"   // it will be run again
	PhaseFinal      Phase = "final"      // bound for the dead-letter queue
)

// Event is something that a worker did or met. Fields that do not apply to its
// Kind are zero. It never holds a message's body, and its text is redacted.
type Event struct {
	Kind  EventKind
	Time  time.Time
	Queue string

	MessageID    string
	ReceiveCount int
	SentAt       time.Time

	// Duration is that of the handler, of the step, of the call, or of the outage that ended.
	Duration time.Duration
	// Operation is the SQS action of an EventCall.
	Operation string

	Class  Class
	Cause  string
	Phase  Phase
	Step   string
	Error  string
	LogRef string // also on the failure's log line

	// Refused marks a failure that was a refusal, and so spent no receive.
	Refused bool
	// Cancelled marks the last failure of a job that an operator has cancelled.
	Cancelled bool
	// Partition is the one that is down, up, stuck, blocked or recovered. Empty means the whole queue.
	Partition string
	// Waiting is how many messages this worker keeps for what is stuck or blocked.
	Waiting int
	// Advice says what a person must do about an EventBlocked.
	Advice string
}
