package ops

import (
	"context"
	"fmt"

	"github.com/sqsward/sqsward/internal/aws/target"
	"github.com/sqsward/sqsward/internal/problem"
	"github.com/sqsward/sqsward/internal/store/checkpoint"
)

// URLs are those of a queue, if one is named, and of its dead-letter queue.
type URLs struct{ Source, DLQ string }

// URLs finds the one queue that is configured.
func (o *Ops) URLs(ctx context.Context) (URLs, error) {
	queue, err := o.oneDLQ(ctx)
	urls := URLs{DLQ: queue.URL}
	if err == nil && queue.via.Address.Name != "" {
		urls.Source, err = queue.via.SourceURL(ctx)
	}
	return urls, err
}

// Workflow gives the checkpoint of an idempotency key without its state, or nil if there is none.
func (o *Ops) Workflow(ctx context.Context, idempotencyKey, name string) (*checkpoint.Checkpoint, error) {
	t, err := o.finder.One(ctx)
	if err != nil {
		return nil, err
	}
	queueURL, err := t.SourceURL(ctx)
	if err != nil {
		return nil, err
	}
	store := o.records.forReading(ctx, Hooks{})
	if store == nil {
		return nil, problem.Invalidf("there is no store to find a workflow in. %s", o.WhyNoRecords())
	}
	key := checkpoint.NamedKey(target.AddressOf(queueURL).KeyPrefix(), idempotencyKey, name)
	items, err := store.Load(ctx, key)
	if err != nil {
		return nil, fmt.Errorf("read the store: %w", err)
	}
	item, found := items[key]
	if !found {
		return nil, nil
	}
	saved, err := checkpoint.Decode(item.Value)
	if err != nil {
		return nil, err
	}
	saved.State = nil
	return &saved, nil
}
