package ops

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"

	"github.com/sqsward/sqsward/internal/dlq"
	"github.com/sqsward/sqsward/internal/dlq/archive"
	"github.com/sqsward/sqsward/internal/problem"
	"github.com/sqsward/sqsward/internal/store/history"
	"github.com/sqsward/sqsward/internal/text/termtext"
)

// examplesShown is how many changes, and how many problems, a preview keeps.
const examplesShown = 5

// Edit changes the bodies of a replay. The zero value changes nothing.
type Edit struct {
	JQ      string
	Payload bool   // run JQ inside a body's envelopes
	Body    string // in place of JQ, the whole new body of a single letter
}

// Preview is exactly the letters that an action will take. Others stay where they
// are, even if they have arrived since and would match the same search.
type Preview struct {
	*Snapshot
	Edit         Edit
	Destinations map[string]int // of a replay
	Changed      int            // of the letters, by the edit
	Changes      []Change       // the first few
	// Skipped letters were selected, and cannot be replayed.
	Skipped  int
	Problems []dlq.Problem // the first few
	// Unfinished are the workflows that a discard leaves half done.
	Unfinished []dlq.Unfinished

	sending map[string]sending // by id
}

// sending is what a replay does with one letter. The body is empty unless it is edited.
type sending struct{ to, body string }

// Change is what an edit does to one body.
type Change struct{ ID, Before, After string }

func (e Edit) editor() Editor {
	if e.Body == "" {
		return nil
	}
	return func(context.Context, dlq.Letter) (string, error) { return e.Body, nil }
}

// preview puts the letters of a snapshot through the checks that the action's own
// reading makes. It receives no message. The result is valid whatever the error.
func (o *Ops) preview(ctx context.Context, intent Intent, h Hooks) (*Preview, error) {
	p := &Preview{Snapshot: intent.Letters, Edit: intent.Edit}
	t, err := o.triage(ctx, Reading{}, h)
	switch {
	case err != nil || p.Len() == 0 || intent.Action == ActDownload:
		return p, err
	case intent.Action == ActDiscard:
		t.previewDiscard(ctx, p)
	default:
		err = t.previewReplay(ctx, p, intent.Replay)
	}
	if intent.Action == ActDiscard || intent.Edit != (Edit{}) || intent.Replay.To != "" {
		check := p.queue.refusingOtherSources(p.By)
		for _, k := range p.letters {
			err = cmp.Or(err, check(k.Letter))
		}
	}
	named := p.queue.via.Address.Name
	if others := p.filter(func(k *Kept) bool { return named != "" && k.Source != "" && k.Source != named }).Len(); others > 0 && err == nil {
		h.warnf("%s is shared, and %s of these failed in other queues than %s", p.DLQ, termtext.Count(others), named)
	}
	return p, cmp.Or(err, o.refuseDuringRedrive(ctx, p.queue))
}

func (t *triage) previewDiscard(ctx context.Context, p *Preview) {
	workflows := t.workflows()
	for _, k := range p.letters {
		workflows.Add(k.Letter)
	}
	var unreadable error
	p.Unfinished, unreadable = workflows.Unfinished(ctx)
	t.warnOfWorkflows(nil, unreadable)
}

func (t *triage) previewReplay(ctx context.Context, p *Preview, r ReplayRequest) error {
	if body := p.Edit.Body; body != "" {
		if p.Len() != 1 || p.Edit.JQ != "" || p.Edit.Payload {
			return problem.Invalidf("a new body is for a single message; change several with a jq expression")
		}
		if json.Valid([]byte(p.letters[0].Body)) && !json.Valid([]byte(body)) {
			t.warnf("the body was valid JSON, and after this edit it is not")
		}
	}
	r.Edit, r.Payload = p.Edit.JQ, p.Edit.Payload
	replay, queue, err := t.newReplay(ctx, r, p.Edit.editor())
	if err != nil {
		return err
	}
	p.Destinations, p.sending = map[string]int{}, map[string]sending{}
	err = replay.Preview(ctx, queue.via.SQS, queue.Info, p.asReceived(), func(l dlq.Letter, out dlq.Outgoing, err error) {
		if err != nil {
			p.Skipped++
			p.Problems = appendExample(p.Problems, dlq.Problem{ID: l.ID, Reason: err.Error(), Err: err})
			return
		}
		p.sending[l.ID] = sending{out.To.Name, out.Edited}
		p.Destinations[out.To.Name]++
		if out.Edited != "" {
			p.Changed++
			p.Changes = appendExample(p.Changes, Change{l.ID, l.Body, out.Edited})
		}
	})
	if err == nil {
		p.Snapshot = p.filter(func(k *Kept) bool { return p.sending[k.ID].to != "" })
	}
	return err
}

