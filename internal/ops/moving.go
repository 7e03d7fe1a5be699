package ops

import (
	"context"
	"slices"
	"sync"
)

// mostMovesRead bounds the calls that WithMoves adds to each count of a large account.
const mostMovesRead = 20

// WithMoves adds the redrives of a discovered account, for the first queues that have
// dead letters. One that cannot be read is left out, and its own page says why.
func (o *Ops) WithMoves(ctx context.Context, a Account) Account {
	ctx, cancel := context.WithTimeout(ctx, statusExtrasTimeout)
	defer cancel()
	a.Queues = slices.Clone(a.Queues)
	var reading sync.WaitGroup
	left := mostMovesRead
	for i := range a.Queues {
		row := &a.Queues[i]
		if row.deadLetters() == 0 || left == 0 {
			continue
		}
		left--
		reading.Go(func() {
			if t, err := o.On(row.Ref).finder.One(ctx); err == nil {
				row.MoveTask, _ = readLatestTask(ctx, t.SQS, row.DLQ.URL)
				row.Redrive, _ = o.redriveOf(ctx, row.DLQ.info)
			}
		})
	}
	reading.Wait()
	return a
}

// Redriving reports whether a process is guarding a redrive of the row's dead letters.
func (r QueueRow) Redriving() bool { return r.Redrive != nil && r.Redrive.State == RedriveRunning }

// Unguarded reports whether SQS is moving the row's dead letters, and no guard is known of.
func (r QueueRow) Unguarded() bool { return r.MoveTask != nil && r.MoveTask.Active() && !r.Redriving() }
