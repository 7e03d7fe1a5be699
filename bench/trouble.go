package main

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"sync"
	"sync/atomic"
	"time"
)

// troubleLimit ends a trial whose queue has not emptied.
const troubleLimit = 70 * time.Second

// trouble sends only good messages, to a handler that fails some calls at once
// for reasons of its own. The clock starts at the first call.
type trouble struct {
	messages, concurrency int
	delay                 time.Duration // of a call that succeeds; zero leaves out the share of capacity
	status                int           // of a call that fails

	// Calls fail for any of these reasons.
	capacity   int           // this many are running already
	downFor    time.Duration // the trial is younger than this
	downTenant bool          // downFor applies to the first tenant only
	chance     float64
}

// horizon is how long the work takes if the handler is never idle.
func (t trouble) horizon() time.Duration {
	return t.delay * time.Duration(t.messages) / time.Duration(cmp.Or(t.capacity, t.concurrency))
}

func (t trouble) measure(ctx context.Context, r *rig) (outcome, error) {
	began := sync.OnceValue(time.Now)
	var running, usefulTime atomic.Int64 // the time is what first successes took before the horizon
	succeeded := make([]atomic.Bool, t.messages+1)
	r.send(t.messages, numbered)
	_, err := r.launch(ctx, t.concurrency, func(c call) int {
		down := time.Since(began()) < t.downFor && (!t.downTenant || c.id%r.workload.queue.groups == 0)
		if down || rand.Float64() < t.chance {
			return t.status
		}
		others := running.Add(1) - 1
		defer running.Add(-1)
		if t.capacity > 0 && others >= int64(t.capacity) {
			return t.status
		}
		repeated := succeeded[c.id].Swap(true)
		if !repeated {
			usefulTime.Add(int64(max(0, min(t.delay, t.horizon()-time.Since(began())))))
		}
		time.Sleep(t.delay)
		return http.StatusOK
	})
	if err != nil {
		return outcome{}, err
	}
	r.await(ctx, "the first handler call", func() bool { return r.calls.Load() > 0 })
	emptied := within(ctx, troubleLimit, coarsely, func() bool { return r.waiting() == 0 })

	useful := 0
	for i := range succeeded {
		if succeeded[i].Load() {
			useful++
		}
	}
	got := outcome{Figures: map[figure]float64{
		deadLetters: float64(r.dead()),
		completed:   float64(r.done()),
		wastedCalls: float64(int(r.calls.Load()) - useful),
	}}
	if t.delay > 0 {
		got.Figures[shareOfCapacity] = float64(usefulTime.Load()) / float64(t.delay) / float64(t.messages)
	}
	if emptied {
		got.Figures[timeToEmpty] = time.Since(began()).Seconds()
	} else {
		got.Note = fmt.Sprintf("the queue was not empty after %s", troubleLimit)
	}
	return got, nil
}
