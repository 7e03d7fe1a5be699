// Package board is the small place in the store where the workers of one queue
// leave word for each other and for operators. It needs only load and swap.
//
// Each worker writes a line under a key of its own, so workers never contend
// for one, and adds its id to a roster once. The board is advice: whoever
// cannot reach it goes on without it.
//
// Workers read one key a call. On DynamoDB several need BatchGetItem, which a
// worker's role need not allow.
//
// The keys name an account and a queue but no Region, which a worker cannot always
// tell. So what is stored says which Region it is for, and a board sees only its own.
package board

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/sqsward/sqsward/internal/aws/queueinfo"
	"github.com/sqsward/sqsward/internal/store/cas"
)

const formatVersion = 1

var currentFormat = fmt.Appendf(nil, `{"version":%d,`, formatVersion)

type item = cas.Item

// Board is one queue's. It is safe for concurrent use.
type Board struct {
	prefix string
	queue  string
	region string // empty if it is not known
	store  cas.Store[item]
	skew   time.Duration
}

// On returns the board that has a queueinfo.Address.KeyPrefix, in every Region.
func On[I ~item](store cas.Store[I], queue string) *Board {
	return &Board{prefix: "board/" + queue + "/", queue: queue, store: plainStore[I]{store}}
}

// Of returns the board of a queue, and keeps SQS's time. An operator's clock may be
// minutes off, and what is on the board is timed by the workers'.
func Of[I ~item](store cas.Store[I], queue queueinfo.Info) *Board {
	b := On(store, queue.KeyPrefix())
	b.region, b.skew = queue.Region, queue.Skew
	return b
}

// Region is empty if it is not known.
func (b *Board) Region() string { return b.region }

// owns reports whether what was stored for a Region is this board's. It is unless both are known, and differ.
func (b *Board) owns(region string) bool { return region == "" || b.region == "" || region == b.region }

// Now is the time by the board's clock.
func (b *Board) Now() time.Time { return time.Now().Add(b.skew).UTC() }

// plainStore keeps the type of a store's items out of Board.
type plainStore[I ~item] struct{ cas.Store[I] }

func (s plainStore[I]) Load(ctx context.Context, keys ...string) (map[string]item, error) {
	found, err := s.Store.Load(ctx, keys...)
	items := make(map[string]item, len(found))
	for key, it := range found {
		items[key] = item(it)
	}
	return items, err
}

func (s plainStore[I]) Swap(ctx context.Context, key, old string, next item) (bool, error) {
	return s.Store.Swap(ctx, key, old, I(next))
}

// decode leaves value alone if there is no item.
func decode(key string, it item, value any) error {
	if it.Revision == "" {
		return nil
	}
	// What this release wrote is not parsed twice, as a fleet's lines can be megabytes.
	var head struct {
		Version int `json:"version"`
	}
	if !bytes.HasPrefix(it.Value, currentFormat) && json.Unmarshal(it.Value, &head) == nil && head.Version > formatVersion {
		return fmt.Errorf("item %s has format %d and this sqsward reads up to %d; upgrade it", key, head.Version, formatVersion)
	}
	if err := json.Unmarshal(it.Value, value); err != nil {
		return fmt.Errorf("item %s is damaged; delete it from the store: %w", key, err)
	}
	return nil
}

func encode(it *item, value any, life time.Duration) (err error) {
	it.Expires = time.Now().Add(life)
	it.Value, err = json.Marshal(value)
	return err
}
