package ops

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/sqsward/sqsward/internal/problem"
	"github.com/sqsward/sqsward/internal/text/termtext"
	"github.com/sqsward/sqsward/redrive"
)

// RedriveRequest says how to move or follow the dead letters of one queue.
type RedriveRequest struct {
	// Config holds the rates and the guard's limits. Its queues, store and
	// listener are filled in here.
	Config redrive.Config
	To     string // a name, URL or ARN; by default each message's source
	// Guarded names the causes of messages that come back, if there are records.
	Guarded bool
	DryRun  bool
}

// Redrive is the move tasks of one dead-letter queue.
type Redrive struct {
	*redrive.Redrive
	Ref    Ref
	dryRun bool
}

// Redrive finds the queues, and moves nothing. The listener may be nil.
func (o *Ops) Redrive(ctx context.Context, r RedriveRequest, h Hooks, listen func(redrive.Event)) (*Redrive, error) {
	t, err := o.finder.One(ctx)
	if err != nil {
		return nil, err
	}
	if err := t.RequireOwner(ctx, "run or see a move task on it"); err != nil {
		return nil, err
	}
	cfg := r.Config
	cfg.OnEvent = listen
	if r.To != "" {
		if cfg.DestinationURL, err = t.URLOf(ctx, r.To); err != nil {
			return nil, &problem.Error{Kind: problem.KindOf(err), Hint: problem.FixField, Err: fmt.Errorf("to: %w", err)}
		}
	}
	if r.Guarded && o.records.site.Absent() == nil {
		if cfg.Store, err = o.records.open(ctx); err != nil {
			h.warnf("causes will not be named, as the store cannot be opened: %v", err)
		}
	}
	queue, err := t.DLQ(ctx)
	if err != nil {
		return nil, err
	}
	cfg.DLQURL = queue.URL
	made, err := redrive.New(t.SQS, cfg)
	if err != nil {
		return nil, MarkInvalidRedrive(err)
	}
	return &Redrive{made, t.Ref, r.DryRun}, nil
}

// Approve checks the redrive, shows its plan and asks. It reports whether there
// is anything to start, which there is not in a dry run or for an empty queue.
func (r *Redrive) Approve(ctx context.Context, h Hooks, show func(redrive.Plan)) (plan redrive.Plan, start bool, err error) {
	plan, err = r.Check(ctx)
	if plan.DLQ != "" {
		show(plan)
	}
	if err != nil || r.dryRun || plan.Depth == 0 {
		return plan, false, MarkInvalidRedrive(err)
	}
	err = h.confirm(ctx, fmt.Sprintf("Move %s to %s?", termtext.Plural(plan.Depth, "message"), strings.Join(plan.Destinations, ", ")))
	return plan, err == nil, err
}

// CancelActive gives the task that it cancelled or would cancel, and nil if none is active.
func (r *Redrive) CancelActive(ctx context.Context) (*redrive.Task, error) {
	if r.dryRun {
		tasks, err := r.Tasks(ctx)
		if err != nil || len(tasks) == 0 || !tasks[0].Active() {
			return nil, err
		}
		return &tasks[0], nil
	}
	task, err := r.Cancel(ctx)
	if errors.Is(err, redrive.ErrNoTask) {
		return nil, nil
	}
	return &task, err
}

// MarkInvalidRedrive gives an error of package redrive its kind.
func MarkInvalidRedrive(err error) error {
	if errors.Is(err, redrive.ErrInvalid) {
		return problem.Invalid(err)
	}
	return err
}
