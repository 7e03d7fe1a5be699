package ops

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/sqsward/sqsward/internal/dlq"
	"github.com/sqsward/sqsward/internal/store/history"
	"github.com/sqsward/sqsward/internal/text/termtext"
)

// DiscardRequest asks for dead letters to be archived and then deleted.
type DiscardRequest struct {
	Reading
	File   string // the archive; by default a new one, named for the queue and the time
	DryRun bool   // end after the review
	Reason string

	checked bool // the half-finished workflows have been warned of
}

// Discarded is the result of a discard.
type Discarded struct {
	DryRun bool `json:"dry_run"`
	dlq.View
	dlq.Outcome
	File       string           `json:"file,omitempty"` // empty if none was made
	Unfinished []dlq.Unfinished `json:"unfinished_workflows,omitempty"`
	HistoryID  string           `json:"history_id,omitempty"`
	Ref        Ref              `json:"-"`
}

// Discard deletes nothing before the archive is synced, and warns of each
// workflow that it leaves half finished. The result is valid whatever the error.
func (o *Ops) Discard(ctx context.Context, r DiscardRequest, h Hooks) (result Discarded, _ error) {
	t, err := o.triage(ctx, r.Reading, h)
	if err != nil {
		return result, err
	}
	t.awaitCounts = true
	queue, err := o.oneDLQ(ctx)
	if err != nil {
		return result, err
	}
	if err := o.refuseDuringRedrive(ctx, queue); err != nil {
		return result, err
	}
	t.selection.Check = queue.refusingOtherSources(r.Selection)
	path := cmp.Or(r.File, fmt.Sprintf("%s-discarded-%s.jsonl", queue.Name, stamp()))
	file, err := localArchive("file", path)
	if err != nil {
		return result, err
	}
	result.DryRun, result.Ref = r.DryRun, queue.via.Ref
	tell := func(unfinished []dlq.Unfinished, unreadable error) {
		if !r.checked {
			h.warnOfWorkflows(unfinished, unreadable)
		}
		result.Unfinished = append(result.Unfinished, unfinished...)
	}
	record := o.newRecording(h, queue.via, queue.Address, history.Entry{Kind: history.Discard, Reason: r.Reason, Selection: r.describe(), File: absolute(path)})
	t.Progress = record.counting(t.Progress)
	archived := &notingArchive{Archive: file}
	review := func(plan dlq.Plan) error { return t.reviewAndRecord(ctx, Plan{plan, path}, r.DryRun, record) }
	result.View, err = t.scan(ctx, queue, func(ctx context.Context, scan *dlq.Scan) (err error) {
		result.Outcome, err = scan.DiscardChecked(ctx, t.selection, archived, t.workflows(), tell, review)
		return err
	})
	if result.Selected > 0 {
		result.File = path
	}
	record.count(result.Outcome, result.Partial)
	if result.Done < len(archived.messages) {
		for i := range archived.messages {
			archived.messages[i].Outcome = "archived, and perhaps not deleted"
		}
	}
	result.HistoryID = record.end(ctx, err, archived.messages)
	return result, errors.Join(err, file.Close())
}

// notingArchive keeps the ids of what it is given, for the history.
type notingArchive struct {
	dlq.Archive
	messages []history.Message
}

func (a *notingArchive) Write(l dlq.Letter) error {
	a.messages = append(a.messages, history.Message{ID: l.ID, FirstID: l.FirstID, Cause: l.Cause})
	return unarchived(a.Archive.Write(l))
}

func (a *notingArchive) Sync() error { return unarchived(a.Archive.Sync()) }

func unarchived(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("archive the messages before deleting them: %w", err)
}

func (h Hooks) warnOfWorkflows(unfinished []dlq.Unfinished, unreadable error) {
	const most = 20
	if unreadable != nil {
		h.warnf("a workflow could not be checked for half-finished work: %v", unreadable)
	}
	for _, u := range unfinished[:min(len(unfinished), most)] {
		h.warnf("%s", termtext.Line(u.ID+": its workflow is half finished, and discarding it does not undo these steps: "+strings.Join(u.Steps, ", ")))
	}
	if len(unfinished) > most {
		h.warnf("and %s more", termtext.Count(len(unfinished)-most))
	}
}
