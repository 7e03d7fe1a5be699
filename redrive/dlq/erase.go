package dlq

import (
	"context"
	"fmt"

	"github.com/sqsward/sqsward/internal/ops"
	"github.com/sqsward/sqsward/internal/text/termtext"
)

// Erase says whose data to remove. It needs Contains or Where.
type Erase struct {
	// Contains is text that stands for the customer. It is found as a whole word,
	// number or address, whatever its case.
	Contains string
	// Where, Payload and AllowChained are those of a [Selection].
	Where        string
	Payload      bool
	AllowChained bool
	// Files are your own exports and archives, to erase from as well.
	Files []string
	// Reason goes into the history, and so must not hold the text.
	Reason string
	// DryRun changes nothing, and counts what would go.
	DryRun bool
}

// Erased is what `sqsward erase --json` prints: the IDs of the dead letters, how many Records and
// Checkpoints went, where the data is Left, and what was NotSearched. It is valid whatever the error.
type Erased = ops.Erased

// Erase removes one customer's dead letters for good, with their records, checkpoints
// and text in the history and in archives. Its error has [ErrIncomplete] if any is left.
//
// It searches a store for what no dead letter leads to by the method Each, as the
// stores under worker/store have it. A store that lacks it makes the erase incomplete.
func (q *Queue) Erase(ctx context.Context, e Erase) (Erased, error) {
	result, err := q.ops.Erase(ctx, ops.EraseRequest(e), q.hooks)
	for _, warning := range result.Warnings {
		q.hooks.Warn("%s", termtext.Line(warning))
	}
	if err = explain(err); len(result.Left) > 0 {
		err = fmt.Errorf("%w: %w", ErrIncomplete, err)
	}
	return result, err
}
