package workertest_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sqsward/sqsward/worker"
	"github.com/sqsward/sqsward/worker/store/memory"
	"github.com/sqsward/sqsward/worker/workertest"
)

func handle(_ context.Context, m *worker.Message) error {
	switch body := string(m.Body); {
	case body == "malformed":
		return worker.Permanent(errors.New("no address"))
	case body == "flaky" && m.ReceiveCount < 3, body == "broken":
		return errors.New("carrier is busy")
	}
	return nil
}

func ExampleRun() {
	outcomes, err := workertest.Run(context.Background(), worker.Config{Handler: handle},
		workertest.Queue{Messages: workertest.Bodies("fine", "flaky", "malformed", "broken")})
	if err != nil {
		fmt.Println(err)
	}
	for _, outcome := range outcomes {
		fmt.Println(len(outcome.Failures), "failures; dead-lettered:", outcome.DeadLettered)
	}
	// Output:
	// 0 failures; dead-lettered: false
	// 2 failures; dead-lettered: false
	// 1 failures; dead-lettered: true
	// 5 failures; dead-lettered: true
}

func TestDelaysAreSkippedUnlessKept(t *testing.T) {
	for _, keep := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			config := worker.Config{Handler: handle, Retry: worker.Backoff{Strategy: worker.StrategyFixed, Base: 10 * time.Second}}
			outcomes, err := workertest.Run(t.Context(), config, workertest.Queue{Messages: workertest.Bodies("flaky"), KeepDelays: keep})
			if err != nil {
				t.Fatal(err)
			}
			failures := outcomes[0].Failures
			if gap := failures[1].Time.Sub(failures[0].Time); (gap >= 10*time.Second) != keep {
				t.Errorf("KeepDelays %v: the retry came after %v", keep, gap)
			}
		})
	}
}

func TestFIFOMessagesArriveInOrderWithTheirAttributes(t *testing.T) {
	messages := workertest.Bodies("a", "b", "c")
	messages[1].Attributes = map[string]worker.Attribute{"n": {Type: "Number", Value: "7"}}
	var seen string
	_, err := workertest.Run(t.Context(), worker.Config{Handler: func(_ context.Context, m *worker.Message) error {
		seen += string(m.Body) + m.Attributes["n"].Value
		return nil
	}}, workertest.Queue{Messages: messages, FIFO: true})
	if err != nil || seen != "ab7c" {
		t.Errorf("saw %q, %v", seen, err)
	}
}

func TestMessageThatSQSWouldRefuseIsAnError(t *testing.T) {
	_, err := workertest.Run(t.Context(), worker.Config{Handler: handle}, workertest.Queue{Messages: workertest.Bodies("\x00")})
	if err == nil || !strings.Contains(err.Error(), "refuse") {
		t.Errorf("error = %v", err)
	}
}

func TestOutcomesTellSuccessDropAndDuplicateApart(t *testing.T) {
	outcomes, err := workertest.Run(t.Context(), worker.Config{
		Concurrency: 1, Store: memory.New(),
		Idempotency: worker.Idempotency{Key: func(m *worker.Message) (string, error) { return string(m.Body), nil }},
		Handler: func(_ context.Context, m *worker.Message) error {
			switch body := string(m.Body); {
			case body == "stale":
				return worker.Drop(errors.New("too old"))
			case body == "bad", body == "late" && m.ReceiveCount == 1:
				return errors.New("busy")
			}
			return nil
		},
	}, workertest.Queue{FIFO: true, Messages: workertest.Bodies("good", "good", "stale", "late", "bad")})
	if err != nil {
		t.Fatal(err)
	}
	for i, want := range []string{"succeeded/", "duplicate/", "dropped/too old", "succeeded/", "failed/busy"} {
		if got := string(outcomes[i].End) + "/" + outcomes[i].Cause; got != want {
			t.Errorf("message %d: %s, want %s", i, got, want)
		}
	}
}

func TestMessageThatIsAlwaysRefusedEndsPromptly(t *testing.T) {
	for keep, longest := range map[bool]time.Duration{false: 2 * time.Second, true: 80 * time.Minute} {
		synctest.Test(t, func(t *testing.T) {
			began := time.Now()
			config := worker.Config{Handler: func(context.Context, *worker.Message) error { return worker.Throttled(errors.New("429"), time.Minute) }}
			outcomes, err := workertest.Run(t.Context(), config, workertest.Queue{Messages: workertest.Bodies("m"), KeepDelays: keep})
			if err != nil || !outcomes[0].DeadLettered || time.Since(began) > longest {
				t.Errorf("with KeepDelays %v: %v after %v", keep, err, time.Since(began))
			}
		})
	}
}
