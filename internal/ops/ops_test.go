package ops

import (
	"errors"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/sqsward/sqsward/config"
	"github.com/sqsward/sqsward/internal/emulator"
	"github.com/sqsward/sqsward/internal/emulator/emulatortest"
	"github.com/sqsward/sqsward/internal/problem"
)

// withDeadLetters gives use cases whose configuration names no queue, and the queue jobs.
func withDeadLetters(t *testing.T, n int, test func(*testing.T, *Ops, *emulatortest.Queue)) {
	synctest.Test(t, func(t *testing.T) {
		emu := emulatortest.Start(t, emulator.Options{})
		q := emu.Queue("jobs", emulatortest.QueueOptions{MaxReceives: 2})
		q.DeadLetterN(n)
		cfg, err := config.Load(config.Sources{Env: []string{"SQSWARD_STORE_URL=none"}})
		if err != nil {
			t.Fatal(err)
		}
		o, err := New(cfg, Process{Getenv: func(string) string { return "" }, AWS: new(emu.AWSConfig())})
		if err != nil {
			t.Fatal(err)
		}
		test(t, o, q)
		if cfg.Queue != "" || cfg.DLQ != "" || len(cfg.Queues) > 0 {
			t.Errorf("the configuration was changed to %+v", cfg)
		}
	})
}

func TestScansOfOneQueueTakeTurns(t *testing.T) {
	withDeadLetters(t, 300, func(t *testing.T, o *Ops, q *emulatortest.Queue) {
		var scans sync.WaitGroup
		for _, ref := range []Ref{{Queue: "jobs"}, {DLQ: q.DLQ.Name}, {Queue: "jobs"}} {
			scans.Go(func() {
				var got Summary
				err := o.On(ref).Summarise(t.Context(), SummaryRequest{By: "cause"}, Hooks{}, func(s Summary) { got = s })
				if err != nil || got.Total != 300 || got.Partial {
					t.Errorf("%v: got %d, partial %v, %v", ref, got.Total, got.Partial, err)
				}
			})
		}
		scans.Wait()
	})
}

func TestAnEditThatDropsTheBodyIsRefusedWithoutAFrontEnd(t *testing.T) {
	withDeadLetters(t, 1, func(t *testing.T, o *Ops, q *emulatortest.Queue) {
		_, err := o.On(Ref{Queue: "jobs"}).Replay(t.Context(), ReplayRequest{Edit: `.customer | .country = "GB"`}, Hooks{}, nil)
		refusal, ok := errors.AsType[*problem.Error](err)
		if !ok || refusal.Kind != problem.Refused || strings.Contains(err.Error(), "--") || q.DLQ.Len() != 1 {
			t.Errorf("got %v, with %d left", err, q.DLQ.Len())
		}
	})
}
