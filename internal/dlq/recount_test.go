package dlq

import (
	"strconv"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"github.com/sqsward/sqsward/internal/emulator"
)

func TestCommandsInARowAreCompleteHoweverStaleTheCounts(t *testing.T) {
	for _, name := range []string{"jobs", "jobs.fifo"} {
		for _, lag := range []time.Duration{500 * time.Millisecond, time.Second, 2 * time.Second, 3 * time.Second, 5 * time.Second, 9 * time.Second, time.Minute} {
			onQueue(t, name, emulator.Options{CountLag: lag}, func(t *testing.T, f *fixture) {
				f.awaitCounts = true
				for cause := range 4 {
					f.blame(strconv.Itoa(cause), f.jobs.DeadLetterN(10, strconv.Itoa(cause))...)
				}
				time.Sleep(lag)
				for cause := range 3 {
					result, view := f.replay(Replay{Selection: Selection{Causes: []string{strconv.Itoa(cause)}}})
					if result.Done != 10 || view.Partial {
						t.Errorf("%s, lag %v: replay %d moved %d, view %+v", name, lag, cause, result.Done, view)
					}
				}
				if letters, view := f.list(Selection{}); len(letters) != 10 || view.Partial {
					t.Errorf("%s, lag %v: %d are left, view %+v", name, lag, len(letters), view)
				}
			})
		}
	}
}

func (f *fixture) hide(n int32, period time.Duration) {
	f.t.Helper()
	in := &sqs.ReceiveMessageInput{QueueUrl: &f.jobs.DLQ.URL, MaxNumberOfMessages: n, VisibilityTimeout: int32(period.Seconds())}
	if _, err := f.SQS.ReceiveMessage(f.t.Context(), in); err != nil {
		f.t.Fatal(err)
	}
}

func TestAwaitingCountsStillReportsAnotherReader(t *testing.T) {
	const longest = 80 * time.Second
	for _, lag := range []time.Duration{0, time.Minute} {
		onQueue(t, "jobs", emulator.Options{CountLag: lag}, func(t *testing.T, f *fixture) {
			f.jobs.DeadLetterN(25)
			f.hide(4, time.Hour)
			time.Sleep(lag)
			start := time.Now()
			view, _ := Read(t.Context(), f.SQS, f.info(f.jobs.DLQ), Options{AwaitCounts: true}, Selection{}, func(Letter) error { return nil })
			if wantPartial(t, view, 21, "hidden by another reader"); time.Since(start) > longest {
				t.Errorf("lag %v: took %v", lag, time.Since(start))
			}
		})
	}
}

func TestAwaitingCountsFindsWhatAKilledCommandHid(t *testing.T) {
	for _, total := range []int{10, 25} {
		onStandard(t, func(t *testing.T, f *fixture) {
			f.awaitCounts = true
			f.jobs.DeadLetterN(total)
			f.hide(10, 30*time.Second)
			if result, view := f.replay(Replay{}); result.Done != total || view.Partial {
				t.Errorf("moved %d of %d, view %+v", result.Done, total, view)
			}
		})
	}
}

// AWS may hand out three of a group of seven; here the other four come late.
func TestAFIFOGroupIsEmptiedThoughReceivesAreThinAndTheCountIsLow(t *testing.T) {
	onQueue(t, "jobs.fifo", emulator.Options{CountLag: time.Hour}, func(t *testing.T, f *fixture) {
		f.jobs.DeadLetterN(3, "one")
		result, err := f.open().Replay(t.Context(), Replay{Review: func(plan Plan) error {
			if f.jobs.DeadLetterN(4, "one"); plan.Count != 3 || !plan.More {
				t.Errorf("the plan has %d letters, and more: %v", plan.Count, plan.More)
			}
			return nil
		}})
		if err != nil || result.Done != 7 {
			t.Errorf("moved %d of 7: %v", result.Done, err)
		}
	})
}

func TestOneEmptyPollDoesNotEndAScanWhoseCountIsTooLow(t *testing.T) {
	onQueue(t, "jobs", emulator.Options{CountLag: time.Hour}, func(t *testing.T, f *fixture) {
		f.jobs.DeadLetterN(25)
		f.hide(10, 2*time.Second) // missing from the first empty poll
		if letters, _ := f.list(Selection{}); len(letters) != 25 {
			t.Errorf("read %d of 25", len(letters))
		}
	})
}
