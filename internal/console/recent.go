package console

import (
	"crypto/rand"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// recent keeps the latest things by id, and forgets the oldest once their weights
// pass a limit. It is safe for concurrent use.
type recent[T any] struct {
	limit  int
	pinned func(T) bool // if set, what may not be forgotten

	mu      sync.Mutex
	entries []entry[T] // the newest first
}

type entry[T any] struct {
	id     string
	weight int
	value  T
}

// newID is random, so that an address from an earlier run finds nothing.
func newID() string { return strings.ToLower(rand.Text()[:10]) }

func (r *recent[T]) add(id string, weight int, value T) {
	r.mu.Lock()
	defer r.mu.Unlock()
	total := weight
	older := slices.DeleteFunc(r.entries, func(e entry[T]) bool {
		total += e.weight
		return total > r.limit && (r.pinned == nil || !r.pinned(e.value))
	})
	r.entries = slices.Insert(older, 0, entry[T]{id, weight, value})
}

// get gives the zero value for an id that is not kept.
func (r *recent[T]) get(id string) (value T) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if i := slices.IndexFunc(r.entries, func(e entry[T]) bool { return e.id == id }); i >= 0 {
		return r.entries[i].value
	}
	return value
}

// all gives the newest first.
func (r *recent[T]) all(match func(T) bool) (values []T) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, e := range r.entries {
		if match(e.value) {
			values = append(values, e.value)
		}
	}
	return values
}

// latest gives the zero value if nothing matches.
func (r *recent[T]) latest(match func(T) bool) (value T) {
	if values := r.all(match); len(values) > 0 {
		return values[0]
	}
	return value
}

// later is a result that is being made apart from any request.
type later[T any] struct {
	started time.Time
	done    chan struct{}
	value   atomic.Pointer[T]
}

// begin makes a result, which until then is meanwhile.
func begin[T any](c *Console, meanwhile *T, work func() *T) *later[T] {
	l := &later[T]{started: time.Now(), done: make(chan struct{})}
	l.value.Store(meanwhile)
	c.spawn(func() {
		defer close(l.done)
		l.value.Store(work())
	})
	return l
}

// within waits until the work has had so long, so that a page need not be shown without what is quick.
func (l *later[T]) within(patience time.Duration) *T {
	select {
	case <-l.done:
	case <-time.After(patience - time.Since(l.started)):
	}
	return l.value.Load()
}
