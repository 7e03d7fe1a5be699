package main

import (
	"context"
	"fmt"
	"time"
)

// measureIdle counts the polls of a consumer with nothing to do, then times
// messages sent one at a time until the window is over.
func measureIdle(ctx context.Context, r *rig) outcome {
	const (
		concurrency = 50
		gap         = 300 * time.Millisecond
		limit       = 5 * time.Second
	)
	r.launch(ctx, concurrency, succeedAfter(0))
	r.await(ctx, "the first poll", func() bool { return r.polls() > 0 })
	sleep(ctx, r.warmUp)

	got, body := outcome{Figures: map[figure]float64{}}, always(false, bodyBytes)
	var latencies []float64
	for start := time.Now(); time.Since(start) < r.window && ctx.Err() == nil; {
		sleep(ctx, gap)
		got.Figures[openPolls] = max(got.Figures[openPolls], float64(r.polls()))
		sentAt := time.Now()
		r.send(1, body)
		if !within(ctx, limit, finely, func() bool { return r.done() > len(latencies) }) {
			got.Note = fmt.Sprintf("a lone message was still not deleted after %s", limit)
			return got
		}
		latencies = append(latencies, time.Since(sentAt).Seconds()*1000)
	}
	if ctx.Err() == nil {
		got.Figures[loneLatency] = median(latencies)
	}
	return got
}
