package console

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/sqsward/sqsward/internal/ops"
	"github.com/sqsward/sqsward/internal/problem"
	"github.com/sqsward/sqsward/internal/text/termtext"
	"github.com/sqsward/sqsward/redrive"
)

// preview is an action that waits for a yes. It is never changed, and is done at
// most once; a revision is a new preview.
type preview struct {
	ID     string
	Action string // replay, edit, discard, download, undo or redrive
	Back   string
	queue  *queueView
	once   *confirmation // shared with its revisions

	// These are of an action on letters.
	Selected *ops.Snapshot
	Letters  *ops.Preview // less those on which the edit fails
	By       ops.Selection
	Form     replayForm
	Warnings []string
	Err      error // why it cannot be confirmed

	Undo    *ops.Undo
	Redrive ops.RedriveRequest
	Plan    redrive.Plan
}

type confirmation struct {
	sync.Mutex
	job *job
}

// replayForm is what was typed, to be shown again.
type replayForm struct {
	JQ, Body, To    string
	Payload, ByHand bool
	Rate, Canary    int
}

func (*preview) pinned() bool { return false }

// Path is the preview's page.
func (p *preview) Path() string { return "previews/" + p.ID }

// Ready reports whether there is anything to confirm.
func (p *preview) Ready() bool {
	empty := (p.Letters != nil && p.Letters.Len() == 0) || (p.Undo != nil && len(p.Undo.IDs) == 0)
	return p.Err == nil && !empty && (p.Action != "edit" || p.Letters.Changed > 0)
}

// keepPreview gives the address of the preview. Its weight allows for a snapshot
// that only it still holds.
func (c *Console) keepPreview(p *preview) string {
	p.ID, p.once = newID(), cmp.Or(p.once, &confirmation{})
	c.previews.add(p.ID, 2<<20+weightOf(p.Selected)/4, p)
	return c.link(p.Path())
}

func weightOf(s *ops.Snapshot) int {
	if s == nil {
		return 0
	}
	return s.Memory()
}

// newPreview takes the ticked letters, or else all that the search finds.
func (c *Console) newPreview(r *request) error {
	q, err := r.findDLQ("dead-letters")
	if err != nil {
		return err
	}
	p := &preview{Action: r.PostFormValue("action"), queue: q, Back: c.door.local(r.PostFormValue("next")), Form: replayForm{Rate: ops.DefaultReplayRate}}
	s := c.snapshots.get(r.PostFormValue("snapshot"))
	switch {
	case !slices.Contains([]string{"replay", "edit", "discard", "download"}, p.Action):
		return problem.Invalidf("there is no such action")
	case c.options.ReadOnly && p.Action != "download":
		return errReadOnly
	case s == nil || s.arn != q.DLQ.ARN:
		return &refusal{http.StatusGone, "The console no longer has that snapshot. Open the dead letters, and choose the messages again."}
	}
	p.By = searchOf(r).selection(s)
	if ticked := r.PostForm["id"]; len(ticked) > 0 {
		p.By = ops.Selection{IDs: ticked}
	}
	if p.Selected, err = r.find(s, p.By, r.hooks()); err != nil {
		return err
	}
	if p.Letters, err = c.ops.Preview(r.Context(), p.Selected, ops.Edit{}, r.hooks()); err != nil {
		return err
	}
	p.Form.Payload, p.Warnings = searchOf(r).Payload, r.page.Warnings
	if p.Action == "edit" && p.Selected.Len() == 1 {
		p.Form.ByHand, p.Form.Body = true, forEditor(p.Selected.Page(0, 1)[0].Body)
	}
	return r.redirect(c.keepPreview(p))
}

func (r *request) findPreview() (*preview, error) {
	p := r.console.previews.get(r.PathValue("id"))
	if p == nil {
		return nil, &refusal{http.StatusGone, "The console no longer has this preview. Choose the messages again."}
	}
	r.showQueue(p.queue, p.Action)
	return p, nil
}

