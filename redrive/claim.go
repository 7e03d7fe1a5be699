package redrive

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	smithytime "github.com/aws/smithy-go/time"

	"github.com/sqsward/sqsward/internal/aws/queueinfo"
	"github.com/sqsward/sqsward/internal/store/board"
	"github.com/sqsward/sqsward/internal/text/termtext"
)

// storeTimeout bounds a call to the store, without which a redrive goes on.
const storeTimeout = 5 * time.Second

var errTakenOver = errors.New("another command has taken the redrive over")

// claim keeps a redrive's state on the dead-letter queue's board. SQS knows only
// of tasks, so without it a redrive could not be seen or cancelled between two.
type claim struct {
	board *board.Board // nil without a store
	stop  func()

	mu     sync.Mutex
	state  board.Redrive
	ending error // why the redrive must end
}

// boardOf is nil without a store.
func (r *Redrive) boardOf(queue queueinfo.Info) *board.Board {
	if r.cfg.Store == nil {
		return nil
	}
	return board.Of(r.cfg.Store, queue)
}

// latest is nil if the store knows of no redrive, or cannot say.
func (r *Redrive) latest(ctx context.Context, dlq queueinfo.Info) *board.Redrive {
	if r.cfg.Store == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	state, _ := r.boardOf(dlq).Redrive(ctx) // the claim reports a store that fails
	return state
}

// refuseIfClaimed tells a running redrive from one that was just killed by waiting for its next word.
func (r *Redrive) refuseIfClaimed(ctx context.Context, dlq queueinfo.Info) error {
	first := r.latest(ctx, dlq)
	for state := first; state.Running(time.Now()); state = r.latest(ctx, dlq) {
		if !state.At.Equal(first.At) {
			return errClaimed(dlq, *state)
		}
		if err := smithytime.SleepWithContext(ctx, board.RedriveInterval); err != nil {
			return err
		}
	}
	return nil
}

// claimedError is ErrTaskRunning, for a redrive that may be between two tasks.
type claimedError struct{ text string }

func (e claimedError) Error() string { return e.text }

func (claimedError) Is(target error) bool { return target == ErrTaskRunning }

func errClaimed(dlq queueinfo.Info, state board.Redrive) error {
	by := ""
	if state.By != "" {
		by = " by " + termtext.Line(state.By)
	}
	return claimedError{fmt.Sprintf("a redrive of %s%s is already running, with %d of %d moved",
		dlq.Name, by, state.Moved, state.ToMove)}
}

// claim fails only if another redrive is running, and takeOver is not set.
func (r *Redrive) claim(ctx context.Context, dlq queueinfo.Info, takeOver bool) (*claim, error) {
	now := time.Now().UTC()
	c := &claim{board: r.boardOf(dlq), state: board.Redrive{
		ID: strings.ToLower(rand.Text()[:12]), By: r.cfg.Operator, Started: now, At: now,
		To: r.cfg.DestinationURL, ToMove: dlq.Depth.Total(), Rate: r.cfg.Rate,
	}}
	if c.board == nil {
		return c, nil
	}
	call, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	var refusal error
	err := c.board.ChangeRedrive(call, func(old *board.Redrive) bool {
		if old.Running(now) && old.ID != c.state.ID && !takeOver {
			refusal = errClaimed(dlq, *old)
			return false
		}
		if takeOver && !old.Ended {
			c.state.To = old.To
		}
		*old = c.state
		return true
	})
	if err != nil {
		r.warn("the store cannot be written, so other people will see this redrive only while one of its move tasks is running: %v", err)
		return &claim{}, nil
	}
	if refusal != nil {
		return nil, refusal
	}
	c.stop = board.Every(ctx, board.RedriveInterval, c.write)
	return c, nil
}

// write passes over a failure, as the next may succeed.
func (c *claim) write(ctx context.Context) {
	if c.board == nil {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	_ = c.board.ChangeRedrive(ctx, func(stored *board.Redrive) bool {
		c.mu.Lock()
		defer c.mu.Unlock()
		if stored.ID != c.state.ID && stored.ID != "" {
			c.ending = errTakenOver
			return false
		}
		if stored.Cancelled {
			c.state.Cancelled, c.ending = true, errCancelledElsewhere
		}
		c.state.At = time.Now().UTC()
		*stored = c.state
		return true
	})
}

// note takes the progress, and says why the redrive must end, if it must.
func (c *claim) note(p Progress, hold Hold, canary, copies int, tasks *tracker) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	s := &c.state
	s.ToMove, s.Moved, s.Canary, s.Succeeded, s.CameBack, s.Rate, s.Hold = p.ToMove, p.Moved, canary, p.Succeeded, p.CameBack, p.Rate, string(hold)
	if moved, ours := tasks.moved[tasks.newest]; ours {
		s.TaskStarted, s.BeforeTask = tasks.newest, copies+tasks.totalMoved()-moved
	}
	return c.ending
}

func (c *claim) mustEnd() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.ending
}

func (c *claim) end(ctx context.Context, verdict Verdict, reason string) {
	if c.board == nil {
		return
	}
	c.stop()
	c.state.Ended, c.state.Hold, c.state.Verdict, c.state.Reason = true, "", string(verdict), reason
	c.write(context.WithoutCancel(ctx))
}

// askToEnd cancels the redrive in the store, and reports whether one was running.
// One that was abandoned is closed.
func (r *Redrive) askToEnd(ctx context.Context, dlq queueinfo.Info) (running bool) {
	if r.cfg.Store == nil {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	err := r.boardOf(dlq).ChangeRedrive(ctx, func(state *board.Redrive) bool {
		running = state.Running(time.Now())
		if state.ID == "" || state.Ended {
			return false
		}
		state.Cancelled = true
		if !running {
			state.Ended, state.Abandoned, state.Verdict, state.Reason = true, true, string(Inconclusive), "it was abandoned, and then cancelled"
		}
		return true
	})
	if err != nil {
		r.warn("the store cannot be reached, so a redrive that is paused between two move tasks cannot be cancelled: %v", err)
	}
	return running && err == nil
}

// countAbandoned completes the count of a redrive that was abandoned, once its task has ended.
func (r *Redrive) countAbandoned(ctx context.Context, dlq queueinfo.Info) {
	if state := r.latest(ctx, dlq); state == nil || !state.Abandoned {
		return
	}
	tasks, _ := listTasks(ctx, r.client, dlq.ARN()) // failing that, its last word will do
	if len(tasks) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	// askToEnd has warned of a store that fails.
	_ = r.boardOf(dlq).ChangeRedrive(ctx, func(state *board.Redrive) bool {
		state.CatchUp(tasks[0].Started, tasks[0].Moved)
		return state.Abandoned
	})
}

// awaitEnd waits for a redrive that was asked to end, or for its silence.
func (r *Redrive) awaitEnd(ctx context.Context, dlq queueinfo.Info) error {
	for r.latest(ctx, dlq).Running(time.Now()) {
		if err := smithytime.SleepWithContext(ctx, board.RedriveInterval); err != nil {
			return err
		}
	}
	r.askToEnd(ctx, dlq)
	return nil
}

func (r *Redrive) warn(format string, args ...any) {
	r.cfg.OnEvent(Event{Kind: EventWarning, Warning: fmt.Sprintf(format, args...)})
}
