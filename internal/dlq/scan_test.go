package dlq

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"github.com/sqsward/sqsward/internal/emulator"
	"github.com/sqsward/sqsward/worker"
)

func TestEachLetterIsSeenOnceThoughSQSDeliversTwice(t *testing.T) {
	onStandard(t, func(t *testing.T, f *fixture) {
		f.jobs.DeadLetterN(300)
		f.fail("ReceiveMessage", emulator.Fault{Duplicate: true})
		letters, view := f.list(Selection{})
		if !sameSet(bodiesOf(letters), numbers(300)) || view.Partial || view.Read != 300 {
			t.Errorf("saw %d letters, view %+v", len(letters), view)
		}
	})
}

func TestADeepQueueIsReadInParallel(t *testing.T) {
	onStandard(t, func(t *testing.T, f *fixture) {
		f.jobs.DeadLetterN(5000)
		start := time.Now()
		letters, _ := f.list(Selection{})
		// One call at a time would take 20 s of virtual time.
		if took := time.Since(start); len(letters) != 5000 || took > 4*time.Second {
			t.Errorf("read %d letters in %v", len(letters), took)
		}
	})
}

func TestLettersStayHiddenHoweverLongTheScanTakes(t *testing.T) {
	onStandard(t, func(t *testing.T, f *fixture) {
		f.jobs.DeadLetterN(25)
		scan := f.open()
		if err := scan.Select(t.Context(), Selection{}, func(Letter) error { return nil }); err != nil {
			t.Fatal(err)
		}
		for range 600 {
			time.Sleep(time.Second)
			if stats := f.jobs.DLQ.Stats(); stats.InFlight != 25 {
				t.Fatalf("a hold lapsed: %+v", stats)
			}
		}
		if err := scan.Close(t.Context()); err != nil {
			t.Fatal(err)
		}
		time.Sleep(time.Minute)
		f.wantNothingHidden()
	})
}

func TestLettersAreReleasedOnEveryWayOut(t *testing.T) {
	broken := errors.New("disk full")
	for name, stop := range map[string]func(*fixture, context.CancelFunc) error{
		"interrupted":  func(_ *fixture, cancel context.CancelFunc) error { cancel(); return nil },
		"visit failed": func(*fixture, context.CancelFunc) error { return broken },
		"receive failed": func(f *fixture, _ context.CancelFunc) error {
			f.fail("ReceiveMessage", emulator.Fault{Err: emulator.ErrAccessDenied})
			return nil
		},
	} {
		t.Run(name, func(t *testing.T) {
			onStandard(t, func(t *testing.T, f *fixture) {
				f.jobs.DeadLetterN(1000)
				ctx, cancel := context.WithCancel(t.Context())
				defer cancel()
				seen := 0
				_, err := Read(ctx, f.SQS, f.info(f.jobs.DLQ), Options{}, Selection{}, func(Letter) error {
					if seen++; seen == 333 {
						return stop(f, cancel)
					}
					return nil
				})
				if err == nil || seen == 1000 || f.jobs.DLQ.Len() != 1000 {
					t.Errorf("error %v after %d letters, %d left", err, seen, f.jobs.DLQ.Len())
				}
				f.wantNothingHidden()
			})
		})
	}
}

func TestAFailedReleaseIsReportedAndHealsByItself(t *testing.T) {
	onStandard(t, func(t *testing.T, f *fixture) {
		f.jobs.DeadLetterN(25)
		f.fail("ChangeMessageVisibilityBatch", emulator.Fault{FailEntries: []int{0}})
		_, err := Read(t.Context(), f.SQS, f.info(f.jobs.DLQ), Options{}, Selection{}, func(Letter) error { return nil })
		if err == nil || !strings.Contains(err.Error(), "3 dead letters could not be released") {
			t.Errorf("error = %v", err)
		}
		time.Sleep(30 * time.Second)
		f.wantNothingHidden()
	})
}

