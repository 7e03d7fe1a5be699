package console

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/sqsward/sqsward/internal/dlq"
	"github.com/sqsward/sqsward/internal/ops"
	"github.com/sqsward/sqsward/internal/problem"
	"github.com/sqsward/sqsward/internal/text/termtext"
)

// preview is the page of a proposal. Neither is ever changed; a revision is a new one of each.
type preview struct {
	*ops.Proposal
	Editing, ByHand bool
	Form            replayForm
	Reason          string
	Again           string // why it is shown in place of an action that was confirmed
	Back            string
	queue           *queueView
}

// replayForm is what was typed, to be shown again.
type replayForm struct {
	JQ, Body, To, Rate, Canary, Workflows string
	Payload                               bool
}

func formOf(r *request) replayForm {
	field := func(name string) string { return strings.TrimSpace(r.PostFormValue(name)) }
	return replayForm{
		JQ: field("jq"), Body: unix.Replace(r.PostFormValue("body")), To: field("to"), Canary: field("canary"), Workflows: field("workflows"),
		Rate: cmp.Or(field("rate"), strconv.Itoa(ops.DefaultReplayRate)), Payload: field("payload") != "",
	}
}

// Path is the preview's page.
func (p *preview) Path() string { return "previews/" + p.ID }

// Ready reports whether there is anything to confirm.
func (p *preview) Ready() bool { return p.Refusal == nil && (!p.Editing || p.Preview.Changed > 0) }

// AsksOfWorkflows reports whether the edit meets a workflow that is half finished.
func (p *preview) AsksOfWorkflows() bool {
	return p.Form.Workflows != "" || slices.ContainsFunc(p.Preview.Problems, func(e dlq.Problem) bool { return hasHint(e.Err, problem.ChooseWorkflow) })
}

// keepPreview gives the address of the preview. Its weight allows for its edited
// bodies, and for a snapshot that only it still holds.
func (c *Console) keepPreview(p *preview) string {
	weight := 2 << 20
	if p.Letters != nil {
		weight += p.Letters.Memory() / 2
	}
	c.previews.add(p.ID, weight, p)
	if p.Editing && p.Ready() && p.Again == "" {
		return c.link(p.Path()) + "#changes"
	}
	return c.link(p.Path())
}

// propose shows what an intent would do. A mistake in its form is shown there too, with what was typed.
func (r *request) propose(p preview, intent ops.Intent, mistake error) error {
	intent.Ref = p.queue.Ref
	// An undo, a redrive and a heal look into the queue.
	op := &operation{Kind: "check", Title: "Check the " + string(intent.Action), exclusive: intent.Letters == nil && intent.Action != ops.ActCancel}
	return r.start(op, p.queue, func(ctx context.Context, h ops.Hooks) (outcome, error) {
		p.Proposal = r.ops.Propose(ctx, intent, h)
		if p.Refusal = cmp.Or(mistake, p.Refusal); ctx.Err() != nil {
			return outcome{}, ctx.Err()
		}
		return outcome{next: r.console.keepPreview(&p)}, nil
	})
}

func (c *Console) newPreview(r *request, q *queueView) error {
	action := r.PostFormValue("action")
	intent := ops.Intent{Action: map[string]ops.Action{"replay": ops.ActReplay, "edit": ops.ActReplay, "discard": ops.ActDiscard, "download": ops.ActDownload}[action]}
	s := c.snapshots.get(r.PostFormValue("snapshot"))
	switch {
	case intent.Action == "":
		return problem.Invalidf("there is no such action")
	case c.options.ReadOnly && intent.Action != ops.ActDownload:
		return errReadOnly
	case s == nil || s.arn != q.DLQ.ARN:
		return &refusal{http.StatusGone, "The console no longer has that snapshot. Open the dead letters, and choose the messages again."}
	}
	var err error
	if intent.Letters, err = r.chosen(s); err != nil {
		return err
	}
	back, _ := r.withTicks()
	p := preview{queue: q, Back: back.String(), Editing: action == "edit", Form: replayForm{Rate: strconv.Itoa(ops.DefaultReplayRate)}}
	if p.ByHand = p.Editing && intent.Letters.Len() == 1; p.ByHand {
		p.Form.Body = unix.Replace(forEditor(intent.Letters.Page(0, 1)[0].Body))
	} else if p.Editing {
		p.Form.Payload = searchOf(r).Payload
	}
	intent.Replay = ops.ReplayRequest{Sending: ops.Sending{Rate: ops.DefaultReplayRate}, Settle: ops.DefaultSettle(0)}
	return r.propose(p, intent, nil)
}

