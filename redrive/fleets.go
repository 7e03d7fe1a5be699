package redrive

import (
	"context"
	"fmt"

	"github.com/sqsward/sqsward/internal/aws/queueinfo"
	"github.com/sqsward/sqsward/internal/store/board"
)

// fleet is what the store says of one destination's workers.
type fleet struct {
	board.Fleet
	queue queueinfo.Info
}

type fleets []fleet

// readFleets passes over a store that fails, which is reported at the start.
func (r *Redrive) readFleets(ctx context.Context, route route) (all fleets) {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	for _, queue := range route.destinations {
		f := fleet{queue: queue}
		if r.cfg.Store != nil {
			f.Fleet, _ = r.boardOf(queue).Fleet(ctx)
		}
		all = append(all, f)
	}
	return all
}

func (all fleets) workers() (n int) {
	for _, f := range all {
		if len(f.Workers) == 0 {
			return 0
		}
		n += len(f.Workers)
	}
	return n
}

func (all fleets) warnings() (warnings []Warning) {
	for _, f := range all {
		if depth := f.queue.Depth; len(f.Workers) == 0 && depth.Visible > 0 && depth.InFlight == 0 {
			warnings = append(warnings, Warning{"consumer", fmt.Sprintf("nothing seems to consume %s: %d waiting and none in flight", f.queue.Name, depth.Visible)})
		}
	}
	return warnings
}
