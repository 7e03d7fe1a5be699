package ops

import (
	"context"
	"slices"
	"sync"
	"time"

	smithytime "github.com/aws/smithy-go/time"

	"github.com/sqsward/sqsward/internal/dlq"
	"github.com/sqsward/sqsward/internal/store/history"
)

const countsInterval = time.Second

// counts is how far an operation has got.
type counts struct{ selected, done, succeeded, failed int }

// keepCounts stores the counts whenever they have changed, so that a killed
// process leaves them in its entry. The function that it gives ends that.
func (r *recording) keepCounts(ctx context.Context) (stop func()) {
	entry := r.Entry
	entry.Queues = slices.Clone(entry.Queues)
	ctx, cancel := context.WithCancel(ctx)
	var saving sync.WaitGroup
	saving.Go(func() {
		var saved counts
		for smithytime.SleepWithContext(ctx, countsInterval) == nil {
			latest := r.soFar.Load()
			if latest == nil || *latest == saved {
				continue
			}
			entry.Selected, entry.Done, entry.Succeeded, entry.Failed = max(entry.Selected, latest.selected), latest.done, latest.succeeded, latest.failed
			if history.Save(ctx, r.store, entry) == nil { // end warns of a store that goes on failing
				saved = *latest
			}
		}
	})
	return func() { cancel(); saving.Wait() }
}

// counting gives a Progress that also notes the messages that are sent or deleted.
func (r *recording) counting(shown dlq.Progress) dlq.Progress {
	return func(stage dlq.Stage, done, total int) {
		if stage == dlq.Sending || stage == dlq.Deleting {
			r.soFar.Store(&counts{selected: total, done: done})
		}
		if shown != nil {
			shown(stage, done, total)
		}
	}
}
