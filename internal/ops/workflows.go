package ops

import (
	"cmp"
	"context"
	"fmt"
	"sync"

	"github.com/sqsward/sqsward/config"
	"github.com/sqsward/sqsward/internal/aws/target"
	"github.com/sqsward/sqsward/internal/daemon/workconfig"
	"github.com/sqsward/sqsward/internal/dlq"
	"github.com/sqsward/sqsward/internal/problem"
	"github.com/sqsward/sqsward/internal/store/checkpoint"
	"github.com/sqsward/sqsward/worker"
)

func (t *triage) workflows() *dlq.Workflows { return &dlq.Workflows{Store: t.store()} }

// IdempotencyKeys gives a function that takes a letter's key as the configuration
// of its source says. The key is empty if there is none.
func (o *Ops) IdempotencyKeys(ctx context.Context, h Hooks) (func(context.Context, dlq.Letter) string, error) {
	via, err := o.finder.One(ctx)
	if err != nil {
		return nil, err
	}
	var mu sync.Mutex
	workers := map[string]worker.Config{} // by source
	return func(ctx context.Context, l dlq.Letter) string {
		mu.Lock()
		defer mu.Unlock()
		source := cmp.Or(l.Source, via.Address.Name)
		w, built := workers[source]
		if !built {
			w = o.keyTaker(via, source, h)
			workers[source] = w
		}
		if w.Idempotency.Key == nil {
			return ""
		}
		m := l.ForHandler()
		if w.Prepare != nil && w.Prepare(ctx, m) != nil {
			return ""
		}
		key, err := w.Idempotency.Key(m)
		if err != nil {
			return ""
		}
		return key
	}, nil
}

// keyTaker is as much of source's worker as it takes to unwrap a message and
// find its key. It fetches nothing from S3.
func (o *Ops) keyTaker(via *target.Queue, source string, h Hooks) worker.Config {
	settings := o.settingsOf(via, source)
	settings = config.Worker{Idempotency: settings.Idempotency, Body: config.Body{Unwrap: settings.Body.Unwrap}}
	w, err := workconfig.New(settings, workconfig.Process{}).Config()
	if err != nil {
		h.warnf("the idempotency keys of the dead letters cannot be taken: %v", err)
	}
	return w
}

// settingsOf gives the settings of the worker that consumes source.
func (o *Ops) settingsOf(via *target.Queue, source string) config.Worker {
	for _, entry := range append([]config.Queue{via.Settings}, o.cfg.Queues...) {
		if target.AddressOf(entry.Queue).Name == source {
			return entry.Worker
		}
	}
	return o.cfg.Worker
}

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
