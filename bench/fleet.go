package main

import (
	"context"
	"slices"
	"sync/atomic"
	"time"
)

// fleet sends one burst to idle workers, a handler's delay each. A worker's fair
// share is in proportion to its speed.
type fleet struct {
	messages int
	delays   []time.Duration
}

func (f fleet) measure(ctx context.Context, r *rig) outcome {
	const concurrency = 10
	counts, capacity := make([]atomic.Int64, len(f.delays)), 0.0
	for i, delay := range f.delays {
		capacity += concurrency / delay.Seconds()
		respond, pollsBefore := succeedAfter(delay), r.polls()
		r.launch(ctx, concurrency, func(c call) int {
			counts[i].Add(1)
			return respond(c)
		})
		r.await(ctx, "a worker's first poll", func() bool { return r.polls() > pollsBefore })
	}
	r.send(f.messages, always(false, bodyBytes))
	r.await(ctx, "every message to be deleted", func() bool { return r.done() == f.messages })
	ideal := float64(f.messages) / capacity

	var shares []float64
	for i, delay := range f.delays {
		shares = append(shares, float64(counts[i].Load())/(ideal*concurrency/delay.Seconds()))
	}
	return outcome{Figures: map[figure]float64{
		smallestShare: slices.Min(shares),
		largestShare:  slices.Max(shares),
	}}
}
