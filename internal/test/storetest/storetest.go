// Package storetest is the conformance suite that every worker.Store passes.
package storetest

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sqsward/sqsward/worker"
)

var behaviours = map[string]func(*testing.T, worker.Store){
	"AnItemComesBackAsItWasStored":       itemComesBack,
	"OnlyTheCurrentRevisionIsReplaced":   onlyCurrentRevisionIsReplaced,
	"RepeatingASwapSucceedsAgain":        repeatedSwapSucceeds,
	"AnExpiredItemIsAbsent":              expiredItemIsAbsent,
	"SwappingInAnExpiredItemDeletes":     expiredItemDeletes,
	"ManyKeysLoadAtOnce":                 manyKeysLoad,
	"AnyKeyIsKeptApartFromItsNeighbours": oddKeysStayApart,
	"RacingSwapsLoseNoUpdate":            racingSwapsLoseNothing,
	"BadItemsAreRefused":                 badItemsAreRefused,
	"AnEndedContextIsReported":           endedContextIsReported,
}

// Run checks every behaviour, each on a new store from open.
func Run(t *testing.T, open func(*testing.T) worker.Store) {
	for name, check := range behaviours {
		t.Run(name, func(t *testing.T) { check(t, open(t)) })
	}
}

// RunOnVirtualTime is Run for a store that uses no socket.
func RunOnVirtualTime(t *testing.T, open func(*testing.T) worker.Store) {
	for name, check := range behaviours {
		t.Run(name, func(t *testing.T) { synctest.Test(t, func(t *testing.T) { check(t, open(t)) }) })
	}
}

// Put stores a new item whose value is its key.
func Put(t *testing.T, s worker.Store, key string, life time.Duration) worker.Item {
	t.Helper()
	item := newItem(key, life)
	wantSwap(t, s, key, "", item, true)
	return item
}

// Increment adds one to the number under key, and returns the sum.
func Increment(t *testing.T, s worker.Store, key string) int {
	for {
		items, err := s.Load(t.Context(), key)
		if err != nil {
			t.Error(err)
			return 0
		}
		n, _ := strconv.Atoi(string(items[key].Value)) // absent is zero
		stored, err := s.Swap(t.Context(), key, items[key].Revision, newItem(strconv.Itoa(n+1), time.Hour))
		if err != nil {
			t.Error(err)
			return 0
		}
		if stored {
			return n + 1
		}
	}
}

func newItem(value string, life time.Duration) worker.Item {
	return worker.Item{Value: []byte(value), Revision: rand.Text(), Expires: time.Now().Add(life)}
}

func wantSwap(t *testing.T, s worker.Store, key, old string, next worker.Item, want bool) {
	t.Helper()
	if stored, err := s.Swap(t.Context(), key, old, next); err != nil || stored != want {
		t.Fatalf("Swap(%.40q, %q) = %v, %v; want %v", key, old, stored, err, want)
	}
}

func load(t *testing.T, s worker.Store, keys ...string) map[string]worker.Item {
	t.Helper()
	items, err := s.Load(t.Context(), keys...)
	if err != nil {
		t.Fatal(err)
	}
	return items
}

func wantItem(t *testing.T, s worker.Store, key string, want worker.Item) {
	t.Helper()
	got := load(t, s, key)[key]
	if !bytes.Equal(got.Value, want.Value) || got.Revision != want.Revision || got.Expires.Sub(want.Expires).Abs() >= time.Millisecond {
		t.Fatalf("%.40q holds %.40q, %s, %v; want %.40q, %s, %v", key, got.Value, got.Revision, got.Expires, want.Value, want.Revision, want.Expires)
	}
}

func wantAbsent(t *testing.T, s worker.Store, key string) {
	t.Helper()
	if alone, among := load(t, s, key), load(t, s, key, "another"); len(alone)+len(among) > 0 {
		t.Fatalf("%q is present: %v, %v", key, alone, among)
	}
}

func itemComesBack(t *testing.T, s worker.Store) {
	for key, value := range map[string]string{"empty": "", "binary": "\x00\xff\r\n", "largest": strings.Repeat("x", worker.MaxItemSize)} {
		wantAbsent(t, s, key)
		item := newItem(value, time.Hour)
		wantSwap(t, s, key, "", item, true)
		// Neither the writer's bytes nor a reader's are the store's own.
		clear(item.Value)
		clear(load(t, s, key)[key].Value)
		item.Value = []byte(value)
		wantItem(t, s, key, item)
	}
}

