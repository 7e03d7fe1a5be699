package redrive

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	smithytime "github.com/aws/smithy-go/time"

	"github.com/sqsward/sqsward/internal/dlq"
	"github.com/sqsward/sqsward/internal/guard"
)

var errCancelledElsewhere = errors.New("it was cancelled by another command or user")

// follower moves the letters of one redrive as its guard allows.
type follower struct {
	*Redrive
	route route
	tasks *tracker
	guard *guard.Guard
	claim *claim
	calls outage

	attached, observe bool // the task was running already, and is not to be changed
	taskState

	copies, canary int // sent by a replay, and by the one before a task
	looked         bool
	leftOut        string // why a replay could not send or see some letters
	hold           Hold
	emittedAt      time.Time
}

// moveAll uses a task for as long as every letter may go, and a replay otherwise.
func (f *follower) moveAll(ctx context.Context) error {
	if err := f.noteProgress(); err != nil {
		return err
	}
	if f.route.whyReplay() != "" {
		return f.replay(ctx, false)
	}
	if _, err := f.guard.Add(ctx, f.route.letters); err != nil {
		return err
	}
	if f.cfg.Canary > 0 { // a task cannot be stopped at a count
		if err := f.replay(ctx, true); !errors.Is(err, dlq.ErrCanaryPassed) {
			return err
		}
	}
	if !f.route.whole {
		f.guard.AddUnread(f.route.unread, f.route.destinations, false)
	}
	for i, l := range f.route.letters {
		f.guard.Offer(l.ID, f.route.marks[i])
	}
	if err := f.awaitDeduplication(ctx, f.route, f.claim); err != nil {
		return err
	}
	if rest, err := f.runTasks(ctx); err != nil || !rest {
		return err
	}
	f.guard.Probe()
	f.emit(EventReplaying, "")
	return f.replay(ctx, false)
}

// replay sends the letters that are still to move, or with untilCanary only their canary if that passes.
func (f *follower) replay(ctx context.Context, untilCanary bool) error {
	queue, err := f.read(ctx, f.route.dlq.URL)
	if err != nil {
		return err
	}
	scan, err := dlq.Open(ctx, f.client, queue, dlq.Options{Store: f.cfg.Store, AwaitCounts: !f.route.whole})
	if err != nil {
		return err
	}
	replay := dlq.Replay{Selection: dlq.Selection{Where: f.stillToMove()}, Rate: float64(f.guard.Rate())}
	replay.Guard = &dlq.Guard{Of: f.guard, UntilCanary: untilCanary, OnStep: f.afterReplayStep}
	if f.cfg.DestinationURL != "" {
		replay.To = dlq.QueueOf(f.route.destinations[0])
	}
	replayed, err := scan.Replay(ctx, replay)
	f.copies += len(replayed.Copies)
	if view := scan.View(); len(replayed.Problems) > 0 {
		f.leftOut = fmt.Sprintf("message %s was not moved: %s", replayed.Problems[0].ID, replayed.Problems[0].Reason)
	} else if !f.route.whole && view.Partial && view.Read < view.Expected {
		f.leftOut = "not every dead letter could be read: " + view.Reason
	} else if f.route.whyReplay() != "" && replayed.Selected < len(f.route.letters) {
		f.leftOut = fmt.Sprintf("%d of the dead letters had gone, or another reader had them in flight", len(f.route.letters)-replayed.Selected)
	}
	return cmp.Or(scan.Close(ctx), err)
}

// stillToMove picks the letters of the plan, and those like them that it could not read.
func (f *follower) stillToMove() func(context.Context, dlq.Letter) (bool, error) {
	moves := f.chooser(f.route)
	return func(_ context.Context, l dlq.Letter) (bool, error) {
		planned, read := f.route.ids[l.ID]
		if !read && (f.route.whole || (!f.tasks.first.IsZero() && !l.SentAt.Before(f.tasks.first))) {
			l.Returned(f.guard)
			return false, nil
		}
		return moves(l) && (planned || !read), nil
	}
}

func (f *follower) afterReplayStep(err error) error {
	if f.calls.tooLong(err) {
		return err
	}
	hold := Hold(f.guard.Hold(true))
	if sent := f.guard.Status().Sent; f.canary == 0 && hold == HoldCanary && f.tasks.first.IsZero() {
		f.canary = sent
		f.emit(EventCanary, hold)
	} else if time.Since(f.emittedAt) >= pollInterval {
		f.emit(EventProgress, hold)
	}
	return f.noteProgress()
}

// look reads the dead letters, to know which are left and which have come back.
func (f *follower) look(ctx context.Context) error {
	began := time.Now()
	if f.looked = true; !f.route.whole && (f.route.whyReplay() == "" || f.attached) {
		f.guard.Looked(began, false)
		return nil
	}
	queue, err := f.read(ctx, f.route.dlq.URL)
	if err != nil {
		return err
	}
	there := map[string]bool{}
	_, whole, err := f.readLetters(ctx, queue, func(l dlq.Letter) {
		if _, there[l.ID] = f.route.ids[l.ID]; !there[l.ID] {
			l.Returned(f.guard)
		}
	})
	if err != nil {
		return err
	}
	if whole && !f.tasks.first.IsZero() {
		f.guard.TaskEnded(func(id string) bool { return there[id] })
	}
	f.guard.Looked(began, whole)
	return nil
}

// awaitVerdict waits for the outcomes, once nothing more will move.
func (f *follower) awaitVerdict(ctx context.Context) error {
	f.guard.End()
	for {
		err := f.takeSample(ctx)
		if err == nil && f.guard.WantsLook() {
			err = cmp.Or(f.look(ctx), f.takeSample(ctx))
		}
		if err == nil && f.guard.Decided() {
			return nil
		}
		if f.calls.tooLong(err) {
			return err
		}
		f.emit(EventProgress, HoldSettling)
		if err := cmp.Or(f.noteProgress(), smithytime.SleepWithContext(ctx, pollInterval)); err != nil {
			return err
		}
	}
}

func (f *follower) noteProgress() error {
	return f.claim.note(f.progress(), f.hold, f.canary, f.copies, f.tasks)
}

func (f *follower) progress() Progress {
	status := f.guard.Status()
	toMove := status.Letters
	if toMove == 0 || !f.route.whole && f.tasks.first.IsZero() {
		toMove = max(toMove, f.route.toMove())
	}
	basis, moved := BasisCounts, min(status.Moved, toMove)
	if f.guard.Reporting() && !f.looked {
		basis = BasisOutcomes
	}
	return Progress{
		Basis: basis, Succeeded: status.Succeeded, Dropped: status.Dropped, Retrying: status.Retrying, Pending: status.Pending + status.Refused,
		ToMove: toMove, Moved: moved, CameBack: status.Failed, Rate: f.guard.Rate(),
		Depth: status.DLQ, Backlog: status.Destinations.Visible, InFlight: status.Destinations.InFlight,
		TimeLeft: timeToMove(toMove-moved, f.guard.Rate()),
	}
}

func (f *follower) emit(kind EventKind, hold Hold) {
	f.hold, f.emittedAt = hold, time.Now()
	f.cfg.OnEvent(Event{Kind: kind, Hold: hold, Progress: f.progress()})
}
