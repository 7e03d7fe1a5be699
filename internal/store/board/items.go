package board

import (
	"context"
	"crypto/rand"
	"sync"
	"time"

	smithytime "github.com/aws/smithy-go/time"

	"github.com/sqsward/sqsward/internal/store/cas"
)

// At returns another place in the same store, for items that belong to no one
// queue. Their keys begin with prefix, and their JSON has a "version".
func (b *Board) At(prefix string) *Board {
	return &Board{prefix: prefix, store: b.store, skew: b.skew}
}

// Read gives the named items that exist. One that cannot be decoded is left out,
// and the error says why.
func Read[T any](ctx context.Context, b *Board, names ...string) (map[string]T, error) {
	keys := make([]string, len(names))
	for i, name := range names {
		keys[i] = b.prefix + name
	}
	items, err := b.store.Load(ctx, keys...)
	if err != nil {
		return nil, err
	}
	found := map[string]T{}
	var damage error
	for key, it := range items {
		var value T
		if err := decode(key, it, &value); err != nil {
			damage = err
			continue
		}
		found[key[len(b.prefix):]] = value
	}
	return found, damage
}

// Create stores an item in one call. It reports false if the name is taken.
func Create(ctx context.Context, b *Board, name string, life time.Duration, value any) (bool, error) {
	next := item{Revision: rand.Text()}
	if err := encode(&next, value, life); err != nil {
		return false, err
	}
	return b.store.Swap(ctx, b.prefix+name, "", next)
}

// Update stores what change makes of an item, which is zero if there is none. It
// may call change more than once.
func Update[T any](ctx context.Context, b *Board, name string, life time.Duration, change func(*T)) error {
	return Change(ctx, b, name, life, func(value *T) bool { change(value); return true })
}

// Change is Update for a change that reports whether there is anything to store.
func Change[T any](ctx context.Context, b *Board, name string, life time.Duration, change func(*T) bool) error {
	return cas.Update(ctx, b.store, b.prefix+name, func(it *item) (bool, error) {
		var value T
		if err := decode(b.prefix+name, *it, &value); err != nil || !change(&value) {
			return false, err
		}
		return true, encode(it, value, life)
	})
}

// NameHere is for an item that only operators use, and whose JSON has a "region". If
// another Region has taken its name, it gives this Region's own.
func (b *Board) NameHere(ctx context.Context, name string) string {
	own := name + "@" + b.region
	found, _ := Read[struct{ Region string }](ctx, b, name, own) // the caller's own read reports a failure
	if _, inUse := found[own]; inUse || !b.owns(found[name].Region) {
		return own
	}
	return name
}

// Every calls do at each interval, on a goroutine of its own, to keep an item up to date. That
// goes on after ctx has ended, as the work may be winding up, and until stop returns.
func Every(ctx context.Context, interval time.Duration, do func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	var running sync.WaitGroup
	running.Go(func() {
		for smithytime.SleepWithContext(ctx, interval) == nil {
			do(ctx)
		}
	})
	return func() { cancel(); running.Wait() }
}
