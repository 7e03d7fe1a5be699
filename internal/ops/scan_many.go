package ops

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/sqsward/sqsward/internal/aws/target"
	"github.com/sqsward/sqsward/internal/dlq"
)

const (
	readingDLQs dlq.Stage = "Reading dead-letter queues"
	// scansAtOnce is high because a scan of a small queue mostly waits for its last, empty poll.
	scansAtOnce = 64
	// largeDLQ is the depth past which queues take turns, as each then has many pollers of its own.
	largeDLQ = 250
)

// readMany runs read on every dead-letter queue, many at once, and gives the
// results of those that succeeded in the queues' order. t's hooks must be inTurn.
func readMany[T any](ctx context.Context, t *triage, read func(context.Context, *triage, deadLetters) (T, error)) ([]T, error) {
	targets, err := t.finder.Watched(ctx)
	if err != nil {
		return nil, err
	}
	var (
		mu      sync.Mutex
		arns    = make([]string, len(targets))
		results = map[string]T{}
		done    int
	)
	advance := func(n int) {
		mu.Lock()
		defer mu.Unlock()
		done += n
		if len(targets) > 1 {
			t.progress(readingDLQs, done, len(targets))
		}
	}
	each := *t
	each.Busy = nil
	if len(targets) > 1 {
		each.Progress = func(dlq.Stage, int, int) { advance(0) }
	}
	ctx, idle := t.busy(ctx)
	defer idle()
	readOne := func(i int) error {
		queue, err := targets[i].DLQ(ctx)
		if err != nil {
			return err
		}
		mu.Lock()
		shared := slices.Contains(arns, queue.ARN())
		arns[i] = queue.ARN()
		mu.Unlock()
		if shared {
			return nil
		}
		letters := deadLetters{queue, targets[i]}
		if queue.Depth.Total() > largeDLQ && len(targets) > 1 {
			endTurn, err := t.awaitTurn(ctx, "large queues", &letters)
			if err != nil {
				return err
			}
			defer endTurn()
		}
		result, err := read(ctx, &each, letters)
		if err == nil {
			mu.Lock()
			defer mu.Unlock()
			results[queue.ARN()] = result
		}
		return err
	}
	err = target.EachOf(ctx, targets, scansAtOnce, func(i int) error {
		defer advance(1)
		if err := readOne(i); !onlyCanceled(err) {
			return err
		}
		return nil // an interruption is reported once
	})
	var ordered []T
	for _, arn := range arns {
		if result, ok := results[arn]; ok {
			ordered = append(ordered, result)
			delete(results, arn)
		}
	}
	if ctx.Err() != nil && !errors.Is(err, ctx.Err()) {
		err = errors.Join(err, ctx.Err())
	}
	return ordered, err
}

// onlyCanceled is false if a scan also failed to release its messages.
func onlyCanceled(err error) bool {
	if joined, ok := err.(interface{ Unwrap() []error }); ok && len(joined.Unwrap()) > 1 {
		return false
	}
	return errors.Is(err, context.Canceled)
}

// inTurn gives hooks that scans may share, as the front end hears one call at a time.
func (h Hooks) inTurn() Hooks {
	var mu sync.Mutex
	shared := h
	shared.Warn = func(format string, args ...any) {
		mu.Lock()
		defer mu.Unlock()
		h.warnf(format, args...)
	}
	shared.Progress = func(stage dlq.Stage, done, total int) {
		mu.Lock()
		defer mu.Unlock()
		h.progress(stage, done, total)
	}
	return shared
}
