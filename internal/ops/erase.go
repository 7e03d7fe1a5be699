package ops

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/sqsward/sqsward/internal/dlq"
	"github.com/sqsward/sqsward/internal/dlq/erase"
	"github.com/sqsward/sqsward/internal/dlq/jqedit"
	"github.com/sqsward/sqsward/internal/problem"
	"github.com/sqsward/sqsward/internal/store/history"
	"github.com/sqsward/sqsward/internal/text/termtext"
)

// EraseRequest asks for one customer's data to be removed for good.
type EraseRequest struct {
	Contains     string // as a whole word, number or address
	Where        string // in place of Contains, a jq condition on the body
	Payload      bool   // run Where inside a body's envelopes
	AllowChained bool
	Files        []string // the user's own exports and archives, to erase from as well
	Reason       string
	DryRun       bool
}

// Erased is the result of an erase. In a dry run its counts are of what would go.
type Erased struct {
	DryRun bool `json:"dry_run"`
	dlq.View
	dlq.Outcome
	// IDs are those of the dead letters.
	IDs []string `json:"ids"`
	erase.Found
	// Left says where the data is known to remain. The error says so too.
	Left []string `json:"left,omitempty"`
	// NotSearched says where else it could be.
	NotSearched []string         `json:"not_searched"`
	Unfinished  []dlq.Unfinished `json:"unfinished_workflows,omitempty"`
	HistoryID   string           `json:"history_id,omitempty"`
}

// Counts is what is erased, in words.
func (e Erased) Counts(letters int) string {
	archived := 0
	for _, n := range e.Archived {
		archived += n
	}
	return fmt.Sprintf("%s of %s, %s, %s, %s and text in %s", termtext.Plural(letters, "dead letter"), e.DLQ, termtext.Plural(e.Records, "failure record"),
		termtext.Plural(e.Checkpoints, "checkpoint"), termtext.Plural(archived, "archived message"), termtext.Plural(e.History, "history item"))
}

// erasing is an erase at work. As the archive of a discard, it keeps nothing of a letter but its ids.
type erasing struct {
	*triage
	EraseRequest
	*erase.Eraser
	result Erased
	record *recording
	// purge erases what the letters lead to, before they themselves are deleted.
	purge   func() error
	purged  bool
	pending bool // letters have been added since
	partly  int  // letters that have the text only inside a longer word
}

func (e *erasing) Write(l dlq.Letter) error {
	if e.Add(l); e.purged {
		e.result.IDs, e.pending = append(e.result.IDs, l.ID), true
	}
	return nil
}

// Sync passes over the later rounds of a FIFO queue, since a search of the store for every ten letters would take too long.
func (e *erasing) Sync() error {
	if e.purged {
		return nil
	}
	return e.purge()
}

// Erase deletes the matching dead letters with no archive, and what sqsward keeps of
// them. It asks through Confirm. The result is valid whatever the error.
func (o *Ops) Erase(ctx context.Context, r EraseRequest, h Hooks) (Erased, error) {
	e := &erasing{EraseRequest: r, Eraser: &erase.Eraser{}, result: Erased{DryRun: r.DryRun, IDs: []string{}}}
	queue, err := e.prepare(ctx, o, h)
	if err != nil {
		return e.result, err
	}
	e.record = o.newRecording(h, queue.via, queue.Address, history.Entry{Kind: history.Erase, Reason: r.Reason})
	tell := func(unfinished []dlq.Unfinished, _ error) {
		h.warnOfWorkflows(unfinished, nil)
		e.result.Unfinished = append(e.result.Unfinished, unfinished...)
	}
	e.result.View, err = e.scan(ctx, queue, func(ctx context.Context, scan *dlq.Scan) (err error) {
		e.purge = func() error {
			e.purged = true
			return e.Purge(ctx, &e.result.Found)
		}
		e.result.Outcome, err = scan.DiscardChecked(ctx, e.selection, e, e.workflows(), tell, func(plan dlq.Plan) error { return e.review(ctx, plan) })
		if e.pending || (err == nil && !e.purged) {
			err = errors.Join(err, e.Purge(context.WithoutCancel(ctx), &e.result.Found))
		}
		return err
	})
	return e.result, e.finish(ctx, err)
}

