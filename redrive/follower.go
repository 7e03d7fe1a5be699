package redrive

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	smithytime "github.com/aws/smithy-go/time"

	"github.com/sqsward/sqsward/internal/aws/queueinfo"
	"github.com/sqsward/sqsward/internal/dlq"
	"github.com/sqsward/sqsward/internal/problem"
	"github.com/sqsward/sqsward/internal/store/evidence"
	"github.com/sqsward/sqsward/redrive/internal/guard"
)

// cancelTimeout bounds the wait for a task's final status once Run's context has ended.
const cancelTimeout = 2 * time.Minute

// follower does the I/O for one guard.
type follower struct {
	*Redrive
	route   route
	tasks   *tracker
	guard   *guard.Machine
	began   time.Time
	observe bool

	claim       *claim
	watch       *evidence.Watch   // nil if no worker reports
	firstCauses map[string]string // of the watched dead letters, by id

	canary     []dlq.Copy
	sample     guard.Sample // the last that was complete
	cancelling bool         // the guard wants the latest task to end
}

var errCancelledElsewhere = errors.New("it was cancelled by another command or user")

func (f *follower) follow(ctx context.Context) (Result, error) {
	var calls outage
	for {
		outcome, err := f.step(ctx, &calls)
		if outcome != 0 {
			result := judge(outcome, f.guard.Status(), f.progress(), f.route)
			result.Causes = commonestFirst(f.reportedCauses())
			if result.Trouble {
				result.Causes = f.causes(ctx, result.CameBack)
			}
			if err := f.watch.Err(); err != nil {
				f.warn("the workers' reports could not all be read: %v", err)
			}
			return result, nil
		}
		if err == nil {
			err = smithytime.SleepWithContext(ctx, pollInterval)
		}
		if err != nil {
			return f.abandon(ctx, err)
		}
	}
}

// step takes a sample and does what the guard says.
func (f *follower) step(ctx context.Context, calls *outage) (guard.Outcome, error) {
	if err := f.takeSample(ctx); err != nil {
		if calls.tooLong(err) {
			return 0, err
		}
		return 0, nil
	}
	step, task := f.guard.Next(f.sample), f.tasks.latest
	if step.Action == guard.Start {
		f.claim.write(ctx) // to hear of a cancel that has only just come
	}
	switch ending := f.noteProgress(); {
	case ending != nil:
		return 0, ending
	case f.tasks.overtaken && !f.observe:
		return 0, claimedError{"someone else started a move task while this redrive was paused, so this redrive has stopped"}
	case task.Advice != "":
		return 0, &problem.Error{Hint: task.hint, Err: fmt.Errorf("the move task failed (%s): %s", cmp.Or(task.FailureReason, task.Status), task.Advice)}
	case f.cancelling:
	// A cancel is slow. Waiting for it to end, the guard might take it for its own, and restart.
	case task.Status == statusCancelled, task.Status == statusCancelling && !f.observe:
		return 0, errCancelledElsewhere
	}

	switch step.Action {
	case guard.Finish:
		return step.Outcome, nil
	case guard.Start:
		if err := f.tasks.start(ctx, f.guard.Status().Rate); err != nil {
			return 0, err
		}
		f.cancelling = false
		f.emit(EventStarted)
	case guard.Cancel:
		f.cancelling = true
		f.emit(EventCancelling)
	case guard.Wait:
		f.emit(EventProgress)
	}
	var err error
	if f.cancelling {
		err = f.tasks.cancel(ctx) // again at each step, until it shows
	}
	if calls.tooLong(err) {
		return 0, err
	}
	return 0, nil
}

// takeSample reads the task first. A message that moves between the two reads
// is then missing from the estimate, and not counted as having come back.
func (f *follower) takeSample(ctx context.Context) error {
	if err := f.tasks.poll(ctx); err != nil {
		return err
	}
	depth, source, err := f.readDepths(ctx)
	if err != nil {
		return err
	}
	f.sample = guard.Sample{At: time.Since(f.began), Moved: f.moved(), DLQ: depth.Total(), Source: source, Outcomes: f.watch.Tally()}
	if len(f.canary) == 0 {
		f.sample.ToMove = f.tasks.toMove
	}
	if f.tasks.latest.Active() {
		f.sample.Task = guard.TaskActive
	} else if f.tasks.latest.Status == statusCompleted {
		f.sample.Task = guard.TaskCompleted
	}
	return nil
}

