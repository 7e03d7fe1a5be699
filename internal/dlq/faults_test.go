package dlq

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sqsward/sqsward/internal/emulator"
)

func TestAFIFOReplayStaysInOrderWhenAnEntryFailsOnce(t *testing.T) {
	onFIFO(t, func(t *testing.T, f *fixture) {
		f.jobs.DeadLetterN(5, "a")
		failed := false
		f.SetFaults(func(c emulator.Call) (fault emulator.Fault) {
			if c.Operation == "SendMessageBatch" && !failed {
				failed, fault.FailEntries = true, []int{0}
			}
			return fault
		})
		if result, _ := f.replay(Replay{}); result.Done != 5 || !slices.Equal(f.jobs.Bodies(), numbers(5)) {
			t.Errorf("source holds %q: %+v", f.jobs.Bodies(), result.Outcome)
		}
	})
}

func TestAFIFOEntryThatKeepsFailingIsNotOvertaken(t *testing.T) {
	onFIFO(t, func(t *testing.T, f *fixture) {
		f.jobs.DeadLetterN(5, "a")
		f.fail("SendMessageBatch", emulator.Fault{FailEntries: []int{0}})
		if result, _ := f.replay(Replay{}); result.Left() != 5 || f.jobs.Len() != 0 {
			t.Errorf("source holds %q: %+v", f.jobs.Bodies(), result.Outcome)
		}
	})
}

// throttle allows each action that many calls in any second, and counts the calls refused.
func (f *fixture) throttle(perSecond int) *int {
	allowed, refused := map[string][]time.Time{}, 0
	f.SetFaults(func(c emulator.Call) emulator.Fault {
		if times := allowed[c.Operation]; len(times) >= perSecond && time.Since(times[len(times)-perSecond]) < time.Second {
			refused++
			return emulator.Fault{Err: emulator.ErrThrottled}
		}
		allowed[c.Operation] = append(allowed[c.Operation], time.Now())
		return emulator.Fault{}
	})
	return &refused
}

func TestAScanOfManyFIFOGroupsStaysUnderTheCallLimit(t *testing.T) {
	onFIFO(t, func(t *testing.T, f *fixture) {
		f.jobs.DeadLetterN(10_000, numbers(10_000)...)
		refused := f.throttle(300)
		if letters, view := f.list(Selection{}); len(letters) != 10_000 || view.Partial || *refused > 0 {
			t.Errorf("read %d letters with %d calls throttled, view %+v", len(letters), *refused, view)
		}
	})
}

func TestThrottlingSlowsAReplayAndDoesNotEndIt(t *testing.T) {
	onStandard(t, func(t *testing.T, f *fixture) {
		f.jobs.DeadLetterN(1500)
		refused := f.throttle(10)
		result, view := f.replay(Replay{})
		if !sameSet(f.jobs.Bodies(), numbers(1500)) || result.Done != 1500 || result.MaybeDuplicated != 0 || view.Partial || *refused == 0 {
			t.Errorf("%d calls throttled: %+v, view %+v", *refused, result.Outcome, view)
		}
	})
}

func TestEndlessThrottlingEndsAScanAndIsNamed(t *testing.T) {
	onStandard(t, func(t *testing.T, f *fixture) {
		f.fail("ReceiveMessage", emulator.Fault{Err: emulator.ErrThrottled})
		if err := f.open().Select(t.Context(), Selection{}, nil); err == nil || !strings.Contains(err.Error(), "ThrottlingException") {
			t.Errorf("error = %v", err)
		}
	})
}

func TestAReplaySaysHowManyMayHaveBeenSentTwice(t *testing.T) {
	for _, c := range []struct{ queue, trace string }{{"jobs", ""}, {"jobs", "Root=1-5759e988-bd862e3fe1be46a994272793"}, {"jobs.fifo", ""}} {
		onQueue(t, c.queue, emulator.Options{}, func(t *testing.T, f *fixture) {
			for _, body := range numbers(500) {
				f.jobs.DeadLetter(emulator.Message{Body: body, GroupID: body, TraceHeader: c.trace})
			}
			// Every fifth request loses its first answer.
			requests := map[string]bool{}
			f.SetFaults(func(c emulator.Call) (fault emulator.Fault) {
				if strings.HasPrefix(c.Operation, "SendMessage") && !requests[string(c.Body)] {
					requests[string(c.Body)] = true
					fault.LoseResponse = len(requests)%5 == 0
				}
				return fault
			})
			want := map[string]int{"jobs": 100, "jobs.fifo": 0}[c.queue]
			if result, _ := f.replay(Replay{}); result.Done != 500 || result.MaybeDuplicated != want || f.jobs.Len() != 500+want {
				t.Errorf("%+v: %d arrived, result %+v", c, f.jobs.Len(), result.Outcome)
			}
		})
	}
}