func (e *erasing) prepare(ctx context.Context, o *Ops, h Hooks) (queue deadLetters, err error) {
	texts := append(jqedit.Literals(e.Where), e.Where)
	switch e.Contains = strings.TrimSpace(e.Contains); {
	case (e.Contains == "") == (e.Where == ""):
		return queue, problem.Hintf(problem.FixField, "contains has to say whose data to erase, or else a condition, but not both")
	case utf8.RuneCountInString(e.Contains) == 1:
		return queue, problem.Hintf(problem.FixField, "contains is too short to stand for one customer; give more of the text, or use a condition")
	case e.Contains != "":
		texts, e.ByText = []string{e.Contains}, true
	}
	for _, text := range texts {
		e.Mentions = append(e.Mentions, dlq.NewPhrase(text).Whole())
	}
	if slices.ContainsFunc(e.Mentions, func(p dlq.Phrase) bool { return p.InText(e.Reason) }) {
		return queue, problem.Hintf(problem.FixField, "reason is kept in the history, so it must not hold the text that is erased; give the number of the request")
	}
	if e.triage, err = o.triage(ctx, Reading{Selection{Where: e.Where, Payload: e.Payload}, e.AllowChained}, h); err != nil {
		return queue, err
	}
	e.awaitCounts = true
	e.selectWhole()
	if queue, err = o.oneDLQ(ctx); err != nil {
		return queue, err
	}
	if err := o.refuseDuringRedrive(ctx, queue); err != nil {
		return queue, err
	}
	if absent := o.records.site.Absent(); absent != nil && !o.records.site.Default {
		return queue, problem.Invalidf("the store holds records that have to be erased too, and it cannot be found: %w", absent)
	}
	e.Store = e.store()
	e.findSources(ctx, queue)
	return queue, e.findArchives(ctx, queue)
}

// selectWhole does not take a longer id or address for the customer's, since nothing can be undone.
func (e *erasing) selectWhole() {
	if e.Match = e.selection.Match; !e.ByText {
		return
	}
	e.Match = dlq.Selection{Contains: e.Mentions}.Match
	e.selection.Contains = []dlq.Phrase{dlq.NewPhrase(e.Contains)}
	e.selection.Where = func(ctx context.Context, l dlq.Letter) (bool, error) {
		whole, err := e.Match(ctx, l)
		if !whole {
			e.partly++
		}
		return whole, err
	}
}

// review counts what else there is of the letters, and asks.
func (e *erasing) review(ctx context.Context, plan dlq.Plan) (err error) {
	for p, err := range plan.Letters {
		if err != nil {
			return err
		}
		e.Add(p.Letter)
		e.result.IDs = append(e.result.IDs, p.ID)
	}
	survey := Erased{View: plan.View}
	if survey.Found, err = e.Survey(ctx); err != nil {
		return err
	}
	if e.partly > 0 {
		e.warnf("left %s with the text only inside a longer word, number or address; a condition can select those", termtext.Plural(e.partly, "dead letter"))
	}
	if e.DryRun {
		e.result.Found = survey.Found
		return errDryRun
	}
	if plan.Count == 0 && !survey.Any() {
		return nil
	}
	more := ""
	if plan.More {
		more = ", and any more that match but cannot be read yet"
	}
	if err := e.confirm(ctx, fmt.Sprintf("Erase %s%s? No copy is kept, and it cannot be undone.", survey.Counts(plan.Count), more)); err != nil {
		return err
	}
	e.record.Selected = plan.Count
	e.record.begin(ctx)
	return nil
}

// finish compacts the store even if nothing was found, as an earlier erase may have been killed before that.
func (e *erasing) finish(ctx context.Context, err error) error {
	left, outcome := e.result.Found.Left, e.result.Outcome
	if e.DryRun {
		outcome = dlq.Outcome{}
	} else if err == nil || e.record.begun {
		if failed := e.Compact(context.WithoutCancel(ctx)); failed != nil {
			left = append(left, fmt.Errorf("the erased bytes may still be in the store's file, so run this again: %w", failed))
		}
	}
	messages := make([]history.Message, len(e.result.IDs))
	for i, id := range e.result.IDs {
		messages[i].ID = id
	}
	e.record.count(outcome, e.result.Partial || len(left) > 0)
	e.result.HistoryID = e.record.end(ctx, err, messages)
	if n := outcome.Selected - outcome.Done; n > 0 && e.record.begun {
		left = append(left, fmt.Errorf("%s may still be in %s, so run this again", termtext.Plural(n, "matching dead letter"), e.result.DLQ))
	}
	if err == nil && e.result.Partial {
		left = append(left, fmt.Errorf("not all of %s could be searched: %s", e.result.DLQ, WhyPartial(e.result.View)))
	}
	for _, place := range left {
		e.result.Left = append(e.result.Left, e.explain(place).Error())
	}
	if len(left) == 0 {
		return err
	}
	return errors.Join(err, problem.Troublef("%w", errors.Join(left...)))
}