func (f *follower) readDepths(ctx context.Context) (dead, destination queueinfo.Depth, err error) {
	urls := []string{f.route.dlq.URL}
	for _, queue := range f.route.destinations {
		urls = append(urls, queue.URL)
	}
	queues, err := f.readAll(ctx, urls)
	return queues[0].Depth, sumDepths(queues[1:]), err
}

// abandon ends a redrive that has no verdict. A task is never left running unguarded.
func (f *follower) abandon(ctx context.Context, cause error) (Result, error) {
	if ctx.Err() != nil && !errors.Is(cause, errStartInDoubt) {
		cause = ctx.Err()
	}
	result := Result{Verdict: Inconclusive, Trouble: true, Reason: "it ended before SQS's counts had caught up"}
	if f.tasks.latest.Active() && !f.observe && !errors.Is(cause, errTakenOver) {
		f.cfg.OnEvent(Event{Kind: EventCancelling, Hold: HoldInterrupted, Progress: f.progress()})
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cancelTimeout)
		defer cancel()
		result.Reason = "the task was cancelled before SQS's counts had caught up"
		if err := f.tasks.cancelAndWait(ctx); err != nil {
			result.Reason, cause = "the task could not be cancelled", err
		} else {
			_ = f.takeSample(ctx) // failing that, the last sample will do
		}
	}
	result.Progress, result.Causes = f.progress(), commonestFirst(f.reportedCauses())
	if errors.Is(cause, errCancelledElsewhere) || errors.Is(cause, errTakenOver) {
		result.Reason, cause = cause.Error(), nil
	}
	return result, cause
}

// end gives up the watch and the claim, and leaves the result where others can see it.
func (f *follower) end(ctx context.Context, result *Result, err error) {
	result.Messages = f.messages(result.Moved > 0 && result.Moved >= result.ToMove)
	f.watch.Close(ctx)
	if result.Verdict != "" {
		_ = f.claim.note(result.Progress, "", len(f.canary), f.tasks) // it is ending anyway
	}
	reason := result.Reason
	if reason == "" && err != nil {
		reason = "it could not start"
	}
	f.claim.end(ctx, cmp.Or(result.Verdict, Inconclusive), reason)
}

func (f *follower) noteProgress() error {
	return f.claim.note(f.progress(), Hold(f.guard.Status().Pause), len(f.canary), f.tasks)
}

func (f *follower) moved() int { return len(f.canary) + f.tasks.totalMoved() }

func (f *follower) progress() Progress {
	status := f.guard.Status()
	moved := f.moved()
	if status.Vanished == 0 { // then the depth is a fresher witness than the task's count
		moved = max(moved, status.Moved)
	}
	basis, t := BasisCounts, f.sample.Outcomes
	if status.ByOutcomes {
		basis, moved = BasisOutcomes, max(status.Moved, min(moved, status.Total))
	}
	return Progress{
		Basis: basis, Succeeded: t.Succeeded, Dropped: t.Dropped, Retrying: t.Retrying, Pending: t.Seen - t.Succeeded - t.Dropped - t.Failing(),
		ToMove: status.Total, Moved: moved, CameBack: max(status.CameBack, t.Failed), Rate: status.Rate,
		Depth: f.sample.DLQ, Backlog: f.sample.Source.Visible, InFlight: f.sample.Source.InFlight,
		TimeLeft: timeToMove(status.Total-status.Vanished-max(moved, status.Moved), status.Rate),
	}
}

func (f *follower) emit(kind EventKind) {
	f.cfg.OnEvent(Event{Kind: kind, Hold: Hold(f.guard.Status().Pause), Progress: f.progress()})
}
