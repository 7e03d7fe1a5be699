// Package board is the small place in the store where the workers of one queue
// leave word for each other and for operators. It needs only load and swap.
//
// Each worker writes a line under a key of its own, so workers never contend
// for one, and adds its id to a roster once. The board is advice: whoever
// cannot reach it goes on without it.
package board

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	formatVersion = 1
	maxSwaps      = 8
	parallelLoads = 16
)

var errContended = errors.New("the update kept conflicting with other writers to the store; try again")

// item is worker.Item, which cannot be named here because that package imports this one.
type item = struct {
	Value    []byte
	Revision string
	Expires  time.Time
}

// Store is worker.Store.
type Store[I ~item] interface {
	Load(ctx context.Context, keys ...string) (map[string]I, error)
	Swap(ctx context.Context, key, old string, next I) (bool, error)
}

// Board is one queue's. It is safe for concurrent use.
type Board struct {
	prefix string
	load   func(ctx context.Context, keys ...string) (map[string]item, error)
	swap   func(ctx context.Context, key, old string, next item) (bool, error)
}

// On returns the board of a queue, which is named by its queueinfo.Address.KeyPrefix.
func On[I ~item](store Store[I], queue string) *Board {
	return &Board{
		prefix: "board/" + queue + "/",
		load: func(ctx context.Context, keys ...string) (map[string]item, error) {
			return loadEach(ctx, store, keys)
		},
		swap: func(ctx context.Context, key, old string, next item) (bool, error) {
			return store.Swap(ctx, key, old, I(next))
		},
	}
}

// loadEach asks for one key a call. On DynamoDB several need BatchGetItem,
// which a worker's role need not allow.
func loadEach[I ~item](ctx context.Context, store Store[I], keys []string) (map[string]item, error) {
	var mu sync.Mutex
	items := make(map[string]item, len(keys))
	loads, ctx := errgroup.WithContext(ctx)
	loads.SetLimit(parallelLoads)
	for _, key := range keys {
		loads.Go(func() error {
			found, err := store.Load(ctx, key)
			mu.Lock()
			defer mu.Unlock()
			if it, ok := found[key]; ok {
				items[key] = item(it)
			}
			return err
		})
	}
	return items, loads.Wait()
}

// decode leaves value alone if there is no item.
func decode(key string, it item, value any) error {
	if it.Revision == "" {
		return nil
	}
	var head struct {
		Version int `json:"version"`
	}
	if json.Unmarshal(it.Value, &head) == nil && head.Version > formatVersion {
		return fmt.Errorf("item %s has format %d and this sqsward reads up to %d; upgrade it", key, head.Version, formatVersion)
	}
	if err := json.Unmarshal(it.Value, value); err != nil {
		return fmt.Errorf("item %s is damaged; delete it from the store: %w", key, err)
	}
	return nil
}

func encode(value any, life time.Duration) (item, error) {
	data, err := json.Marshal(value)
	return item{Value: data, Revision: rand.Text(), Expires: time.Now().Add(life)}, err
}

// update stores what change makes of the value under key, unless change reports
// that there is nothing to store. It may call change more than once.
func update[T any](ctx context.Context, b *Board, key string, life time.Duration, change func(*T) (bool, error)) error {
	for range maxSwaps {
		items, err := b.load(ctx, key)
		if err != nil {
			return err
		}
		var value T
		if err := decode(key, items[key], &value); err != nil {
			return err
		}
		if changed, err := change(&value); !changed || err != nil {
			return err
		}
		next, err := encode(value, life)
		if err != nil {
			return err
		}
		if stored, err := b.swap(ctx, key, items[key].Revision, next); stored || err != nil {
			return err
		}
	}
	return errContended
}
