package storetest

import (
	"context"
	"testing"

	"github.com/sqsward/sqsward/worker"
)

// ForWorker fails the test if store is asked for more than a worker's IAM policy allows on DynamoDB.
func ForWorker(t testing.TB, store worker.Store) worker.Store { return oneKeyStore{store, t} }

type oneKeyStore struct {
	worker.Store
	t testing.TB
}

func (s oneKeyStore) Load(ctx context.Context, keys ...string) (map[string]worker.Item, error) {
	if len(keys) > 1 {
		s.t.Errorf("a worker read %q in one call, which needs dynamodb:BatchGetItem", keys)
	}
	return s.Store.Load(ctx, keys...)
}