// chosen gives the ticked letters. All that a search finds have to be asked for.
func (r *request) chosen(s *snapshot) (*ops.Snapshot, error) {
	if slices.Contains(r.Form["tick"], "all") {
		found := r.console.find(r.Context(), s, searchOf(r), ops.Hooks{})
		return found.letters, found.err
	}
	if ticks := r.ticks(); len(ticks) > 0 {
		return s.At(ticks), nil
	}
	return nil, problem.Invalidf("no message is ticked; tick some, or the box for all of them")
}

func (c *Console) previewUndo(r *request, q *queueView) error {
	return r.propose(preview{queue: q, Back: r.next().String()}, ops.Intent{Action: ops.ActUndo, Archive: r.PostFormValue("file")}, nil)
}

// onPreview gives next the preview in the address.
func (c *Console) onPreview(next func(*request, *preview) error) handler {
	return func(r *request) error {
		p := c.previews.get(r.PathValue("id"))
		if p == nil {
			return &refusal{http.StatusGone, "The console no longer has this preview. Choose the messages again."}
		}
		r.showQueue(p.queue, string(p.Action))
		return next(r, p)
	}
}

func (c *Console) revisePreview(r *request, last *preview) error { return r.revise(*last, "") }

// revise proposes the same again, with whatever the form now says.
func (r *request) revise(p preview, why string) error {
	intent := p.Intent
	p.Reason, p.Again = r.reason(), why
	if !r.PostForm.Has("to") || p.Action != ops.ActReplay {
		return r.propose(p, intent, nil)
	}
	p.Form = formOf(r)
	rate, rateErr := r.number("rate", "the rate", 1, 100_000)
	canary, canaryErr := r.number("canary", "the canary", 0, 100_000)
	intent.Edit = ops.Edit{JQ: p.Form.JQ, Payload: p.Form.Payload}
	intent.Replay = ops.ReplayRequest{Sending: ops.Sending{To: p.Form.To, Rate: float64(cmp.Or(rate, ops.DefaultReplayRate))}, Canary: canary, Settle: ops.DefaultSettle(canary)}
	if intent.Replay.Workflows = p.Form.Workflows; canary > 0 {
		intent.Replay.Settle = cmp.Or(r.console.options.CountLag, intent.Replay.Settle)
	}
	if p.ByHand && p.Letters.Len() == 1 {
		if intent.Edit = (ops.Edit{Body: fromEditor(p.Form.Body, p.Letters.Page(0, 1)[0].Body)}); intent.Edit.Body == "" {
			return r.propose(p, intent, problem.Invalidf("the body is empty, which SQS does not allow"))
		}
	}
	return r.propose(p, intent, cmp.Or(rateErr, canaryErr))
}

type previewPage struct {
	*preview
	Command   command
	Warnings  []string
	Operation *operation // set once it has been confirmed
}

func (c *Console) showPreview(r *request, p *preview) error {
	page := previewPage{preview: p, Operation: c.operations.get(p.ID)}
	p.Warn(c.hooks(func(warning string) { page.Warnings = append(page.Warnings, warning) }))
	if p.Ready() {
		page.Command = c.commandOf(p)
	}
	return r.render("preview", p.Title(), page)
}

// Title says what is done, and to exactly how many.
func (p *preview) Title() string {
	verb := capital(string(p.Action))
	switch {
	case p.Cancel.Partition != "":
		return "Cancel the partition's jobs"
	case p.Action == ops.ActCancel:
		return "Cancel the job"
	case p.Action == ops.ActUndo:
		verb = "Restore"
	case p.Action == ops.ActHeal && p.Count() > 0:
		verb = "Heal up to"
	case p.Editing:
		verb = "Edit and replay"
	}
	return verb + " " + termtext.Plural(p.Count(), "message")
}

func (c *Console) download(r *request, p *preview) error {
	if p.Action != ops.ActDownload {
		return problem.Invalidf("this is not the preview of a download")
	}
	csv, extension, kind := r.PostFormValue("format") == "csv", "jsonl", "application/jsonl"
	if csv {
		extension, kind = "csv", "text/csv; charset=utf-8"
	}
	r.w.Header().Set("Content-Type", kind)
	r.w.Header().Set("Content-Disposition", fmt.Sprintf(`attachment; filename="%s-%s.%s"`, p.Letters.DLQ, p.Letters.Time.Format("20060102-150405"), extension))
	if r.ops.Download(r.Context(), p.Preview, csv, r.reason(), ops.Hooks{}, r.w) != nil {
		panic(http.ErrAbortHandler) // so that the browser does not take a part for the whole
	}
	return nil
}
