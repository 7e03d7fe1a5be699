package ops

import (
	"cmp"
	"context"

	"github.com/sqsward/sqsward/config"
	"github.com/sqsward/sqsward/internal/aws/queueinfo"
	"github.com/sqsward/sqsward/internal/aws/target"
	"github.com/sqsward/sqsward/internal/daemon/workconfig"
	"github.com/sqsward/sqsward/internal/dlq"
	"github.com/sqsward/sqsward/internal/store/checkpoint"
	"github.com/sqsward/sqsward/worker"
)

// workflowsIn finds the checkpoints of the letters in queue. Without a record
// it takes a letter's key as its source's worker would.
func (t *triage) workflowsIn(ctx context.Context, queue deadLetters) *dlq.Workflows {
	workers := map[string]worker.Config{} // by source
	return &dlq.Workflows{Store: t.store(), Derive: func(l dlq.Letter) string {
		source := cmp.Or(l.Source, queue.via.Address.Name)
		w, built := workers[source]
		if !built {
			w = t.keyTaker(queue.via, source)
			workers[source] = w
		}
		if w.Idempotency.Key == nil {
			return ""
		}
		// A message that gives no key has started no workflow.
		m := l.ForHandler()
		if w.Prepare != nil && w.Prepare(ctx, m) != nil {
			return ""
		}
		key, err := w.Idempotency.Key(m)
		if err != nil {
			return ""
		}
		return checkpoint.Key(queueinfo.Address{Account: queue.Account, Name: source}.KeyPrefix(), key)
	}}
}

// keyTaker is as much of source's worker as it takes to unwrap a message and
// find its key. It fetches nothing from S3.
func (t *triage) keyTaker(via *target.Queue, source string) worker.Config {
	settings := t.settingsOf(via, source)
	settings = config.Worker{Idempotency: settings.Idempotency, Body: config.Body{Unwrap: settings.Body.Unwrap}}
	w, err := workconfig.New(settings, workconfig.Process{}).Config()
	if err != nil {
		t.warnf("the workflows of messages with no failure record cannot be found: %v", err)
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
