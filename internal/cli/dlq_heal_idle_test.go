package cli

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sqsward/sqsward/internal/emulator"
	"github.com/sqsward/sqsward/worker"
)

func TestHealTriesAReleaseThatAnIdleHandlerHasHadNoChanceToName(t *testing.T) {
	inRedriveScene(t, emulator.Options{}, 0, func(s *redriveScene) {
		store := s.shareStore()
		var release atomic.Value
		var calls atomic.Int32
		release.Store("1")
		w, err := worker.New(s.emu.SQS, worker.Config{QueueURL: s.jobs.URL, Store: store, Logger: slog.New(slog.DiscardHandler), Handler: func(ctx context.Context, m *worker.Message) error {
			calls.Add(1)
			worker.ReportRelease(ctx, release.Load().(string))
			return failing(errHopeless)(string(m.Body))
		}})
		if err != nil {
			s.t.Fatal(err)
		}
		var running sync.WaitGroup
		running.Go(func() { _ = w.Run(s.t.Context()) })
		s.t.Cleanup(running.Wait)
		s.bury(store, 8, "hopeless", "1")
		s.bury(store, 8, "fixed", "1")
		time.Sleep(2 * time.Second)
		s.heal("--dry-run").wantStdout("try 8 under release 1 or later")
		s.jobs.Send("new")
		time.Sleep(10 * time.Second)
		s.heal().wantStdout("release 1, which is still running")

		time.Sleep(2 * time.Minute)
		release.Store("2")
		s.heal().wantStdout("Sent 13 dead letters back")
		for range 2 {
			time.Sleep(2 * time.Minute)
			s.heal().wantCode(exitTrouble)
		}
		// The hopeless have one canary before the handler is known to be of release 2, and one after.
		s.heal().wantStdout("no job has shown a later release than 2")
		if n := calls.Load(); n != 1+8+5+5 {
			s.t.Errorf("%d calls", n)
		}
	})
}

func TestEraseFindsHealsArchiveAndACancelsKey(t *testing.T) {
	inRedriveScene(t, emulator.Options{}, 0, func(s *redriveScene) {
		store, file := s.shareStore(), filepath.Join(s.dir, "expiring.jsonl")
		s.jobs.DeadLetter(emulator.Message{Body: orderOf(1, customer)})
		s.run("jobs", "cancel", "--queue", "jobs", "--yes", "order of "+customer).wantCode(exitTrouble)
		s.setRetention("86400")
		s.heal("--archive", file).wantStdout("Archived 1 ")
		s.run("erase", "--queue", "jobs", "--contains", customer, "--yes").wantCode(exitTrouble).wantStderr(file)
		s.ok("erase", "--queue", "jobs", "--contains", customer, "--file", file, "--yes")
		data, err := os.ReadFile(file)
		cancels, _ := jobsBoard(store).Cancels(s.t.Context())
		if err != nil || len(cancels) != 1 || strings.Contains(string(data)+cancels[0].Job, customer) {
			s.t.Errorf("%s and %+v are left: %v", data, cancels, err)
		}
	})
}

func TestStatusSaysWhatIsWrongWithTheStoreOrTheHandler(t *testing.T) {
	inRedriveScene(t, emulator.Options{}, 0, func(s *redriveScene) {
		s.run("status", "--queue", "jobs", "--json", "--store", "sqlite:"+filepath.Join(s.dir, "stoer.db")).wantStdout(`"state": "unknown"`, "mistyped")
		s.consume(worker.Config{Store: s.shareStore()}, func(string) error { return worker.WithCause(worker.Unavailable(os.ErrClosed), "db-down") })
		s.jobs.SendN(3)
		time.Sleep(20 * time.Second)
		s.run("status", "--queue", "jobs").wantStdout("failing on 1 of 1 worker (db-down)")
	})
}