func wantPartial(t *testing.T, view View, read int, reason string) {
	t.Helper()
	if !view.Partial || view.Read != read || !strings.Contains(view.Reason, reason) {
		t.Errorf("view = %+v, want %d read and a reason with %q", view, read, reason)
	}
}

func TestViewOfALongFIFOGroupIsPartial(t *testing.T) {
	for name, lag := range map[string]time.Duration{"exact count": 0, "stale count": time.Minute} {
		t.Run(name, func(t *testing.T) {
			onQueue(t, "jobs.fifo", emulator.Options{CountLag: lag}, func(t *testing.T, f *fixture) {
				f.jobs.DeadLetterN(25, "one")
				_, view := f.list(Selection{})
				wantPartial(t, view, 10, "first 10 messages of each group")
			})
		})
	}
}

func TestViewIsPartialWhileAnotherReaderHoldsLetters(t *testing.T) {
	onStandard(t, func(t *testing.T, f *fixture) {
		f.jobs.DeadLetterN(25)
		if _, err := f.SQS.ReceiveMessage(t.Context(), &sqs.ReceiveMessageInput{QueueUrl: &f.jobs.DLQ.URL, MaxNumberOfMessages: 4}); err != nil {
			t.Fatal(err)
		}
		view, _ := Read(t.Context(), f.SQS, f.info(f.jobs.DLQ), Options{}, Selection{}, func(Letter) error { return nil })
		wantPartial(t, view, 21, "4 as delayed or hidden by another reader")
	})
}

func TestViewIsPartialAfterAnAnswerWasLost(t *testing.T) {
	onStandard(t, func(t *testing.T, f *fixture) {
		f.jobs.DeadLetterN(25)
		receives := 0
		f.SetFaults(func(c emulator.Call) emulator.Fault {
			if c.Operation == "ReceiveMessage" {
				receives++
			}
			return emulator.Fault{LoseResponse: receives == 1}
		})
		view, _ := Read(t.Context(), f.SQS, f.info(f.jobs.DLQ), Options{}, Selection{}, func(Letter) error { return nil })
		wantPartial(t, view, 15, "response from SQS was lost")
	})
}

func TestViewIsPartialAtTheInFlightLimit(t *testing.T) {
	onQueue(t, "jobs", emulator.Options{InFlightLimit: 100}, func(t *testing.T, f *fixture) {
		f.jobs.DeadLetterN(150)
		_, view := f.list(Selection{})
		wantPartial(t, view, 100, "120,000")
	})
}

func TestAScanEndsThoughLettersKeepArriving(t *testing.T) {
	for _, name := range []string{"jobs", "jobs.fifo"} {
		onQueue(t, name, emulator.Options{}, func(t *testing.T, f *fixture) {
			f.jobs.DeadLetterN(25, "first")
			stop := make(chan struct{})
			go func() {
				for {
					select {
					case now := <-time.After(300 * time.Millisecond):
						f.jobs.DeadLetterN(1, now.Format("05.000"))
					case <-stop:
						return
					}
				}
			}()
			start := time.Now()
			_, view := f.list(Selection{})
			close(stop)
			if wantPartial(t, view, view.Read, "still arriving"); time.Since(start) > 20*time.Second {
				t.Errorf("%s took %v", name, time.Since(start))
			}
		})
	}
}

func TestAStaleCountNeitherHidesLettersNorMakesAViewPartial(t *testing.T) {
	onQueue(t, "jobs", emulator.Options{CountLag: time.Minute}, func(t *testing.T, f *fixture) {
		f.jobs.DeadLetterN(500)
		if letters, view := f.list(Selection{}); len(letters) != 500 || view.Expected != 0 || view.Partial {
			t.Errorf("count too low: %+v", view)
		}
		time.Sleep(2 * time.Minute)
		f.replay(Replay{Selection: Selection{Limit: 100}})
		if letters, view := f.list(Selection{}); len(letters) != 400 || view.Partial || len(view.Warnings) != 1 {
			t.Errorf("count too high: %+v", view)
		}
	})
}

