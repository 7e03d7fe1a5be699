package workflow

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"runtime/debug"
	"time"

	"github.com/sqsward/sqsward/internal/failure"
	"github.com/sqsward/sqsward/internal/store/checkpoint"
	"github.com/sqsward/sqsward/worker"
)

// run is one delivery's work on a workflow.
type run[S any] struct {
	*journal
	config Config[S]
	step   string // the one that a failure would be about
}

// resume takes the workflow from wherever its checkpoint left it.
func (r *run[S]) resume(ctx context.Context) error {
	if err := r.load(ctx); err != nil {
		return err
	}
	if err := r.checkFit(); err != nil || r.Status == checkpoint.Done {
		return err
	}
	if err := r.index(ctx); err != nil {
		return err
	}
	if r.Abort != nil {
		if err := r.undoAll(ctx); err != nil {
			return err
		}
		if !r.redriven() || r.Status == checkpoint.Stuck {
			return r.finalError(errors.New(r.Abort.Error))
		}
	}
	if r.Status != checkpoint.Running {
		if err := r.startGeneration(ctx); err != nil {
			return err
		}
	} else if r.BodyDigest != r.bodyDigest() {
		r.env.Log.Warn("a workflow is resuming with a different message body; it continues from the state that was saved for the original body", "message_id", r.message.ID)
	}
	return r.advance(ctx)
}

func (r *run[S]) startGeneration(ctx context.Context) error {
	r.step = ""
	state, err := r.config.firstState(ctx, r.message)
	if err == nil {
		r.State, err = encodeState(&state)
	}
	if err != nil {
		return &failure.Note{Err: err, Invalid: true}
	}
	r.Generation++
	r.Status, r.Abort, r.BodyDigest, r.Steps = checkpoint.Running, nil, r.bodyDigest(), nil
	for _, step := range r.config.Steps {
		r.Steps = append(r.Steps, checkpoint.Step{Name: step.Name, Status: checkpoint.StepPending, Optional: step.Optional})
	}
	return nil
}

func (r *run[S]) bodyDigest() string { return fmt.Sprintf("%x", sha256.Sum256(r.message.Body)) }

// advance runs the steps that are left. One write holds both the end of a step
// and the start of the next, so a crash always leaves a record of which step was running.
func (r *run[S]) advance(ctx context.Context) error {
	for i, step := range r.config.Steps {
		if i == len(r.Steps) {
			// An appended step joins the checkpoint only now, so that until then older code can resume it.
			r.Steps = append(r.Steps, checkpoint.Step{Name: step.Name, Status: checkpoint.StepPending})
		}
		progress := &r.Steps[i]
		if progress.Status == checkpoint.StepDone || progress.Status == checkpoint.StepFailed && progress.Optional {
			continue
		}
		r.step = step.Name
		if ctx.Err() != nil {
			return r.saveAndFail(ctx, cutShort(ctx))
		}
		progress.InDoubt, progress.Status, progress.Optional = progress.InEffect(), checkpoint.StepStarted, step.Optional
		if err := r.save(ctx); err != nil {
			return err
		}
		skipped, err := r.observe(ctx, step, false, r.do)
		if err == nil {
			progress.Status, progress.InDoubt = checkpoint.StepDone, false
		} else if err := r.stepFailed(ctx, progress, skipped, err); err != nil {
			return err
		}
	}
	r.Status, r.State = checkpoint.Done, nil
	return r.save(ctx)
}

func (r *run[S]) do(ctx context.Context, step Step[S]) error {
	state, err := decodeState[S](r.State)
	if err != nil {
		return err
	}
	if err := within(ctx, step.Timeout, func(ctx context.Context) error { return step.Do(ctx, r.callOf(step.Name), &state) }); err != nil {
		return err
	}
	next, err := encodeState(&state)
	if err == nil {
		r.State = next
	}
	return err
}

// stepFailed returns nil if the workflow is to go on regardless.
func (r *run[S]) stepFailed(ctx context.Context, progress *checkpoint.Step, skipped bool, err error) error {
	if ctx.Err() != nil { // whatever the step said, the cause may be ours
		r.logFailure(progress.Name, false, cutShort(ctx))
		return r.saveAndFail(ctx, cutShort(ctx))
	}
	note := r.logFailure(progress.Name, false, err)
	progress.Status, progress.Optional = checkpoint.StepFailed, skipped // a resume passes over a failed step that is optional
	if !isFinal(note) || errors.Is(err, errTimedOut) || errors.Is(err, checkpoint.ErrNotKept) {
		progress.InDoubt = true
	}
	switch {
	case skipped:
		r.env.Log.Warn("an optional step failed; the workflow goes on", "message_id", r.message.ID, "step", progress.Name, "cause", note.Cause, "error", note.Err)
		return nil
	case !isFinal(note):
		return r.saveAndFail(ctx, err)
	case note.Deployment:
		// An expired token must not undo every healthy order.
		return r.saveAndFail(ctx, &failure.Note{Err: fmt.Errorf("%w; nothing was undone, because the deployment may be at fault and not the message", err), Cause: note.Cause})
	}
	r.env.Log.Warn("a step failed for good; the workflow is being undone", "message_id", r.message.ID, "step", progress.Name, "cause", note.Cause, "error", note.Err)
	r.abort()
	if unsaved := r.save(ctx); unsaved != nil {
		return unsaved
	}
	if unfinished := r.undoAll(ctx); unfinished != nil {
		return unfinished
	}
	return r.finalError(err)
}

// annotate tells the worker where err happened, and whom to alert.
func (r *run[S]) annotate(err error) error {
	if err == nil {
		return nil
	}
	note := &failure.Note{Err: err, Step: r.step}
	if r.revision != "" {
		note.Checkpoint = r.key
	}
	if r.Status == checkpoint.Stuck || r.message.ReceiveCount == r.message.MaxReceives {
		note.Stuck = r.stuck()
	}
	return note
}

// isFinal reports whether a failure is of a class that is not retried.
func isFinal(note failure.Note) bool {
	return note.Class == string(worker.ClassPermanent) || note.Class == string(worker.ClassDrop)
}

func cutShort(ctx context.Context) error {
	return &failure.Note{Err: fmt.Errorf("the workflow was cut short: %w", context.Cause(ctx)), Class: string(worker.ClassTransient)}
}

var errTimedOut = errors.New("no result within the step's timeout")

// within calls a Do or an Undo. A panic or a timeout is classed as the worker
// would class a handler's.
func within(ctx context.Context, timeout time.Duration, call func(context.Context) error) (err error) {
	if timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, timeout)
		defer cancel()
	}
	defer func() {
		if value := recover(); value != nil {
			err = &failure.Note{Err: fmt.Errorf("panic: %v", value), Class: string(worker.ClassDefect), Cause: "panic", Detail: string(debug.Stack())}
		}
	}()
	if err = call(ctx); err != nil && ctx.Err() != nil {
		return &failure.Note{Err: fmt.Errorf("%w of %v: %w", errTimedOut, timeout, err), Class: string(worker.ClassTransient), Cause: "timeout", TimedOut: true}
	}
	return err
}
