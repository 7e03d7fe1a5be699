package worker

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/sqsward/sqsward/internal/failure"
)

// Batch returns a handler that gathers messages and passes them to handle
// together, once there are size of them or the first has waited for window.
//
// handle returns an outcome for each message, in order, or nil if all
// succeeded. Its context ends as soon as that of any of its messages does.
//
// A gathered message occupies a slot, so set [Config.Concurrency] to a multiple
// of size. On a FIFO queue a batch never holds two messages of one group.
func Batch(size int, window time.Duration, handle func(ctx context.Context, batch []*Message) []error) Handler {
	return (&batcher{size: size, window: window, handle: handle}).join
}

type batcher struct {
	size   int
	window time.Duration
	handle func(context.Context, []*Message) []error

	mu        sync.Mutex
	gathering []*batchItem
	timer     *time.Timer
}

type batchItem struct {
	ctx     context.Context
	message *Message
	outcome chan error
}

func (b *batcher) join(ctx context.Context, m *Message) error {
	p := &batchItem{ctx: ctx, message: m, outcome: make(chan error, 1)}
	b.mu.Lock()
	b.gathering = append(b.gathering, p)
	if len(b.gathering) >= b.size {
		b.flush()
	} else if len(b.gathering) == 1 {
		b.timer = time.AfterFunc(b.window, b.windowEnded)
	}
	b.mu.Unlock()

	select {
	case err := <-p.outcome:
		return err
	case <-ctx.Done():
		if b.leave(p) {
			return context.Cause(ctx)
		}
		return <-p.outcome // its batch is running, and it must not be retried meanwhile
	}
}

func (b *batcher) windowEnded() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.flush()
}

func (b *batcher) leave(p *batchItem) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	i := slices.Index(b.gathering, p)
	if i < 0 {
		return false
	}
	if b.gathering = slices.Delete(b.gathering, i, i+1); len(b.gathering) == 0 {
		b.timer.Stop()
	}
	return true
}

// flush starts the batch that has gathered. The lock is held.
func (b *batcher) flush() {
	if b.timer != nil {
		b.timer.Stop()
	}
	if len(b.gathering) > 0 {
		go b.run(b.gathering)
		b.gathering = nil
	}
}

func (b *batcher) run(batchItems []*batchItem) {
	ctx, cancel := context.WithCancelCause(batchItems[0].ctx)
	defer cancel(nil)
	messages := make([]*Message, len(batchItems))
	for i, p := range batchItems {
		messages[i] = p.message
		defer context.AfterFunc(p.ctx, func() { cancel(context.Cause(p.ctx)) })()
	}
	var outcomes []error
	shared := error(&goexitNote) // the outcome of all, unless handle gives each its own
	defer func() {
		for i, p := range batchItems {
			if shared != nil || outcomes == nil {
				p.outcome <- shared
			} else {
				p.outcome <- markCutShort(ctx, outcomes[i])
			}
		}
	}()
	shared = protect(func() error {
		if outcomes = b.handle(ctx, messages); outcomes != nil && len(outcomes) != len(batchItems) {
			return WithCause(fmt.Errorf("the batch handler returned %d outcomes for %d messages; return one each, or nil", len(outcomes), len(batchItems)), "batch-outcomes")
		}
		return nil
	})
}

// markCutShort marks as transient an unmarked failure in a batch that was cut short,
// which may have been for the sake of another of its messages.
func markCutShort(ctx context.Context, err error) error {
	if ctx.Err() == nil || failure.Notes(err).Class != "" {
		return err
	}
	return mark(failure.Note{Err: err, Class: string(ClassTransient)})
}
