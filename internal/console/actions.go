package console

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/sqsward/sqsward/internal/dlq"
	"github.com/sqsward/sqsward/internal/ops"
	"github.com/sqsward/sqsward/internal/problem"
	"github.com/sqsward/sqsward/internal/text/termtext"
)

// confirm does what was previewed. A second yes, as from a double click, leads
// to the job of the first.
func (c *Console) confirm(r *request) error {
	p, err := r.findPreview()
	if err != nil {
		return err
	}
	p.once.Lock()
	defer p.once.Unlock()
	if p.once.job != nil {
		return r.follow(p.once.job)
	}
	reason := r.reason()
	j := &job{Kind: p.Action, Title: p.Title(), Command: c.commandOf(p).flag("reason", reason), exclusive: true}
	act := map[string]func(context.Context, *job, *preview, string, ops.Hooks) (outcome, error){
		"replay": c.replay, "edit": c.replay, "discard": c.discard, "undo": c.undo, "redrive": c.runRedrive,
	}[p.Action]
	if act == nil || !p.Ready() {
		return problem.Invalidf("this preview has nothing to confirm")
	}
	if err := c.launch(j, p.queue, func(ctx context.Context, h ops.Hooks) (outcome, error) { return act(ctx, j, p, reason, h) }); err != nil {
		return err
	}
	p.once.job = j
	return r.follow(j)
}

func (c *Console) replay(ctx context.Context, _ *job, p *preview, reason string, h ops.Hooks) (outcome, error) {
	asked := ops.ReplayRequest{Sending: ops.Sending{To: p.Form.To, Rate: float64(p.Form.Rate)}, Canary: p.Form.Canary, Settle: ops.DefaultSettle(p.Form.Canary), Reason: reason}
	if asked.Canary > 0 {
		asked.Settle = cmp.Or(c.options.CountLag, asked.Settle)
	}
	result, err := c.ops.ReplayPreviewed(ctx, p.Letters, asked, h)
	var sent []string
	for _, m := range result.Messages {
		sent = append(sent, m.ID)
	}
	if result.Undeleted == 0 {
		c.forget(p.queue, sent)
	}
	o := moved("Replayed", p.Letters.Len(), result.Outcome, result.View, err, h)
	if o.Headline == "" {
		return o, err
	}
	o.HistoryID, o.Archive, o.Causes = result.HistoryID, result.Archive, figuresOf(result.FailedAgain)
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
	return o, err
}

func figuresOf(counts map[string]int) (figures []figure) {
	for name, n := range counts {
		figures = append(figures, figure{name, n})
	}
	slices.SortFunc(figures, func(a, b figure) int { return cmp.Or(b.Count-a.Count, cmp.Compare(a.Name, b.Name)) })
	return figures
}

func (c *Console) discard(ctx context.Context, _ *job, p *preview, reason string, h ops.Hooks) (outcome, error) {
	result, err := c.ops.DiscardPreviewed(ctx, p.Letters, reason, h)
	if err == nil && !result.Partial && result.Done == result.Selected {
		c.forget(p.queue, p.Letters.IDs())
	}
	o := moved("Discarded", p.Letters.Len(), result.Outcome, result.View, err, h)
	o.HistoryID = result.HistoryID
	if result.Done+result.Undeleted > 0 {
		o.Archive = result.File
	}
	return o, err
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
	for _, f := range []figure{{"Still dead letters", result.Left()}, {"Not deleted", result.Undeleted}, {"Not found", previewed - result.Selected}, {"May have been sent twice", result.MaybeDuplicated}} {
		if f.Count > 0 {
			o.Figures = append(o.Figures, f)
		}
	}
	if view.Partial {
		h.Warn("not all of the queue could be read: %s", ops.WhyPartial(view))
	} else if result.Selected < previewed && err == nil {
		o.Detail = "The messages that were not found have left the dead-letter queue since it was read."
	}
	return o
}

// previewUndo is a job, as it may have to read the queue.
func (c *Console) previewUndo(r *request) error {
	q, err := r.findDLQ("dead-letters")
	if err != nil {
		return err
	}
	p, file := &preview{Action: "undo", queue: q, Back: c.door.local(r.PostFormValue("next"))}, r.PostFormValue("file")
	j := &job{Kind: "undo check", Title: "Check the undo of a discard", exclusive: true}
	return r.start(j, q, func(ctx context.Context, h ops.Hooks) (_ outcome, err error) {
		if p.Undo, err = c.ops.On(q.Ref).PreviewUndo(ctx, file, h); err != nil {
			return outcome{}, err
		}
		p.Warnings = j.state().Warnings
		return outcome{next: c.keepPreview(p)}, nil
	})
}

func (c *Console) undo(ctx context.Context, _ *job, p *preview, reason string, h ops.Hooks) (outcome, error) {
	result, err := c.ops.UndoDiscard(ctx, p.Undo, reason, h)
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
	return o, err
}
