package workflow_test

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/sqsward/sqsward/internal/store/checkpoint"
	"github.com/sqsward/sqsward/worker"
	"github.com/sqsward/sqsward/worker/workflow"
)

func TestStepsRunInOrderAndPassTheirStateOn(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		r.deliver(body)
		calls := r.wantCalls("a b c")
		want(t, "state given to c", calls[2].state, state{Note: "for Ada Lovelace", Trail: "ab"})
		r.wantEnd("done: done done done", 0)
		want(t, "state kept once done", string(r.checkpoint().State), "")
	})
}

func TestRetryResumesAtTheFailedStepWithItsKeyAndTheLastGoodState(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		r.fail("b", errBusy)
		r.on("b", func(context.Context) error { panic("oops") })
		r.deliver(body)
		calls := r.wantCalls("a b b b c")
		want(t, "receive of the third try", calls[3].ReceiveCount, 3)
		want(t, "trail at the third try", calls[3].state.Trail, "a")
		want(t, "key of the third try", calls[3].IdempotencyKey, calls[1].IdempotencyKey)
		if calls[0].IdempotencyKey == calls[1].IdempotencyKey {
			t.Error("two steps share a key")
		}
		log := r.checkpoint().Errors
		if len(log) != 2 || log[0].Step != "b" || log[0].Error != "busy" || log[1].Cause != "panic" || !log[1].Time.After(log[0].Time) {
			t.Errorf("error log: %+v", log)
		}
	})
}

func TestRedriveResumesAWorkflowThatRanOutOfReceives(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		r.fail("b", errBusy, errBusy, errBusy, errBusy)
		r.deliver(body)
		before := r.wantCalls("a b b b b")
		r.wantEnd("running: done failed pending", 1)
		r.wantDeadLetter("b", "busy", "busy")
		want(t, "the record's checkpoint", r.deadLetter().Checkpoint, checkpointKey)

		r.redrive()
		after := r.wantCalls("b c")
		want(t, "key after the redrive", after[0].IdempotencyKey, before[1].IdempotencyKey)
		want(t, "same message id", after[0].ID == before[1].ID, false)
		r.wantEnd("done: done done done", 0)
	})
}

func TestResumingWithAnotherBodyKeepsTheStateAndSaysSo(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		r.fail("b", errUnauthorized)
		r.deliver(body)
		r.deliver(`{"note":"edited"}`)
		want(t, "note", r.wantCalls("a b b c")[3].state.Note, "for Ada Lovelace")
		want(t, "warnings", strings.Count(r.log.String(), "a different message body"), 1)
	})
}

func TestOptionalStepsFailureIsRecordedAndNotRetried(t *testing.T) {
	for _, err := range []error{errBusy, errDeclined, errUnauthorized, worker.Drop(errBusy)} {
		withRig(t, func(t *testing.T, r *rig) {
			r.steps[1].Optional = true
			r.fail("b", err)
			r.fail("c", errBusy)
			r.deliver(body)
			want(t, "trail", r.wantCalls("a b c c")[3].state.Trail, "a")
			r.wantEnd("done: done failed done", 0)
			want(t, "logged error", r.checkpoint().Errors[0].Error, err.Error())
			want(t, "warnings", strings.Count(r.log.String(), "an optional step failed"), 1)
		})
	}
}

func TestStepTimeoutIsRetriedWhateverTheDefaultClass(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		r.config.DefaultClass = worker.ClassPermanent
		r.steps[1].Timeout = 2 * time.Second
		r.on("b", func(ctx context.Context) error {
			<-ctx.Done()
			return errors.New("signal: killed")
		})
		r.Send(body)
		r.runFor(6 * time.Second)
		r.wantCalls("a b b c")
		want(t, "cause", r.checkpoint().Errors[0].Cause, "timeout")
	})
}