func TestOpenRefusesWhatReadingWouldDisturb(t *testing.T) {
	onStandard(t, func(t *testing.T, f *fixture) {
		if _, err := Open(t.Context(), f.SQS, f.info(f.jobs), Options{}); !errors.Is(err, ErrChained) {
			t.Errorf("a queue with a redrive policy: %v", err)
		}
		f.jobs.DeadLetterN(100)
		rate := int32(1)
		if _, err := f.SQS.StartMessageMoveTask(t.Context(), &sqs.StartMessageMoveTaskInput{SourceArn: &f.jobs.DLQ.ARN, MaxNumberOfMessagesPerSecond: &rate}); err != nil {
			t.Fatal(err)
		}
		if _, err := Open(t.Context(), f.SQS, f.info(f.jobs.DLQ), Options{}); !errors.Is(err, ErrMoveTask) {
			t.Errorf("during a move task: %v", err)
		}
	})
}

func TestEveryConditionOfASelectionHolds(t *testing.T) {
	onStandard(t, func(t *testing.T, f *fixture) {
		ids := f.jobs.DeadLetterN(6)
		f.blame("timeout", ids[0], ids[1])
		time.Sleep(time.Hour)
		f.blame("timeout", ids[2])
		f.blame("http-422", ids[3], ids[4])
		odd := func(_ context.Context, l Letter) (bool, error) {
			if l.Body == "5" {
				return true, errors.New("cannot tell")
			}
			return l.Body == "1" || l.Body == "3", nil
		}
		for want, selection := range map[string]Selection{
			"012":  {Causes: []string{"timeout"}},
			"345":  {Causes: []string{"http-422", NoRecord}},
			"2":    {Causes: []string{"timeout"}, Since: time.Now().Add(-time.Minute)},
			"4":    {IDs: []string{ids[0], ids[4]}, Causes: []string{"http-422"}},
			"13":   {Where: odd},
			"0123": {Limit: 4, Sources: []string{"jobs"}},
			"":     {Sources: []string{"mail"}},
		} {
			letters, _ := f.list(selection)
			if got := strings.Join(slices.Sorted(slices.Values(bodiesOf(letters))), ""); got != want {
				t.Errorf("%+v selects %q, want %q", selection, got, want)
			}
		}
	})
}

type brokenStore struct{ worker.Store }

func (brokenStore) Load(context.Context, ...string) (map[string]worker.Item, error) {
	return nil, errors.New("table is gone")
}

func TestARecordThatCannotBeReadIsNotTakenForNoRecord(t *testing.T) {
	onStandard(t, func(t *testing.T, f *fixture) {
		ids := f.jobs.DeadLetterN(3)
		f.blame("timeout", ids[0])
		f.putRecord(ids[1], []byte(`{"version":99}`))
		letters, view := f.list(Selection{})
		if got := []string{letters[0].Cause, letters[1].Cause, letters[2].Cause}; !sameSet(got, []string{"timeout", UnreadableRecord, NoRecord}) {
			t.Errorf("causes = %q", got)
		}
		wantPartial(t, view, 3, "upgrade")

		f.store = brokenStore{}
		letters, view = f.list(Selection{Causes: []string{NoRecord}})
		if wantPartial(t, view, 3, "table is gone"); len(letters) > 0 {
			t.Errorf("%d letters were taken to have no record", len(letters))
		}
	})
}

func TestRetentionRunsFromTheSendOrOnFIFOFromTheFailure(t *testing.T) {
	for name, age := range map[string]time.Duration{"jobs": 48 * time.Hour, "jobs.fifo": 0} {
		onQueue(t, name, emulator.Options{}, func(t *testing.T, f *fixture) {
			now := time.Now()
			f.blame("timeout", f.jobs.DeadLetter(emulator.Message{Body: "old", SentAt: now.Add(-48 * time.Hour)})...)
			letters, _ := f.list(Selection{})
			if got, want := letters[0].ExpiresAt.Sub(now), 14*24*time.Hour-age; got != want {
				t.Errorf("%s: expires in %v, want %v", name, got, want)
			}
		})
	}
}
