package ops

import (
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"testing"

	"github.com/sqsward/sqsward/internal/dlq"
	"github.com/sqsward/sqsward/internal/emulator"
	"github.com/sqsward/sqsward/internal/emulator/emulatortest"
	"github.com/sqsward/sqsward/internal/problem"
)

func numbers(n int) (bodies []string) {
	for i := range n {
		bodies = append(bodies, strconv.Itoa(i))
	}
	return bodies
}

func undo(t *testing.T, o *Ops, file string) Imported {
	t.Helper()
	u, err := o.PreviewUndo(t.Context(), file, Hooks{})
	if err != nil {
		t.Fatal(err)
	}
	result, err := o.UndoDiscard(t.Context(), u, "", Hooks{})
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func TestADiscardIsUndoneOnceHoweverManyAsk(t *testing.T) {
	bodies := numbers(2*lettersPerNote + 7)
	withSnapshot(t, bodies, func(t *testing.T, o *Ops, q *emulatortest.Queue, s *Snapshot) {
		discarded, err := o.DiscardPreviewed(t.Context(), previewOf(t, o, s, Selection{}, Edit{}), "", Hooks{})
		if err != nil {
			t.Fatal(err)
		}
		u, err := o.PreviewUndo(t.Context(), discarded.File, Hooks{Progress: func(stage dlq.Stage, _, _ int) { t.Errorf("the preview is %s", stage) }})
		if err != nil {
			t.Fatal(err)
		}
		var undoing sync.WaitGroup
		for range 3 {
			undoing.Go(func() { _, _ = o.UndoDiscard(t.Context(), u, "", Hooks{}) })
		}
		undoing.Wait()
		wantBodies(t, q.DLQ, bodies...)
		if o.CanUndo(q.DLQ.ARN, discarded.File) {
			t.Error("it can be undone again")
		}
	})
}

func TestOnlyAQueuesOwnArchivesGoBackToIt(t *testing.T) {
	withSnapshot(t, []string{"a"}, func(t *testing.T, o *Ops, q *emulatortest.Queue, s *Snapshot) {
		discarded, err := o.DiscardPreviewed(t.Context(), previewOf(t, o, s, Selection{}, Edit{}), "", Hooks{})
		if err != nil {
			t.Fatal(err)
		}
		dir := filepath.Dir(discarded.File)
		if err := os.Link(discarded.File, filepath.Join(dir, "..", "other.jsonl")); err != nil {
			t.Fatal(err)
		}
		if _, err := o.PreviewUndo(t.Context(), dir+"/../other.jsonl", Hooks{}); problem.KindOf(err) != problem.Refused {
			t.Errorf("a file elsewhere gave %v", err)
		}
		if _, err := o.On(Ref{DLQ: q.Name}).PreviewUndo(t.Context(), discarded.File, Hooks{}); problem.KindOf(err) != problem.Refused {
			t.Errorf("another queue gave %v", err)
		}
		elsewhere := s.queue.Address
		elsewhere.Account = "999999999999"
		if o.CanUndo(elsewhere.ARN(), discarded.File) || !o.CanUndo(q.DLQ.ARN, discarded.File) {
			t.Error("an archive has to go back to the queue of that name in its own account only")
		}
	})
}

func discardAll(t *testing.T, o *Ops) (Discarded, error) {
	t.Helper()
	s, err := o.Snapshot(t.Context(), Reading{}, Hooks{})
	if err != nil {
		t.Fatal(err)
	}
	return o.DiscardPreviewed(t.Context(), previewOf(t, o, s, Selection{}, Edit{}), "", Hooks{})
}

func afterOneDelete(fault emulator.Fault) func(emulator.Call) emulator.Fault {
	deletes := 0
	return func(call emulator.Call) emulator.Fault {
		if call.Operation != "DeleteMessageBatch" {
			return emulator.Fault{}
		}
		deletes++
		if deletes == 1 {
			return emulator.Fault{}
		}
		return fault
	}
}

func TestUndoingADiscardThatDidNotFinishMakesNoDuplicate(t *testing.T) {
	for name, c := range map[string]struct {
		queue     string
		fault     emulator.Fault
		runsAgain bool
	}{
		"deletes are refused":    {"mail", emulator.Fault{Err: emulator.ErrExpiredToken}, false},
		"their answers are lost": {"mail", emulator.Fault{LoseResponse: true}, false},
		"it is made again":       {"mail", emulator.Fault{Err: emulator.ErrExpiredToken}, true},
		"FIFO":                   {"mail.fifo", emulator.Fault{Err: emulator.ErrExpiredToken}, false},
	} {
		t.Run(name, func(t *testing.T) {
			withSnapshot(t, nil, func(t *testing.T, jobs *Ops, _ *emulatortest.Queue, _ *Snapshot) {
				env := emulatortest.Start(t, emulator.Options{})
				q := env.Queue(c.queue, emulatortest.QueueOptions{MaxReceives: 3})
				o, err := New(jobs.On(Ref{Queue: q.Name}).cfg, Process{Getenv: jobs.getenv, AWS: new(env.AWSConfig())})
				if err != nil {
					t.Fatal(err)
				}
				q.DeadLetterN(60, "a", "b", "c")
				bodies := q.DLQ.Bodies()
				env.SetFaults(afterOneDelete(c.fault))
				first, err := discardAll(t, o)
				if err == nil || first.Done != 10 {
					t.Fatalf("got %+v, %v", first, err)
				}
				env.SetFaults(nil)
				if c.runsAgain {
					second, err := discardAll(t, o)
					if err != nil || undo(t, o, second.File).Done != 50 {
						t.Fatalf("got %+v, %v", second, err)
					}
				}
				undo(t, o, first.File)
				wantBodies(t, q.DLQ, bodies...)
			})
		})
	}
}
