package ops

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sqsward/sqsward/internal/problem"
	"github.com/sqsward/sqsward/internal/store/history"
	"github.com/sqsward/sqsward/redrive"
)

// Run is the library's Run, recorded in the history.
func (r *Redrive) Run(ctx context.Context) (redrive.Result, error) {
	return r.recorded(ctx, history.Redrive, r.describe(), r.Redrive.Run)
}

// Guard is the library's Guard, recorded in the history.
func (r *Redrive) Guard(ctx context.Context) (redrive.Result, error) {
	if tasks, err := r.Tasks(ctx); err == nil && (len(tasks) == 0 || !tasks[0].Active()) {
		return redrive.Result{}, fmt.Errorf("%w on %s", redrive.ErrNoTask, r.dlq.Name)
	}
	return r.recorded(ctx, history.Redrive, "the rest of a running task", r.Redrive.Guard)
}

// StartUnguarded is the library's StartUnguarded, recorded in the history.
func (r *Redrive) StartUnguarded(ctx context.Context) (redrive.Task, error) {
	record := r.begin(ctx, history.Redrive, r.describe())
	task, err := r.Redrive.StartUnguarded(ctx)
	record.Outcome = history.Detached
	r.HistoryID = record.end(ctx, err, nil)
	return task, r.withWayOut(err)
}

// Trouble is the error of a result that should fail its command, or else nil.
func (r *Redrive) Trouble(result redrive.Result) error {
	if result.Trouble || (r.request.Strict && result.Verdict != redrive.Healthy) {
		return problem.Troublef("the redrive ended %s", result.Verdict)
	}
	return nil
}

// Cancelled is the result of a cancel.
type Cancelled struct {
	Task *redrive.Task `json:"task"` // nil if none was active
	// Redrive is the one that was running or had been abandoned, as the cancel left it.
	Redrive *RedriveState `json:"redrive,omitempty"`
	DryRun  bool          `json:"dry_run"`
}

// CancelActive ends the queue's redrive, whether or not a task of it is active.
func (r *Redrive) CancelActive(ctx context.Context) (Cancelled, error) {
	result := Cancelled{DryRun: r.request.DryRun}
	if latest := r.Latest(ctx); latest != nil && latest.State != RedriveEnded {
		result.Redrive = latest
	}
	if result.DryRun {
		tasks, err := r.Tasks(ctx)
		if len(tasks) > 0 && tasks[0].Active() {
			result.Task = &tasks[0]
		}
		return result, err
	}
	// Messages are moving, so the history waits until they have stopped.
	task, err := r.Cancel(ctx)
	if errors.Is(err, redrive.ErrNoTask) {
		err = nil
	} else {
		result.Task = &task
	}
	if result.Task == nil && result.Redrive == nil {
		return result, nil
	}
	record := r.begin(ctx, history.Cancel, "")
	record.Selected, record.Done, record.Outcome = task.ToMove, task.Moved, history.Done
	if result.Redrive != nil {
		result.Redrive = r.Latest(ctx)
	}
	if result.Redrive != nil {
		record.Selected, record.Done = result.Redrive.ToMove, result.Redrive.Moved
	}
	r.HistoryID = record.end(ctx, err, nil)
	return result, err
}

// Latest gives nil if the store knows of no redrive. A store that fails is a warning.
func (r *Redrive) Latest(ctx context.Context) *RedriveState {
	latest, err := r.ops.redriveOf(ctx, r.dlq.Info)
	if err != nil {
		r.hooks.warnf("the store cannot be read, so a redrive that is paused between two move tasks would not be shown: %v", err)
	}
	if latest != nil && latest.State == RedriveAbandoned {
		if tasks, _ := r.Tasks(ctx); len(tasks) > 0 { // its callers list them too, and report a failure
			latest.catchUp(&tasks[0])
		}
	}
	return latest
}

func (r *Redrive) describe() string {
	what := "all"
	if r.plan.Others > 0 {
		what = "source " + r.request.Config.Source
	}
	if r.plan.Canary > 0 {
		return fmt.Sprintf("%s, after a canary of %d", what, r.plan.Canary)
	}
	return strings.TrimPrefix(what, "all")
}

func (r *Redrive) begin(ctx context.Context, kind history.Kind, selection string) *recording {
	record := r.ops.newRecording(r.hooks, r.dlq.via, r.dlq.Address, history.Entry{
		Kind: kind, Reason: r.request.Reason, Selection: selection, Selected: r.plan.Depth, To: strings.Join(r.plan.Destinations, ", "),
	})
	record.concern(r.plan.Destinations...)
	record.begin(ctx)
	return record
}

func (r *Redrive) recorded(ctx context.Context, kind history.Kind, selection string, run func(context.Context) (redrive.Result, error)) (redrive.Result, error) {
	record := r.begin(ctx, kind, selection)
	r.running.Store(record)
	result, err := run(ctx)
	record.Selected, record.Done, record.Incomplete = result.ToMove, result.Moved, result.Incomplete
	record.Outcome, record.Basis, record.Detail = string(result.Verdict), string(result.Basis), result.Reason
	record.Tolerance = toleranceOf(r.request.Config.Tolerance)
	record.Judged(result.Groups, result.Messages)
	r.HistoryID = record.end(ctx, err, result.Messages)
	return result, r.withWayOut(err)
}

// toleranceOf takes a request's, where zero is the default and a negative one tolerates none.
func toleranceOf(asked float64) float64 { return max(0, cmp.Or(asked, 0.1)) }

// LatestEntry is the history of the latest redrive or heal, whichever process ran
// it, with its groups and causes. It is nil if there is none.
func (r *Redrive) LatestEntry(ctx context.Context, latest *RedriveState) *history.Entry {
	store := r.ops.records.forReading(ctx, r.hooks)
	if latest == nil || store == nil {
		return nil
	}
	entries, _ := history.List(ctx, store, latest.Started.Add(-time.Hour)) // it only adds detail
	for _, e := range slices.Backward(entries) {
		if (e.Kind == history.Redrive || e.Kind == history.Heal) && concerns(e, r.dlq.ARN()) && !e.Started.After(latest.Started) {
			return &e
		}
	}
	return nil
}