func TestEndedContextNeitherUndoesNorSkips(t *testing.T) {
	for name, optional := range map[string]bool{"required": false, "optional": true} {
		t.Run(name, func(t *testing.T) {
			withRig(t, func(_ *testing.T, r *rig) {
				r.steps[1].Optional = optional
				refuseWhenCut := func(ctx context.Context) error { return worker.Permanent(hang(ctx)) }
				r.on("b", refuseWhenCut)
				r.on("b", refuseWhenCut)
				r.Send(body)
				r.runFor(time.Second) // the grace runs out
				r.wantEnd("running: done started pending", 0)

				r.config.Timeout = 10 * time.Second
				r.settle()
				r.wantCalls("a b b b c")
			})
		})
	}
}

func TestStepThatSucceedsAsItsContextEndsIsCheckpointed(t *testing.T) {
	withRig(t, func(_ *testing.T, r *rig) {
		r.on("a", func(ctx context.Context) error {
			<-ctx.Done()
			return nil
		})
		r.Send(body)
		r.runFor(time.Second)
		r.wantEnd("running: done pending pending", 0)
		r.settle()
		r.wantCalls("a b c")
	})
}

func TestFailingStoreStopsTheWorkflowAndSpendsNoReceives(t *testing.T) {
	for answerLost, calls := range map[bool]string{false: "a a b c", true: "a b c"} {
		withRig(t, func(t *testing.T, r *rig) {
			var back time.Time
			r.on("a", func(context.Context) error {
				back = time.Now().Add(time.Minute)
				return nil
			})
			r.store.fault = func(checkpoint.Checkpoint) (bool, error) {
				if time.Now().Before(back) {
					return answerLost, errors.New("disk full")
				}
				return false, nil
			}
			r.deliver(body)
			want(t, "receives", r.wantCalls(calls)[2].ReceiveCount, 1)
			r.wantEnd("done: done done done", 0)
		})
	}
}

func TestWorkerThatWasOvertakenStops(t *testing.T) {
	for _, outcome := range []error{nil, errDeclined} {
		withRig(t, func(_ *testing.T, r *rig) {
			r.on("b", func(ctx context.Context) error {
				ours := r.item(checkpointKey)
				finished, _ := checkpoint.Checkpoint{Status: checkpoint.Done}.Encode()
				_, err := r.store.Swap(ctx, checkpointKey, ours.Revision, worker.Item{Value: finished, Revision: "theirs", Expires: ours.Expires})
				return errors.Join(err, outcome)
			})
			r.deliver(body)
			r.wantCalls("a b")
			r.wantEnd("done:", 0)
		})
	}
}

func TestCheckpointThatNoLongerFitsTheCodeFailsAndIsKept(t *testing.T) {
	type renamed struct{ Note, Path string }
	nothing := func(context.Context, *workflow.Call, *renamed) error { return nil }
	for text, change := range map[string]func(*rig){
		"now has [a c]":   func(r *rig) { r.steps = []workflow.Step[state]{r.step("a"), r.step("c")} },
		"now has [b a c]": func(r *rig) { r.steps = []workflow.Step[state]{r.step("b"), r.step("a"), r.step("c")} },
		"now has [a b]":   func(r *rig) { r.steps = r.steps[:2] },
		`unknown field "trail"`: func(r *rig) {
			r.config.Handler, _ = workflow.New(workflow.Config[renamed]{Steps: []workflow.Step[renamed]{
				{Name: "a", Do: nothing}, {Name: "b", Do: nothing}, {Name: "c", Do: nothing},
			}})
		},
	} {
		withRig(t, func(_ *testing.T, r *rig) {
			r.fail("b", errUnauthorized)
			r.deliver(body)
			original := r.steps
			change(r)
			r.redrive()
			r.wantCalls("a b")
			r.wantDeadLetter("", "checkpoint-mismatch", text)

			r.steps, r.config.Handler = original, nil
			r.redrive()
			r.wantCalls("b c")
		})
	}
}