// revisePreview keeps what was typed even if it is wrong, and says why it is.
func (c *Console) revisePreview(r *request) error {
	last, err := r.findPreview()
	if err != nil {
		return err
	}
	if last.Action != "replay" && last.Action != "edit" {
		return problem.Invalidf("only a replay can be revised")
	}
	p := *last
	p.Err = c.revise(r, &p)
	p.Warnings = r.page.Warnings
	if p.Action == "edit" && p.Err == nil {
		return r.redirect(c.keepPreview(&p) + "#changes")
	}
	return r.redirect(c.keepPreview(&p))
}

func (c *Console) revise(r *request, p *preview) error {
	form := &p.Form
	form.JQ, form.Body, form.To = strings.TrimSpace(r.PostFormValue("jq")), r.PostFormValue("body"), strings.TrimSpace(r.PostFormValue("to"))
	form.Payload = r.PostFormValue("payload") != ""
	var rateErr, canaryErr error
	form.Rate, rateErr = r.number("rate", "the rate", 1, 100_000)
	form.Rate = cmp.Or(form.Rate, ops.DefaultReplayRate)
	form.Canary, canaryErr = r.number("canary", "the canary", 0, 100_000)
	edit := ops.Edit{JQ: form.JQ, Payload: form.Payload}
	if form.ByHand {
		edit = ops.Edit{Body: fromEditor(form.Body, p.Selected.Page(0, 1)[0].Body)}
		if original := p.Selected.Page(0, 1)[0].Body; edit.Body == "" {
			return problem.Invalidf("the body is empty, which SQS does not allow")
		} else if compacted(original) != "" && compacted(edit.Body) == "" {
			r.hooks().Warn("the body was valid JSON, and after this edit it is not")
		}
	}
	letters, err := c.ops.Preview(r.Context(), p.Selected, edit, r.hooks())
	if err == nil {
		p.Letters = letters
	}
	return cmp.Or(err, rateErr, canaryErr)
}

type previewPage struct {
	*preview
	Command command
	Job     *job // set once it has been confirmed
}

func (c *Console) showPreview(r *request) error {
	p, err := r.findPreview()
	if err != nil {
		return err
	}
	p.once.Lock()
	confirmed := p.once.job
	p.once.Unlock()
	r.page.Warnings = append(r.page.Warnings, p.Warnings...)
	return r.render("preview", p.Title(), previewPage{p, c.commandOf(p), confirmed})
}

// Title says what is done, and to exactly how many.
func (p *preview) Title() string {
	switch p.Action {
	case "redrive":
		return "Redrive " + termtext.Plural(p.Plan.Depth, "message")
	case "undo":
		return "Restore " + termtext.Plural(len(p.Undo.IDs), "message")
	case "edit":
		return "Edit and replay " + termtext.Plural(p.Letters.Len(), "message")
	}
	return capital(p.Action) + " " + termtext.Plural(p.Letters.Len(), "message")
}

func (c *Console) download(r *request) error {
	p, err := r.findPreview()
	if err != nil {
		return err
	}
	if p.Action != "download" {
		return problem.Invalidf("this is not the preview of a download")
	}
	csv, extension, kind := r.PostFormValue("format") == "csv", "jsonl", "application/jsonl"
	if csv {
		extension, kind = "csv", "text/csv; charset=utf-8"
	}
	r.w.Header().Set("Content-Type", kind)
	r.w.Header().Set("Content-Disposition", fmt.Sprintf(`attachment; filename="%s-%s.%s"`, p.Letters.DLQ, p.Letters.Time.Format("20060102-150405"), extension))
	if c.ops.Download(r.Context(), p.Letters, csv, r.reason(), ops.Hooks{}, r.w) != nil {
		panic(http.ErrAbortHandler) // so that the browser does not take a part for the whole
	}
	return nil
}
