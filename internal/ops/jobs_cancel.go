package ops

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	smithytime "github.com/aws/smithy-go/time"

	"github.com/sqsward/sqsward/internal/problem"
	"github.com/sqsward/sqsward/internal/store/board"
	"github.com/sqsward/sqsward/internal/store/history"
	"github.com/sqsward/sqsward/internal/text/termtext"
)

// stopPatience is how long cancelled jobs get to end, and their workflows to be undone.
const stopPatience = time.Minute

// CancelJobsRequest names one job, or one partition.
type CancelJobsRequest struct {
	Job       string // a message id or an idempotency key
	Partition string
	Reason    string
	DryRun    bool
}

// CancelJobsResult is the result of a cancel. Without an error it is valid, and the
// cancel stands, even if the wait for the workers was interrupted.
type CancelJobsResult struct {
	DryRun    bool   `json:"dry_run"`
	Queue     string `json:"queue"`
	Job       string `json:"job,omitempty"`
	Partition string `json:"partition,omitempty"`
	// Running and Waiting are what the workers had of it beforehand.
	Running int `json:"running"`
	Waiting int `json:"waiting"`
	// Cancelled jobs are bound for the DLQ. Finished ones succeeded first. Stopping ones have yet to end.
	Cancelled int    `json:"cancelled"`
	Finished  int    `json:"finished"`
	Stopping  int    `json:"stopping"`
	Workers   int    `json:"workers"`
	Obeyed    int    `json:"obeyed"`  // of Workers
	Summary   string `json:"summary"` // in a sentence or two
	// Trouble says why a job may still be running.
	Trouble   string `json:"trouble,omitempty"`
	HistoryID string `json:"history_id,omitempty"`
}

// CancelJobs stops jobs wherever they are, and waits for the workers to say so. Their
// messages go to the dead-letter queue, and any still in the queue follow when they are received.
func (o *Ops) CancelJobs(ctx context.Context, r CancelJobsRequest, h Hooks) (result CancelJobsResult, err error) {
	w, order, err := o.planCancel(ctx, r, h, &result)
	if err != nil || result.Summary != "" {
		return result, err
	}
	what := "job " + result.Job
	if r.Partition != "" {
		what = "every job of partition " + r.Partition + " sent until now"
	}
	plan := fmt.Sprintf("%s, with %s running and %s waiting in a worker, into %s", what, termtext.Count(result.Running), termtext.Count(result.Waiting), w.source.Redrive.DLQ.Name)
	if r.DryRun {
		result.Summary = "Would cancel " + plan + ". Nothing was changed."
		return result, nil
	}
	if err := h.confirm(ctx, "Cancel "+plan+"?"); err != nil {
		return result, err
	}
	record := o.newRecording(h, w.via, w.source.Address, history.Entry{Kind: history.CancelJobs, Reason: r.Reason, Selection: what})
	record.concern(w.source.Redrive.DLQ.Name)
	// Once begun, the cancel is stored and recorded, so that its result is never in doubt.
	saving, cancel := context.WithTimeout(context.WithoutCancel(ctx), obeyPatience)
	defer cancel()
	record.begin(saving)
	order.By, order.At = record.User, w.Now()
	order.Until = order.At.Add(w.source.Retention)
	if err = w.AddCancel(saving, order); err != nil {
		err = fmt.Errorf("the store did not confirm the cancel: %w", err)
	} else {
		result.Trouble = o.awaitReceipts(ctx, w, order, &result)
		result.summarise(ctx, w, order)
	}
	record.Selected, record.Done, record.Succeeded = result.Cancelled+result.Finished+result.Stopping, result.Cancelled, result.Finished
	record.Outcome, record.Detail = history.Done, result.Summary
	if result.Trouble != "" {
		record.Outcome = history.Partial
	}
	result.HistoryID = record.end(saving, err, nil)
	return result, err
}

