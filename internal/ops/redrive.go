package ops

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"

	"github.com/sqsward/sqsward/internal/dlq"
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
	// Guarded is for a redrive that will be started or taken over, and so needs a store to be seen in.
	Guarded bool
	// Whole moves the dead letters of every source, even though a source queue is named.
	Whole bool
	// Strict makes every verdict but healthy count as trouble.
	Strict bool
	Reason string
	DryRun bool
}

// Redrive is the move tasks of one dead-letter queue.
type Redrive struct {
	*redrive.Redrive
	Ref Ref
	// HistoryID is that of the latest thing that was done; empty if it was not recorded.
	HistoryID string

	ops     *Ops
	hooks   Hooks
	request RedriveRequest
	dlq     deadLetters
	plan    redrive.Plan
	running atomic.Pointer[recording]
}

// Redrive finds the queues, and moves nothing. The listener hears of progress
// once a second, must not block, and may be nil.
func (o *Ops) Redrive(ctx context.Context, r RedriveRequest, h Hooks, listen func(redrive.Event)) (*Redrive, error) {
	t, err := o.finder.One(ctx)
	if err != nil {
		return nil, err
	}
	if err := t.RequireOwner(ctx, "run or see a move task on it"); err != nil {
		return nil, err
	}
	if !r.Whole {
		r.Config.Source = t.Address.Name
	}
	cfg, result := r.Config, &Redrive{Ref: t.Ref, ops: o, hooks: h, request: r}
	cfg.Operator, cfg.OnEvent = o.localUser(), func(e redrive.Event) {
		if e.Kind == redrive.EventWarning {
			h.warnf("%s", termtext.Line(e.Warning))
			return
		}
		if record := result.running.Load(); record != nil {
			record.soFar.Store(&counts{e.ToMove, e.Moved, e.Succeeded, e.CameBack + e.Retrying})
		}
		if listen != nil {
			listen(e)
		}
	}
	if r.To != "" {
		if cfg.DestinationURL, err = t.URLOf(ctx, r.To); err != nil {
			return nil, &problem.Error{Kind: problem.KindOf(err), Hint: problem.FixField, Err: fmt.Errorf("to: %w", err)}
		}
	}
	if site := o.records.site; site.Absent() == nil || (r.Guarded && !r.DryRun && site.Default && site.Path != "") {
		if cfg.Store, err = o.records.open(ctx); err != nil {
			h.warnf("the store cannot be opened, so only SQS's move tasks and counts are available: %v", err)
		}
	}
	queue, err := t.DLQ(ctx)
	if err != nil {
		return nil, err
	}
	cfg.DLQURL, result.dlq = queue.URL, deadLetters{Info: queue, via: t}
	if result.Redrive, err = redrive.New(t.SQS, cfg); err != nil {
		return nil, err
	}
	return result, nil
}

// Approve checks the redrive, shows its plan and asks. It reports whether there
// is anything to start, which there is not in a dry run or for an empty queue.
func (r *Redrive) Approve(ctx context.Context, h Hooks, show func(redrive.Plan)) (plan redrive.Plan, start bool, err error) {
	plan, err = r.Check(ctx)
	if err == nil && plan.Depth > 0 {
		plan.Warnings = append(plan.Warnings, r.ops.healthWarnings(ctx, r.dlq, plan.Destinations)...)
	}
	r.plan = plan
	if plan.DLQ != "" {
		show(plan)
	}
	if err != nil || r.request.DryRun || plan.Depth == 0 {
		return plan, false, r.withWayOut(err)
	}
	err = h.confirm(ctx, fmt.Sprintf("Move %s to %s?", termtext.Plural(plan.Depth, "message"), strings.Join(plan.Destinations, ", ")))
	return plan, err == nil, err
}

// healthWarnings says what status would of the destinations' workers.
func (o *Ops) healthWarnings(ctx context.Context, from deadLetters, destinations []string) (warnings []redrive.Warning) {
	for _, name := range destinations {
		_, health := o.healthOfWorkers(ctx, from.Info, name)
		for _, reason := range health.Reasons {
			warning := redrive.Warning{Check: "consumer", Text: fmt.Sprintf("the messages may wait or fail again in %s (%s: %s)", name, reason.State, reason.Text)}
			if reason.State == Paused {
				warning = redrive.Warning{Check: "paused", Text: "the workers of " + name + " are paused, so nothing will be handled before sqsward resume"}
			}
			warnings = append(warnings, warning)
		}
	}
	return warnings
}

func isRedriveRunning(err error) bool {
	return errors.Is(err, redrive.ErrTaskRunning) || errors.Is(err, dlq.ErrMoveTask)
}

// withWayOut gives a refusal for another's redrive the hint that leads to this queue.
func (r *Redrive) withWayOut(err error) error {
	if errors.Is(err, redrive.ErrTaskRunning) {
		return r.dlq.via.Problem(problem.Failed, problem.AwaitRedrive, err)
	}
	return err
}
