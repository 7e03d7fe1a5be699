package cli

import (
	"context"
	"fmt"
	"slices"

	"github.com/sqsward/sqsward/internal/store"
	"github.com/sqsward/sqsward/internal/store/storeurl"
)

// openStore gives every queue the one store. Work goes on without the default
// store, unless that would mean running unguarded.
func (r *workRun) openStore(ctx context.Context) error {
	guarded := slices.ContainsFunc(r.queues, func(q *workQueue) bool { return q.config.Idempotency.Key != nil })
	at, err := storeurl.ParseIn(r.app.cfg.Store.URL, r.app.getenv)
	if err != nil {
		return usageError(err)
	}
	if guarded && at.Kind == storeurl.None {
		return usageErrorf("idempotency needs a store to remember keys in: set store.url to sqlite:PATH or dynamodb://TABLE")
	}
	cfg, err := r.app.awsConfig(ctx)
	if err != nil {
		return err
	}
	opened, closeStore, err := store.Open(ctx, at, cfg)
	r.atExit(func(context.Context) error { return closeStore() })
	switch {
	case err != nil && at.Default && !guarded:
		r.app.log.Warn("the reasons for failures will not be recorded; set store.url, to none if that is intended", "error", err)
	case err != nil:
		return fmt.Errorf("open the store: %w", err)
	case guarded && at.Default:
		r.app.log.Warn("idempotency keys are remembered on this machine only; a fleet needs store.url set to dynamodb://TABLE", "store", at.String())
	}
	r.store = opened
	for _, q := range r.queues {
		q.config.Store = opened
	}
	return nil
}
