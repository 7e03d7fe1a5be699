package console

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/sqsward/sqsward/internal/dlq"
	"github.com/sqsward/sqsward/internal/ops"
	"github.com/sqsward/sqsward/internal/problem"
	"github.com/sqsward/sqsward/internal/text/termtext"
	"github.com/sqsward/sqsward/redrive"
)

// confirm carries out a proposal, in an operation with the same id. If the form no longer
// says what was previewed, as after typing or going back, it asks again.
func (c *Console) confirm(r *request, p *preview) error {
	if r.PostForm.Has("to") && formOf(r) != p.Form {
		return r.revise(*p, "the form had been changed after the preview")
	}
	if !p.Ready() {
		return problem.Invalidf("this preview has nothing to confirm")
	}
	reason := r.reason()
	op := &operation{ID: p.ID, Kind: string(p.Action), Title: p.Title(), Command: c.commandOf(p).flag("reason", reason), exclusive: p.Action != ops.ActCancel}
	if p.Action == ops.ActRedrive || p.Action == ops.ActHeal { // as anyone would cancel it, which the history then shows
		op.stop = func(ctx context.Context, o *ops.Ops, h ops.Hooks) {
			if _, err := stopRedrive(ctx, o.On(p.Ref), "", h); err != nil {
				h.Warn("the cancel may not be in the history: %v", err)
			}
		}
	}
	return r.start(op, p.queue, func(ctx context.Context, h ops.Hooks) (outcome, error) {
		done, err := r.ops.CarryOut(ctx, p.Proposal, reason, h, op.hear)
		if outdated, ok := errors.AsType[*ops.Outdated](err); ok {
			again := *p
			again.Proposal, again.Reason, again.Again = outdated.Next, reason, outdated.Next.Changed
			return outcome{next: c.keepPreview(&again)}, nil
		}
		switch p.Action {
		case ops.ActRedrive, ops.ActHeal:
			op.hear(redrive.Event{Progress: done.Redriven.Progress})
			return c.redriven(p, done, err), err
		case ops.ActCancel:
			return ordered(done.Cancelled.Summary, done.Cancelled.Trouble, done.Cancelled.HistoryID), err
		case ops.ActUndo:
			return c.restored(p, done.Restored, err, h), err
		case ops.ActDiscard:
			return c.discarded(p, done.Discarded, err, h), err
		}
		return c.replayed(p, done.Replayed, err, h), err
	})
}

func (c *Console) replayed(p *preview, result ops.Replayed, err error, h ops.Hooks) outcome {
	var sent []string
	for _, m := range result.Messages {
		sent = append(sent, m.ID)
	}
	if result.Undeleted == 0 {
		c.amend(p.queue, sent, "")
	} else {
		c.amend(p.queue, nil, "Some of these have been replayed since.")
	}
	o := moved("Replayed", p.Count(), result.Outcome, result.View, err, h)
	if o.Headline == "" {
		return o
	}
	o.HistoryID, o.Archive, o.Causes, o.Groups = result.HistoryID, result.Archive, figuresOf(result.FailedAgain), result.Groups
	failed := 0
	for _, cause := range o.Causes {
		failed += cause.Count
	}
	succeeded := result.Outcomes["succeeded"]
	o.Figures = append(o.Figures, figure{"Succeeded", succeeded}, figure{"Failed again", failed})
	if unknown := len(sent) - succeeded - failed - result.Outcomes["dropped"]; unknown > 0 {
		o.Figures = append(o.Figures, figure{"Outcome not known", unknown})
	}
	if failed > 0 {
		o.Tone, o.Headline = "bad", fmt.Sprintf("%s, and %s failed again", o.Headline, termtext.Count(failed))
	}
	if result.Stopped != "" {
		o.Tone, o.Detail = "bad", sentence("the replay was stopped: "+result.Stopped)
	}
	return o
}

func figuresOf(counts map[string]int) (figures []figure) {
	for name, n := range counts {
		figures = append(figures, figure{name, n})
	}
	slices.SortFunc(figures, func(a, b figure) int { return cmp.Or(b.Count-a.Count, cmp.Compare(a.Name, b.Name)) })
	return figures
}

func (c *Console) discarded(p *preview, result ops.Discarded, err error, h ops.Hooks) outcome {
	if result.Done == p.Count() {
		c.amend(p.queue, p.Preview.IDs(), "")
	} else if result.Done > 0 {
		c.amend(p.queue, nil, "Some of these have been discarded since.")
	}
	o := moved("Discarded", p.Count(), result.Outcome, result.View, err, h)
	o.HistoryID = result.HistoryID
	if result.Done+result.Undeleted > 0 {
		o.Archive = result.File
	}
	return o
}

// moved words what became of the letters of a preview. It has no headline if an
// error came before any was touched.
func moved(verb string, previewed int, result dlq.Outcome, view dlq.View, err error, h ops.Hooks) outcome {
	if err != nil && result.Done+result.Undeleted == 0 {
		return outcome{Problems: result.Problems}
	}
	o := outcome{Headline: verb + " " + termtext.Plural(result.Done, "message"), Tone: "good", Problems: result.Problems, Figures: []figure{{verb, result.Done}}}
	if result.Done < previewed {
		o.Tone, o.Headline = "warn", fmt.Sprintf("%s %s of %s", verb, termtext.Count(result.Done), termtext.Plural(previewed, "message"))
	}
	for _, f := range []figure{{"Still dead letters", result.Left()}, {"Not deleted", result.Undeleted}, {"May have been sent twice", result.MaybeDuplicated}} {
		if f.Count > 0 {
			o.Figures = append(o.Figures, f)
		}
	}
	if view.Partial && result.Done < previewed {
		h.Warn("not all of the queue could be read: %s", ops.WhyPartial(view))
	}
	return o
}

func (c *Console) restored(p *preview, result ops.Imported, err error, h ops.Hooks) outcome {
	if result.Done > 0 {
		c.amend(p.queue, nil, "An undo has since put "+termtext.Plural(result.Done, "message")+" back, which this snapshot lacks.")
	}
	o := moved("Restored", result.Selected, result.Outcome, dlq.View{}, err, h)
	o.HistoryID = result.HistoryID
	switch missing := result.Left(); {
	case missing > 0:
		o.Figures, o.Archive = []figure{{"Restored", result.Done}, {"Not restored", missing}}, p.Undo.File
		o.Detail = "The messages that were not restored are safe in the archive. Undo again to send only those."
	case result.Done > 0:
		o.Detail = "They are in " + result.To + " again, with new ids and their failure records."
	case err == nil:
		o.Detail = "Another undo has restored them since the preview."
	}
	return o
}