func onlyCurrentRevisionIsReplaced(t *testing.T, s worker.Store) {
	wantSwap(t, s, "key", "imagined", newItem("no", time.Hour), false)
	first, second := Put(t, s, "key", time.Hour), newItem("second", time.Hour)
	wantSwap(t, s, "key", "", newItem("no", time.Hour), false)
	wantSwap(t, s, "key", first.Revision, second, true)
	wantSwap(t, s, "key", first.Revision, newItem("no", time.Hour), false)
	wantItem(t, s, "key", second)
}

func repeatedSwapSucceeds(t *testing.T, s worker.Store) {
	first, second := Put(t, s, "key", time.Hour), newItem("second", time.Hour)
	wantSwap(t, s, "key", "", first, true)
	wantSwap(t, s, "key", first.Revision, second, true)
	wantSwap(t, s, "key", first.Revision, second, true)
	wantSwap(t, s, "key", "", first, false)
}

func expiredItemIsAbsent(t *testing.T, s worker.Store) {
	const life = 200 * time.Millisecond
	old := Put(t, s, "key", life)
	time.Sleep(life)
	wantAbsent(t, s, "key")
	wantSwap(t, s, "key", old.Revision, newItem("no", time.Hour), false)
	wantItem(t, s, "key", Put(t, s, "key", time.Hour))
}

func expiredItemDeletes(t *testing.T, s worker.Store) {
	item, gone := Put(t, s, "key", time.Hour), worker.Item{Revision: rand.Text()}
	wantSwap(t, s, "key", item.Revision, gone, true)
	wantSwap(t, s, "key", item.Revision, gone, true)
	wantAbsent(t, s, "key")
	Put(t, s, "key", time.Hour)
}

func manyKeysLoad(t *testing.T, s worker.Store) {
	const asked, every = 250, 10
	var keys []string
	for i := range asked {
		key := "key/" + strconv.Itoa(i)
		keys = append(keys, key, key)
		if i%every == 0 {
			Put(t, s, key, time.Hour)
		}
	}
	items := load(t, s, keys...)
	if len(items) != asked/every || len(load(t, s)) != 0 {
		t.Errorf("found %d items, want %d, and none for no keys", len(items), asked/every)
	}
	for key, item := range items {
		if string(item.Value) != key {
			t.Errorf("%s holds %q", key, item.Value)
		}
	}
}

func oddKeysStayApart(t *testing.T, s worker.Store) {
	long := strings.Repeat("k", 3000)
	keys := []string{"a", "A", "a ", "a\x00b", "1", "1.0", "'; DROP TABLE items; --", "%", "заказ/7", "\xfe", "\xff", long + "1", long + "2"}
	for _, key := range keys {
		Put(t, s, key, time.Hour)
	}
	items := load(t, s, keys...)
	for _, key := range keys {
		if string(items[key].Value) != key {
			t.Errorf("%.40q holds %.40q", key, items[key].Value)
		}
	}
}

func racingSwapsLoseNothing(t *testing.T, s worker.Store) {
	const writers, increments = 5, 4
	var all sync.WaitGroup
	for range writers {
		all.Go(func() {
			for range increments {
				Increment(t, s, "counter")
			}
		})
	}
	all.Wait()
	if got := Increment(t, s, "counter") - 1; got != writers*increments {
		t.Errorf("counter = %d, want %d", got, writers*increments)
	}
}

func badItemsAreRefused(t *testing.T, s worker.Store) {
	for key, item := range map[string]worker.Item{
		"":            newItem("no key", time.Hour),
		"no revision": {Expires: time.Now().Add(time.Hour)},
		"too large":   newItem(strings.Repeat("x", worker.MaxItemSize+1), time.Hour),
	} {
		if stored, err := s.Swap(t.Context(), key, "", item); stored || err == nil {
			t.Errorf("Swap(%q) = %v, %v; want an error", key, stored, err)
		}
		wantAbsent(t, s, key)
	}
}

func endedContextIsReported(t *testing.T, s worker.Store) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := s.Load(ctx, "key"); !errors.Is(err, context.Canceled) {
		t.Errorf("Load: %v", err)
	}
	if stored, err := s.Swap(ctx, "key", "", newItem("no", time.Hour)); stored || !errors.Is(err, context.Canceled) {
		t.Errorf("Swap = %v, %v", stored, err)
	}
}
