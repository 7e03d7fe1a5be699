package workflow_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/sqsward/sqsward/internal/store/checkpoint"
	"github.com/sqsward/sqsward/worker"
	"github.com/sqsward/sqsward/worker/workflow"
)

func (r *rig) flow(name string, steps ...string) worker.Handler {
	config := workflow.Config[state]{Name: name}
	for _, step := range steps {
		config.Steps = append(config.Steps, r.step(step))
	}
	handler, err := workflow.New(config)
	if err != nil {
		r.t.Fatal(err)
	}
	return handler
}

func inTurn(first, second worker.Handler) worker.Handler {
	return func(ctx context.Context, m *worker.Message) error {
		if err := first(ctx, m); err != nil {
			return err
		}
		return second(ctx, m)
	}
}

func TestSecondUnnamedWorkflowFailsAndRunsOnceNamed(t *testing.T) {
	for _, second := range []string{"x", "a"} {
		withRig(t, func(t *testing.T, r *rig) {
			r.config.Handler = inTurn(r.flow("", "a", "b"), r.flow("", second))
			r.deliver(body)
			first := r.wantCalls("a b")
			r.wantDeadLetter("", "workflow-conflict", "a Name of its own")

			r.config.Handler = inTurn(r.flow("", "a", "b"), r.flow("second", second))
			r.fail(second, errBusy)
			r.redrive()
			calls := r.wantCalls(second + " " + second)
			want(t, "the workflows share a step key", calls[0].IdempotencyKey == first[0].IdempotencyKey, false)
			want(t, "dead letters", r.DLQ.Len(), 0)
		})
	}
}

func TestFinishedWorkflowStaysDoneWhenADeploymentRenamesItsSteps(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		older, newer := r.flow("", "a"), r.flow("", "x")
		r.config.Handler = func(ctx context.Context, m *worker.Message) error {
			if m.ReceiveCount == 1 {
				return inTurn(older, func(context.Context, *worker.Message) error { return errBusy })(ctx, m)
			}
			return newer(ctx, m)
		}
		r.deliver(body)
		r.wantCalls("a")
		r.wantEnd("done: done", 0)
		want(t, "warnings", strings.Count(r.log.String(), "a workflow is skipped"), 1)
	})
}

func TestHandlerMayCallItsFinishedWorkflowAgain(t *testing.T) {
	withRig(t, func(_ *testing.T, r *rig) {
		flow := r.flow("", "a")
		r.config.Handler = inTurn(flow, flow)
		r.deliver(body)
		r.wantCalls("a")
		r.wantEnd("done: done", 0)
	})
}

func TestRetryLoopMayMakeItsWorkflowAfresh(t *testing.T) {
	withRig(t, func(_ *testing.T, r *rig) {
		r.config.Handler = func(ctx context.Context, m *worker.Message) (err error) {
			for range 3 {
				if err = r.flow("", "a", "b")(ctx, m); err == nil {
					break
				}
			}
			return err
		}
		r.fail("b", errBusy, errBusy)
		r.deliver(body)
		r.wantCalls("a b b b")
		r.wantEnd("done: done done", 0)
	})
}

func TestWorkflowIsNotSkippedForASecondBodyUnderOneKey(t *testing.T) {
	withRig(t, func(_ *testing.T, r *rig) {
		flow := r.flow("", "a")
		r.config.Handler = inTurn(flow, func(ctx context.Context, m *worker.Message) error {
			part := *m
			part.Body = []byte(`{"note":"another"}`)
			return flow(ctx, &part)
		})
		r.deliver(body)
		r.wantCalls("a")
		r.wantDeadLetter("", "workflow-conflict", "a Name of its own")
	})
}

func TestAppendedStepRunsInWorkflowsUnderWay(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		r.fail("b", errUnauthorized, errUnauthorized)
		r.deliver(body)
		before := r.wantCalls("a b")
		r.steps = append(r.steps, r.step("d"))
		r.redrive()
		r.wantCalls("b")
		r.wantEnd("running: done failed pending", 1) // which the older code can still resume

		r.redrive()
		want(t, "the key of b", r.wantCalls("b c d")[0].IdempotencyKey, before[1].IdempotencyKey)
		r.wantEnd("done: done done done done", 0)
	})
}

func TestWorkflowUnderWayIsUndoneAfterAStepIsAppended(t *testing.T) {
	withRig(t, func(_ *testing.T, r *rig) {
		r.fail("b", errUnauthorized, errDeclined)
		r.deliver(body)
		r.steps = append(r.steps, r.step("d"))
		r.redrive()
		r.wantCalls("a b b -a")
		r.wantEnd("undone: undone failed pending", 1)
	})
}

func TestOlderWorkerLeavesANewerWorkflowToTheNewerOnes(t *testing.T) {
	withRig(t, func(_ *testing.T, r *rig) {
		older, newer := r.flow("", "a", "b"), r.flow("", "a", "b", "c")
		r.config.Handler = func(ctx context.Context, m *worker.Message) error {
			if m.ReceiveCount == 2 {
				return older(ctx, m)
			}
			return newer(ctx, m)
		}
		r.fail("b", errBusy)
		r.deliver(body)
		r.wantCalls("a b b c")
		r.wantEnd("done: done done done", 0)
	})
}

func TestMarkupInTheStateTakesItsOwnSize(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		markup := strings.Repeat("<td>", 170<<10/4)
		r.fail("b", errBusy)
		r.deliver(`{"note":"` + markup + `"}`)
		want(t, "the state came back whole", r.wantCalls("a b b c")[3].state.Note == markup, true)
	})
}

func TestMessageListsItsWorkflowsBeforeTheirStepsRun(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		r.config.Handler = inTurn(r.flow("", "a"), r.flow("second", "b"))
		r.on("b", hang)
		r.Send(body)
		r.runFor(time.Second)
		index, err := checkpoint.DecodeIndex(r.item(checkpoint.IndexKey(r.wantCalls("a b")[0].ID)).Value)
		want(t, "error", err, nil)
		want(t, "checkpoints", strings.Join(index.Checkpoints, " "), checkpointKey+" "+checkpointKey+"/second")
	})
}
