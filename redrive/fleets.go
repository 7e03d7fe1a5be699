package redrive

import (
	"context"
	"time"

	"github.com/sqsward/sqsward/internal/aws/queueinfo"
)

// fleet is what the store says of one destination's workers.
type fleet struct {
	queue         queueinfo.Info
	live, failing int
	paused        bool
}

type fleets []fleet

// readFleets passes over a store that fails, which is reported at the start.
func (r *Redrive) readFleets(ctx context.Context, route route) fleets {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	all := make(fleets, len(route.destinations))
	for i, queue := range route.destinations {
		f := &all[i]
		f.queue = queue
		if r.cfg.Store == nil {
			continue
		}
		orders, _ := r.boardOf(queue).Orders(ctx)
		f.paused = orders.Pause != nil
		lines, _ := r.boardOf(queue).Lines(ctx)
		for _, line := range lines {
			if !line.Live(time.Now()) {
				continue
			}
			f.live++
			if line.Failing || line.Breaker != "closed" {
				f.failing++
			}
		}
	}
	return all
}

func (all fleets) workers() (n int) {
	for _, f := range all {
		if f.live == 0 {
			return 0
		}
		n += f.live
	}
	return n
}

func (all fleets) pauses() (warnings []Warning) {
	for _, f := range all {
		if f.paused {
			warnings = append(warnings, Warning{"paused", "the workers of " + f.queue.Name + " are paused, so nothing will be handled before sqsward resume"})
		}
	}
	return warnings
}
