package dlq_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"github.com/sqsward/sqsward/config"
	"github.com/sqsward/sqsward/internal/emulator"
	"github.com/sqsward/sqsward/internal/emulator/emulatortest"
	"github.com/sqsward/sqsward/redrive/dlq"
	"github.com/sqsward/sqsward/worker"
	"github.com/sqsward/sqsward/worker/store/memory"
	"github.com/sqsward/sqsward/worker/workflow"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

type order struct{ ID, Country string }

// shop has a running worker, and three dead letters: two with no country, and one that stopped half way.
type shop struct {
	*dlq.Queue
	env   *emulatortest.Env
	queue *emulatortest.Queue
}

func ship(_ context.Context, _ *workflow.Call, o *order) error {
	switch o.Country {
	case "":
		return worker.Permanent(worker.WithCause(errors.New("the order has no country"), "no-country"))
	case "AQ":
		return worker.WithCause(errors.New("no carrier answers"), "no-carrier")
	}
	return nil
}

func withShop(t *testing.T, test func(*testing.T, shop)) {
	t.Setenv("XDG_STATE_HOME", t.TempDir())
	synctest.Test(t, func(t *testing.T) {
		env, store := emulatortest.Start(t, emulator.Options{}), memory.New()
		queue := env.Queue("orders", emulatortest.QueueOptions{MaxReceives: 2})
		queue.Send(`{"id":"1"}`, `{"id":"2"}`, `{"id":"3","country":"AQ"}`)
		handler, err := workflow.New(workflow.Config[order]{Steps: []workflow.Step[order]{
			{Name: "charge", Do: func(context.Context, *workflow.Call, *order) error { return nil }}, {Name: "ship", Do: ship},
		}})
		check(t, err)
		w, err := worker.New(env.SQS, worker.Config{
			QueueURL: queue.URL, Handler: handler, Store: store, Logger: slog.New(slog.DiscardHandler), Retry: worker.Backoff{Patience: worker.NoPatience},
			Idempotency: worker.Idempotency{Key: func(m *worker.Message) (string, error) { return string(m.Body[7:8]), nil }},
		})
		check(t, err)
		ctx, stop := context.WithCancel(t.Context())
		stopped := make(chan error)
		go func() { stopped <- w.Run(ctx) }()
		defer func() { stop(); check(t, <-stopped) }()
		time.Sleep(time.Minute)

		cfg, err := config.Load(config.Sources{Env: []string{"SQSWARD_IDEMPOTENCY_KEY=.id"}})
		check(t, err)
		q, err := dlq.Open(t.Context(), cfg, dlq.Options{Queue: "orders", Store: store, AWS: new(env.AWSConfig()), Logger: slog.New(slog.NewTextHandler(t.Output(), nil))})
		check(t, err)
		defer func() { check(t, q.Close()) }()
		test(t, shop{q, env, queue})
	})
}

func TestLettersAreReadWithTheirRecordsAndWorkflows(t *testing.T) {
	withShop(t, func(t *testing.T, s shop) {
		if s.SourceURL() != s.queue.URL || s.URL() != s.queue.DLQ.URL {
			t.Errorf("found %s and %s", s.SourceURL(), s.URL())
		}
		groups, err := s.Summary(t.Context(), dlq.Selection{}, "")
		if err != nil || len(groups) != 2 || groups[0].Name != "no-country" || groups[0].Count != 2 || groups[0].ExampleError != "the order has no country" {
			t.Errorf("summary: %+v, %v", groups, err)
		}
		var letters []dlq.Letter
		check(t, s.List(t.Context(), dlq.Selection{Where: `.country == "AQ"`}, func(l dlq.Letter) error {
			letters = append(letters, l)
			return nil
		}))
		if len(letters) != 1 || len(letters[0].Failures) != 2 || letters[0].Failures[1].Step != "ship" || letters[0].Queue != "orders" || letters[0].SenderID == "" {
			t.Fatalf("list: %+v", letters)
		}
		w, err := s.Workflow(t.Context(), letters[0].IdempotencyKey, "")
		if err != nil || w == nil || fmt.Sprint(w.Status, w.Steps, len(w.Failures)) != "running[{charge done} {ship failed}] 2" {
			t.Errorf("workflow: %+v, %v", w, err)
		}
		if w, err := s.Workflow(t.Context(), "4", ""); w != nil || err != nil {
			t.Errorf("a workflow that never began: %+v, %v", w, err)
		}
	})
}

