package ops

import (
	"context"
	"slices"

	"github.com/sqsward/sqsward/internal/aws/queueinfo"
	"github.com/sqsward/sqsward/internal/store/board"
)

// Fleet is what a queue's board says of its workers.
type Fleet = board.Fleet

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

// healthOfWorkers is the part of a queue's health that its workers report, for a queue beside another.
func (o *Ops) healthOfWorkers(ctx context.Context, beside queueinfo.Info, name string) (fleet Fleet, health Health) {
	queue := queueinfo.Info{Address: queueinfo.Address{Region: beside.Region, Account: beside.Account, Name: name}, Skew: beside.Skew}
	if b := o.boardOf(ctx, queue); b != nil {
		ctx, cancel := context.WithTimeout(ctx, historyTimeout)
		defer cancel()
		fleet, _ = b.Fleet(ctx) // the fleet has the error
		health.judgeFleet(fleet)
	}
	return fleet, health
}
