package workflow_test

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/sqsward/sqsward/worker"
	"github.com/sqsward/sqsward/worker/workflow"
)

func TestEachStepRaisesAnEventAndASpan(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		r.steps[1].Optional = true
		r.fail("b", errBusy)
		r.fail("c", errDeclined)
		flow, err := workflow.New(workflow.Config[state]{Steps: r.steps})
		want(t, "error", err, nil)
		recorder := tracetest.NewSpanRecorder()
		tracer := sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(recorder)).Tracer("test")
		r.config.Handler = func(ctx context.Context, m *worker.Message) error {
			ctx, _ = tracer.Start(ctx, "message")
			return flow(ctx, m)
		}
		r.deliver(body)

		var events, spans []string
		for _, e := range r.events {
			if e.Step != "" {
				events = append(events, strings.TrimSpace(string(e.Kind)+" "+e.Step+" "+e.Cause))
			}
		}
		for _, span := range recorder.Ended() {
			want(t, "the span has a parent", span.Parent().IsValid(), true)
			spans = append(spans, strings.TrimSpace(span.Name()+" "+span.Status().Description))
		}
		want(t, "events", strings.Join(events, ", "), "step_done a, step_skipped b busy, step_failed c declined, step_undone b, step_undone a, failed c declined")
		want(t, "spans", strings.Join(spans, ", "), "step a, step b unknown, step c declined, undo b, undo a")
	})
}

func TestThrottledStepOrUndoSpendsNoAttempt(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		refusals := slices.Repeat([]error{worker.Throttled(errBusy, time.Second)}, 2*maxReceives)
		r.fail("a", errBusy, errBusy, errBusy) // so that all the rest happens on the last receive
		r.fail("b", append(refusals, errDeclined)...)
		r.fail("-a", refusals...)
		r.Send(body)
		r.runFor(10 * time.Minute)
		r.wantCalls("a a a a" + strings.Repeat(" b", len(refusals)+1) + " -b" + strings.Repeat(" -a", len(refusals)+1))
		r.wantEnd("undone: undone undone pending", 1)
		r.wantDeadLetter("b", "declined", "")
		want(t, "logged errors", len(r.checkpoint().Errors), 6)
	})
}

func TestUndoThatIsAlwaysRefusedStillReachesAPerson(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		r.fail("b", errDeclined)
		r.fail("-a", slices.Repeat([]error{worker.Throttled(errBusy, time.Second)}, 10_000)...)
		r.Send(body)
		r.runFor(3 * time.Hour)
		r.wantEnd("stuck: stuck failed pending", 1)
		want(t, "alerts", r.alerts(), "a: busy")
	})
}

func TestStuckStepIsReportedOnceWhileAnotherUndoIsRefusedOnTheLastReceive(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		r.fail("a", slices.Repeat([]error{errBusy}, maxReceives-1)...)
		r.fail("c", errDeclined)
		r.fail("-b", worker.Permanent(errBusy))
		r.fail("-a", slices.Repeat([]error{worker.Throttled(errBusy, time.Second)}, 5)...)
		r.deliver(body)
		r.wantEnd("stuck: undone stuck failed", 1)
		want(t, "alerts", r.alerts(), "b: busy")
	})
}

func TestThrottledOptionalStepIsCalledAgain(t *testing.T) {
	withRig(t, func(_ *testing.T, r *rig) {
		r.steps[1].Optional = true
		r.fail("b", slices.Repeat([]error{worker.Throttled(errBusy, time.Second)}, 2)...)
		r.deliver(body)
		r.wantCalls("a b b b c")
		r.wantEnd("done: done done done", 0)
	})
}

func TestOptionalStepIsNotWaitedForTooLongOrOnTheLastReceive(t *testing.T) {
	for wait, failures := range map[time.Duration]int{time.Hour: 0, time.Second: maxReceives - 1} {
		withRig(t, func(_ *testing.T, r *rig) {
			r.steps[1].Optional = true
			r.fail("a", slices.Repeat([]error{errBusy}, failures)...)
			r.fail("b", worker.Throttled(errBusy, wait))
			r.deliver(body)
			r.wantCalls(strings.Repeat("a ", failures) + "a b c")
			r.wantEnd("done: done failed done", 0)
		})
	}
}

func TestOptionalStepThatRefusesEverythingDelaysAQueueOnlyOnce(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		r.steps[1].Optional = true
		r.config.Idempotency.Key = func(m *worker.Message) (string, error) { return m.ID, nil }
		r.fail("b", slices.Repeat([]error{worker.Throttled(errBusy, 0)}, 100_000)...)
		r.Send(slices.Repeat([]string{body}, 500)...)
		r.settle()
		want(t, "dead letters", r.DLQ.Len(), 0)
	})
}

func TestOptionalStepIsWaitedForAgainAfterAQuietSpell(t *testing.T) {
	withRig(t, func(_ *testing.T, r *rig) {
		r.steps[1].Optional = true
		r.config.Idempotency.Key = func(m *worker.Message) (string, error) { return m.ID, nil }
		r.fail("b", worker.Throttled(errBusy, time.Hour), worker.Throttled(errBusy, time.Second))
		r.Send(body)
		time.AfterFunc(2*time.Minute, func() { r.Send(body) })
		r.settle()
		r.wantCalls("a b c a b b c")
	})
}