func TestUnreadableCheckpointIsNeverOverwritten(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		newer := worker.Item{Value: []byte(`{"version":2}`), Revision: "newer", Expires: time.Now().Add(time.Hour)}
		if _, err := r.store.Swap(t.Context(), checkpointKey, "", newer); err != nil {
			t.Fatal(err)
		}
		r.deliver(body)
		r.wantCalls("")
		r.wantDeadLetter("", "checkpoint-unreadable", "upgrade")
		want(t, "revision", r.item(checkpointKey).Revision, "newer")
	})
}

func TestStateTooLargeUndoesTheStepThatMadeIt(t *testing.T) {
	withRig(t, func(_ *testing.T, r *rig) {
		r.steps[1].Do = func(_ context.Context, _ *workflow.Call, s *state) error {
			s.Note = strings.Repeat("x", checkpoint.MaxState)
			return nil
		}
		r.deliver(body)
		r.wantCalls("a -b -a")
		r.wantDeadLetter("b", "state-too-large", "keep large data elsewhere")
	})
}

func TestBodyThatMakesNoStateRunsNoStep(t *testing.T) {
	for cause, body := range map[string]string{
		"invalid-json":    "{",
		"state-too-large": fmt.Sprintf(`{"note":%q}`, strings.Repeat("x", checkpoint.MaxState)),
	} {
		withRig(t, func(t *testing.T, r *rig) {
			r.deliver(body)
			r.wantCalls("")
			r.wantDeadLetter("", cause, "")
			want(t, "the record's checkpoint", r.deadLetter().Checkpoint, "")
		})
	}
}

func TestErrorLogIsRedactedAndCapped(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		r.config.Redact = []*regexp.Regexp{regexp.MustCompile(`card-\d+`)}
		leak := worker.Permanent(fmt.Errorf("card-4242 password=hunter22 in %s %s", body, strings.Repeat("x", 5000)))
		r.fail("b", leak)
		r.fail("-a", leak)
		r.deliver(body)
		c := r.checkpoint()
		for _, entry := range append(c.Errors, c.Abort.Entry) {
			if !strings.HasPrefix(entry.Error, "[redacted] password=[redacted] in [body] x") || len(entry.Error) > 1024 || strings.Contains(entry.Cause, "Ada") {
				t.Errorf("entry: %+v", entry)
			}
		}
	})
}

func TestFinishedWorkflowIsForgottenWithItsKey(t *testing.T) {
	withRig(t, func(_ *testing.T, r *rig) {
		r.config.Idempotency.Retention = time.Hour
		r.deliver(body)
		r.deliver(body)
		r.wantCalls("a b c")
		time.Sleep(time.Hour)
		r.deliver(body)
		r.wantCalls("a b c")
	})
}

func TestWorkflowWithoutIdempotencyRefusesToRun(t *testing.T) {
	withRig(t, func(_ *testing.T, r *rig) {
		r.config.Idempotency.Key = nil
		r.deliver(body)
		r.wantCalls("")
		r.wantDeadLetter("", "no-idempotency-key", "Idempotency.Key")
	})
}

func TestNewRefusesFaultySteps(t *testing.T) {
	do := func(context.Context, *workflow.Call, *state) error { return nil }
	for text, steps := range map[string][]workflow.Step[state]{
		"there are 0 steps":       nil,
		"step 1 of 1 has no name": {{Do: do}},
		"cannot name a step":      {{Name: "a:undo", Do: do}},
		`two steps are named "a"`: {{Name: "a", Do: do}, {Name: "a", Do: do}},
		"has no Do":               {{Name: "a"}},
		"negative Timeout":        {{Name: "a", Do: do, Timeout: -1}},
	} {
		if _, err := workflow.New(workflow.Config[state]{Steps: steps}); err == nil || !strings.Contains(err.Error(), text) {
			t.Errorf("error = %v, want %q", err, text)
		}
	}
}