// planCancel gives the result a summary if there is nothing to cancel.
func (o *Ops) planCancel(ctx context.Context, r CancelJobsRequest, h Hooks, result *CancelJobsResult) (w workplace, order board.Cancel, err error) {
	if (r.Job == "") == (r.Partition == "") || len(r.Partition) > maxJobName {
		return w, order, problem.Invalidf("name either one job, by its id or its key, or one partition")
	}
	if r.Job != "" {
		if r.Job, err = checkJobName(r.Job); err != nil {
			return w, order, err
		}
	}
	if w, err = o.readWorkplace(ctx, h); err != nil {
		return w, order, err
	}
	if w.source.Redrive == nil {
		return w, order, w.via.Problem(problem.Refused, problem.MakeDLQ, errors.New(w.source.Name+" has no dead-letter queue, so a cancelled job would have nowhere to go"))
	}
	*result = CancelJobsResult{DryRun: r.DryRun, Queue: w.source.Name, Job: r.Job, Partition: r.Partition, Workers: len(w.fleet.Workers)}
	order = board.Cancel{ID: strings.ToLower(rand.Text()[:10]), Job: r.Job, Partition: r.Partition}
	if r.Job == "" {
		result.Running = len(w.running(func(job board.Job) bool { return job.Partition == r.Partition }))
		for _, wait := range w.fleet.Waits {
			if wait.Partition == r.Partition {
				result.Waiting += wait.Count
			}
		}
		return w, order, nil
	}
	s, err := w.story(ctx, r.Job)
	if !s.byKey {
		order.Job = cmp.Or(s.ID, r.Job)
	}
	switch s.State {
	case JobRunning:
		result.Running = 1
	case JobWaiting:
		result.Waiting = 1
	case JobDone:
		result.Finished, result.Summary = 1, "The job had finished, so nothing was cancelled."
	case JobDead, JobDiscarded:
		if !s.byKey { // another message with the key may be in the queue
			result.Summary = "Nothing was cancelled. " + s.Summary
		}
	}
	return w, order, err
}

// awaitReceipts gives the result's Trouble.
func (o *Ops) awaitReceipts(ctx context.Context, w workplace, order board.Cancel, r *CancelJobsResult) string {
	for began := time.Now(); ; {
		fleet, err := w.Fleet(ctx)
		if trouble := o.whyUnconfirmed(ctx, err); trouble != "" {
			return trouble
		}
		late := r.count(fleet, order)
		switch waited := time.Since(began); {
		case r.Workers == 0:
			return o.noWorkerHeard(r.Queue, "works on")
		case len(late) == 0 && r.Stopping == 0:
			return ""
		case len(late) > 0 && waited > obeyPatience:
			return fmt.Sprintf("the workers on %s have not confirmed the cancel; check that they are running, can reach the store and are of a release that has cancels", strings.Join(late, ", "))
		case waited > stopPatience:
			return termtext.Plural(r.Stopping, "job") + " had not ended a minute after being told to; the handler may be ignoring that, or a workflow may be waiting to be undone"
		}
		_ = smithytime.SleepWithContext(ctx, obeyInterval) // the next turn sees an interruption
	}
}

// count gives the hosts of the live workers that have yet to obey.
func (r *CancelJobsResult) count(fleet Fleet, order board.Cancel) (late []string) {
	r.Cancelled, r.Finished, r.Stopping = 0, 0, 0
	for _, line := range fleet.Lines {
		i := slices.IndexFunc(line.Cancels, func(receipt board.Receipt) bool { return receipt.Cancel == order.ID })
		if i >= 0 {
			receipt := line.Cancels[i]
			r.Cancelled, r.Finished = r.Cancelled+receipt.Cancelled, r.Finished+receipt.Finished
			r.Stopping += receipt.Stopping
		} else if line.Live(fleet.Time) {
			late = append(late, line.Host)
		}
	}
	r.Workers = len(fleet.Workers)
	r.Obeyed = r.Workers - len(late)
	return late
}

func (r *CancelJobsResult) summarise(ctx context.Context, w workplace, order board.Cancel) {
	if order.Job != "" && r.Cancelled+r.Finished+r.Stopping == 0 { // it may have ended before its worker heard
		w.fleet, _ = w.Fleet(ctx)
		if s, _ := w.story(ctx, order.Job); s.State == JobDone {
			r.Finished = 1
		}
	}
	var sentences []string
	if r.Cancelled > 0 {
		sentences = append(sentences, fmt.Sprintf("Cancelled %s, into %s.", termtext.Plural(r.Cancelled, "job"), w.source.Redrive.DLQ.Name))
	}
	if r.Finished > 0 {
		sentences = append(sentences, termtext.Plural(r.Finished, "job")+" finished first.")
	}
	if r.Stopping > 0 {
		sentences = append(sentences, "Still stopping: "+termtext.Count(r.Stopping)+".")
	}
	switch {
	case order.Job == "":
		sentences = append(sentences, "Any of the partition's messages still in the queue will be cancelled when a worker receives them.")
	case len(sentences) == 0 && r.Obeyed < r.Workers: // one that has not answered may be running it
		sentences = append(sentences, "No worker has stopped the job. It will be cancelled when the worker that has it, or receives it, hears of that.")
	case len(sentences) == 0:
		sentences = append(sentences, "No worker was running the job. If it is still to run, it will be cancelled when its turn comes.")
	}
	r.Summary = strings.Join(sentences, " ")
}
