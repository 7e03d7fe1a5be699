package ops

import (
	"context"

	"github.com/sqsward/sqsward/internal/dlq"
)

// List visits the selected dead letters of every queue, and gives a view of each
// queue that it could read. The messages are hidden meanwhile, so visit must not
// wait on a person.
func (o *Ops) List(ctx context.Context, r Reading, h Hooks, visit func(dlq.Letter) error) (views []dlq.View, _ error) {
	t, err := o.triage(ctx, r, h)
	if err != nil {
		return nil, err
	}
	err = o.eachDLQ(ctx, func(queue deadLetters) error {
		view, err := t.read(ctx, queue, visit)
		if err == nil {
			views = append(views, view)
		}
		return err
	})
	return views, err
}
