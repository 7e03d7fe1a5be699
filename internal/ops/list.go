package ops

import (
	"context"

	"github.com/sqsward/sqsward/internal/dlq"
)

// Listed is a dead letter, with the queue that holds it.
type Listed struct {
	DLQ string `json:"dlq"`
	dlq.Letter
	// SentBack means that it is known to have failed again after a replay or a redrive.
	SentBack bool `json:"sent_back,omitempty"`
}

// List visits the selected dead letters of every queue, and gives a view of each
// queue that it could read. The messages are hidden meanwhile, so visit must not
// wait on a person.
func (o *Ops) List(ctx context.Context, r Reading, h Hooks, visit func(Listed) error) (views []dlq.View, _ error) {
	t, err := o.triage(ctx, r, h)
	if err != nil {
		return nil, err
	}
	err = o.eachDLQ(ctx, func(queue deadLetters) error {
		wasSentBack := sentBackBefore(ctx, t.store())
		view, err := t.read(ctx, queue, func(l dlq.Letter) error { return visit(Listed{queue.Name, l, wasSentBack(l)}) })
		if err == nil {
			views = append(views, view)
		}
		return err
	})
	return views, err
}
