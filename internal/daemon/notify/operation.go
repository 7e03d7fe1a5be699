package notify

import (
	"context"

	"github.com/sqsward/sqsward/internal/store/history"
)

const kindOperation kind = "operation"

// operation is what a notice says of a history entry. The selection and the edit
// are left out, as they may quote a message.
type operation struct {
	ID       string       `json:"id,omitempty"` // in the history
	Kind     history.Kind `json:"kind"`
	Identity string       `json:"identity,omitempty"`
	User     string       `json:"user"`
	Reason   string       `json:"reason,omitempty"`
	Outcome  string       `json:"outcome"`
	Counts   string       `json:"counts,omitempty"`
}

// Operation tells target, once, what an operator has done.
func Operation(ctx context.Context, target Target, source Source, e history.Entry) error {
	n := source.notice(kindOperation, e.Ended, source.Queue+": "+string(e.Kind)+", "+e.Outcome)
	n.Operation = &operation{e.ID, e.Kind, e.Identity, e.User, e.Reason, e.Outcome, e.Counts()}
	if e.ID != "" {
		n.Next = "sqsward history " + e.ID
	}
	return sendNow(ctx, target, n)
}
