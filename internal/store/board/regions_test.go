package board_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/sqsward/sqsward/internal/aws/queueinfo"
	"github.com/sqsward/sqsward/internal/store/board"
	"github.com/sqsward/sqsward/worker/store/memory"
)

func TestQueuesOfOneNameInTwoRegionsShareNoOrder(t *testing.T) {
	ctx, store, now := t.Context(), memory.New(), time.Now()
	in := func(region string) *board.Board {
		return board.Of(store, queueinfo.Info{Address: queueinfo.Address{Region: region, Account: "1", Name: "jobs"}})
	}
	regions := []string{"us-east-1", "eu-west-1"}
	for _, region := range regions {
		b := in(region)
		was, _, err := b.ReplacePause(ctx, &board.Pause{By: region, Since: now}, new(time.Time))
		err = errors.Join(err,
			b.AddCancel(ctx, board.Cancel{ID: region, Partition: "acme", At: now, Until: now.Add(time.Hour)}),
			b.SetWatch(ctx, b.NewWatchID(), now.Add(time.Hour)),
			b.ChangeRedrive(ctx, func(r *board.Redrive) bool { r.ID += region; return true }),
			(&board.Writer{Board: b}).Write(ctx, board.Line{ID: region, At: now}))
		if was != nil || err != nil {
			t.Fatalf("%s had the pause %+v: %v", region, was, err)
		}
	}
	for _, region := range regions {
		b := in(region)
		fleet, fleetErr := b.Fleet(ctx)
		orders, ordersErr := b.Orders(ctx)
		cancels, cancelsErr := b.Cancels(ctx)
		redrive, redriveErr := b.Redrive(ctx)
		if err := errors.Join(fleetErr, ordersErr, cancelsErr, redriveErr); err != nil {
			t.Fatal(err)
		}
		if fleet.Pause.By != region || orders.Pause.By != region || len(orders.Watches) != 1 || len(fleet.Workers) != 1 || len(cancels) != 1 || cancels[0].ID != region || redrive.ID != region {
			t.Errorf("%s sees %+v, %+v, %+v and %+v", region, fleet, orders, cancels, redrive)
		}
	}
	_, _, err := in("eu-west-1").ReplacePause(ctx, nil, nil)
	resumed, _ := in("eu-west-1").Orders(ctx)
	stored, _ := board.Read[board.Orders](ctx, in(""), "orders") // as a worker that knows nothing of Regions reads it
	if paused := stored["orders"].Pause; err != nil || resumed.Pause != nil || paused == nil || paused.By != "us-east-1" {
		t.Errorf("after one resume, the pauses are %+v and %+v: %v", resumed.Pause, paused, err)
	}
}

func TestACancelStillAppliesOnceItsTextIsErased(t *testing.T) {
	ctx, store, now := t.Context(), memory.New(), time.Now()
	b, key := board.On(store, "1/jobs"), "board/1/jobs/cancels"
	err := errors.Join(b.AddCancel(ctx, board.Cancel{ID: "a", Job: "ann/7", At: now, Until: now.Add(time.Hour)}),
		b.AddCancel(ctx, board.Cancel{ID: "b", Partition: "ann", At: now, Until: now.Add(time.Hour)}))
	items, _ := store.Load(ctx, key)
	item := items[key]
	item.Value, _ = board.RedactCancels(key, item.Value, func(text string) bool { return strings.Contains(text, "ann") })
	if _, swapErr := store.Swap(ctx, key, item.Revision, item); err != nil || swapErr != nil || strings.Contains(string(item.Value), "ann") {
		t.Fatalf("%s: %v, %v", item.Value, err, swapErr)
	}
	cancels, _ := b.Cancels(ctx)
	for job, want := range map[board.Job]bool{{Key: "ann/7"}: true, {Partition: "ann"}: true, {Key: "ann/8", Partition: "bob"}: false} {
		if got := cancels.Match(job, now) != nil; got != want {
			t.Errorf("%+v is cancelled: %v", job, got)
		}
	}
}