// missingLetters ends an action that did not find all the letters of its preview.
type missingLetters struct {
	found []string
	of    int
	view  dlq.View
}

func (e *missingLetters) Error() string {
	missing := fmt.Sprintf("%s of the %s", termtext.Count(e.of-len(e.found)), termtext.Plural(e.of, "message"))
	if e.view.Partial {
		return missing + " cannot be reached now: " + WhyPartial(e.view)
	}
	return missing + " left the dead-letter queue, or changed, after it was read"
}

// review compares the plan of the action's own reading with the preview.
func (p *Preview) review(plan Plan) error {
	var found []string
	for out, err := range plan.Letters {
		if err != nil {
			return err
		}
		if p.sending[out.ID] == (sending{out.To.Name, out.Edited}) {
			found = append(found, out.ID)
		}
	}
	if len(found) < p.Len() {
		return &missingLetters{found, p.Len(), plan.View}
	}
	return nil
}

func appendExample[T any](examples []T, next T) []T {
	if len(examples) == examplesShown {
		return examples
	}
	return append(examples, next)
}

// reading refuses an empty preview, whose selection would be the whole queue.
func (p *Preview) reading() (Reading, error) {
	if p.Len() == 0 {
		return Reading{}, problem.Invalidf("no message is selected")
	}
	// Whoever read a chained queue for the snapshot has accepted that.
	return Reading{Selection: Selection{IDs: p.IDs(), words: p.describe()}, AllowChained: p.Chained()}, nil
}

func (p *Preview) describe() string {
	return fmt.Sprintf("%s (%s as read at %s)", cmp.Or(p.By.describe(), "all"), termtext.Plural(p.Len(), "message"), p.Time.Format("Jan 2 15:04:05 MST"))
}

// replayPreviewed sends the very bodies that were shown, since an edit may read the clock.
func (o *Ops) replayPreviewed(ctx context.Context, p *Preview, r ReplayRequest, reason string, h Hooks) (_ Replayed, err error) {
	if r.Reading, err = p.reading(); err != nil {
		return Replayed{}, err
	}
	var editor Editor
	if r.Edit, r.Reason = "", reason; p.Changed > 0 {
		r.EditNote = cmp.Or(p.Edit.JQ, "by hand")
		editor = func(_ context.Context, l dlq.Letter) (string, error) {
			return cmp.Or(p.sending[l.ID].body, l.Body), nil
		}
	}
	return o.Replay(ctx, r, h, editor)
}

// Download writes the letters of a preview as an export, and records that in the
// history. It receives no message.
func (o *Ops) Download(ctx context.Context, p *Preview, csv bool, reason string, h Hooks, w io.Writer) (err error) {
	record := o.newRecording(h, p.queue.via, p.queue.Address, history.Entry{Kind: history.Download, Reason: reason, Selection: p.describe()})
	record.begin(ctx)
	written := dlq.Outcome{Selected: p.Len()}
	defer func() {
		record.count(written, false)
		record.end(ctx, err, nil)
	}()
	out := archive.NewWriter(w)
	if csv {
		if out, err = archive.NewCSVWriter(w); err != nil {
			return err
		}
	}
	for _, k := range p.letters {
		if err := out.Write(k.Letter); err != nil {
			return err
		}
		written.Done++
	}
	return out.Flush()
}
