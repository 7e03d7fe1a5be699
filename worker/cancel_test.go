package worker_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/sqsward/sqsward/internal/emulator"
	"github.com/sqsward/sqsward/internal/store/board"
	"github.com/sqsward/sqsward/worker"
	"github.com/sqsward/sqsward/worker/store/memory"
)

func TestAJobWithAKeyIsCancelledBetweenItsTries(t *testing.T) {
	withRig(t, queueShape{}, func(t *testing.T, r *rig) {
		store, id := memory.New(), r.Send("order 7")[0]
		r.start(keyed(store, func(context.Context, *worker.Message) error { return errors.New("not yet") }))
		time.Sleep(2 * time.Minute)
		cancel := board.Cancel{ID: "c", Job: id, At: time.Now(), Until: time.Now().Add(time.Hour)}
		if err := board.On(store, emulator.Account+"/jobs").AddCancel(t.Context(), cancel); err != nil {
			t.Fatal(err)
		}
		r.await(time.Minute, "it is dead-lettered", func() bool { return r.DLQ.Len() == 1 })
		attempts := storedRecord(t, store, id).Attempts
		want(t, "cause", attempts[len(attempts)-1].Cause, "cancelled")
	})
}