func TestReplayEditsArchivesAndSaysWhatItLeft(t *testing.T) {
	withShop(t, func(t *testing.T, s shop) {
		errUnknown := errors.New("the customer is unknown")
		replay := dlq.Replay{Selection: dlq.Selection{Causes: []string{"no-country"}}, DryRun: true, Edit: func(_ context.Context, l dlq.Letter) ([]byte, error) {
			if bytes.Contains(l.Body, []byte("2")) {
				return nil, errUnknown
			}
			return bytes.Replace(l.Body, []byte("}"), []byte(`,"country":"GB"}`), 1), nil
		}}
		outcome, err := s.Replay(t.Context(), replay)
		if !errors.Is(err, dlq.ErrIncomplete) || outcome.Selected != 2 || outcome.Done != 0 || s.queue.DLQ.Len() != 3 {
			t.Errorf("dry run: %+v, %v", outcome, err)
		}

		replay.DryRun = false
		outcome, err = s.Replay(t.Context(), replay)
		if !errors.Is(err, dlq.ErrIncomplete) || outcome.Done != 1 || len(outcome.Problems) != 1 || outcome.HistoryID == "" {
			t.Errorf("replay: %+v, %v", outcome, err)
		}
		for _, problem := range outcome.Problems {
			if !errors.Is(problem, errUnknown) {
				t.Errorf("problem: %v", problem)
			}
		}
		if originals, err := os.ReadFile(outcome.Archive); err != nil || bytes.Count(originals, []byte("\n")) != 1 {
			t.Errorf("originals: %s, %v", originals, err)
		}
		if w, err := s.Workflow(t.Context(), "1", ""); err != nil || w.Status != "done" {
			t.Errorf("workflow: %+v, %v", w, err)
		}
	})
}

func TestReplayOfUnfixedLettersStopsAtItsCanary(t *testing.T) {
	withShop(t, func(t *testing.T, s shop) {
		outcome, err := s.Replay(t.Context(), dlq.Replay{Selection: dlq.Selection{Causes: []string{"no-country"}}, Canary: 1})
		if !errors.Is(err, dlq.ErrIncomplete) || outcome.Done != 1 || outcome.FailedAgain["no-country"] != 1 {
			t.Errorf("%+v, %v", outcome, err)
		}
	})
}

func TestDiscardByASearchThatFoundNothingDeletesNothing(t *testing.T) {
	withShop(t, func(t *testing.T, s shop) {
		var found []string
		request := dlq.Discard{Selection: dlq.Selection{IDs: found}, File: filepath.Join(t.TempDir(), "gone.jsonl")}
		outcome, err := s.Discard(t.Context(), request)
		if err == nil || !strings.Contains(err.Error(), "no condition") || outcome.Done != 0 {
			t.Fatalf("discarded %d, with the error %v", outcome.Done, err)
		}
		request.DryRun = true
		outcome, err = s.Discard(t.Context(), request)
		check(t, err)
		if outcome.Selected == 0 {
			t.Error("no dead letter is left")
		}
	})
}

func TestDiscardArchivesAndNamesHalfFinishedWorkflows(t *testing.T) {
	withShop(t, func(t *testing.T, s shop) {
		outcome, err := s.Discard(t.Context(), dlq.Discard{Selection: dlq.Selection{Limit: 100}, File: filepath.Join(t.TempDir(), "gone.jsonl"), Reason: "test orders"})
		check(t, err)
		archive, err := os.ReadFile(outcome.Archive)
		check(t, err)
		if outcome.Done != 3 || len(outcome.Unfinished) != 1 || outcome.HistoryID == "" || bytes.Count(archive, []byte("\n")) != 3 || s.queue.DLQ.Len() != 0 {
			t.Errorf("%+v\n%s", outcome, archive)
		}
	})
}

func TestGuardsRefuseAndChangeNothing(t *testing.T) {
	withShop(t, func(t *testing.T, s shop) {
		refused := func(r dlq.Replay, want string) {
			t.Helper()
			if outcome, err := s.Replay(t.Context(), r); err == nil || !strings.Contains(err.Error(), want) || outcome.Done > 0 {
				t.Errorf("%+v, %v; want %q", outcome, err, want)
			}
		}
		refused(dlq.Replay{Selection: dlq.Selection{IDs: []string{}}}, "empty list")
		var none []string
		refused(dlq.Replay{Selection: dlq.Selection{IDs: none, Payload: true}}, "no condition")
		all := dlq.Selection{All: true}
		refused(dlq.Replay{Selection: all, To: s.queue.DLQ.Name}, "into itself")
		refused(dlq.Replay{Selection: all, Rate: -1}, "rate must be")
		s.queue.DeadLetterN(100)
		_, err := s.env.SQS.StartMessageMoveTask(t.Context(), &sqs.StartMessageMoveTaskInput{SourceArn: &s.queue.DLQ.ARN, MaxNumberOfMessagesPerSecond: aws.Int32(1)})
		check(t, err)
		refused(dlq.Replay{Selection: all}, "redrive cancel")
	})
}

func TestEraseRemovesALetterWithItsRecordAndWorkflow(t *testing.T) {
	withShop(t, func(t *testing.T, s shop) {
		if _, err := s.Erase(t.Context(), dlq.Erase{}); err == nil {
			t.Error("an erase of nobody was accepted")
		}
		for _, dryRun := range []bool{true, false} {
			erased, err := s.Erase(t.Context(), dlq.Erase{Where: `.country == "AQ"`, DryRun: dryRun})
			check(t, err)
			progress, err := s.Workflow(t.Context(), "3", "")
			check(t, err)
			if len(erased.IDs) != 1 || erased.Records == 0 || erased.Checkpoints != 1 || (progress != nil) != dryRun || (s.queue.DLQ.Len() == 3) != dryRun {
				t.Errorf("dry run %v: %+v; workflow %+v; %d left", dryRun, erased, progress, s.queue.DLQ.Len())
			}
		}
	})
}
