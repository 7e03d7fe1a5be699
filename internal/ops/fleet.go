package ops

import (
	"context"
	"slices"

	"github.com/sqsward/sqsward/internal/aws/queueinfo"
	"github.com/sqsward/sqsward/internal/store/board"
)

// Fleet is what a queue's board says of its workers.
type Fleet = board.Fleet

// Fleet reads the pause and the workers of one queue.
func (o *Ops) Fleet(ctx context.Context) (Fleet, error) {
	t, err := o.finder.One(ctx)
	if err != nil {
		return Fleet{}, err
	}
	source, err := t.Source(ctx)
	if err != nil {
		return Fleet{}, err
	}
	return o.fleetOf(ctx, source)
}

// fleetOf is empty without a store.
func (o *Ops) fleetOf(ctx context.Context, queue queueinfo.Info) (Fleet, error) {
	b := o.boardOf(ctx, queue)
	if b == nil {
		return Fleet{Workers: []board.Line{}}, nil
	}
	return b.Fleet(ctx)
}

// boardOf is for reading. It makes no file, and gives nil if there is no store.
func (o *Ops) boardOf(ctx context.Context, queue queueinfo.Info) *board.Board {
	store := o.records.forReading(ctx, Hooks{})
	if store == nil {
		return nil
	}
	return board.Of(store, queue)
}

// withoutJobs leaves out what only a list of jobs needs, which can be most of a fleet's size.
func withoutJobs(fleet Fleet) Fleet {
	fleet.Workers, fleet.Lines = slices.Clone(fleet.Workers), nil
	for i := range fleet.Workers {
		fleet.Workers[i].Jobs, fleet.Workers[i].Messages = nil, nil
	}
	return fleet
}
