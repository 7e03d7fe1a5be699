package console

import (
	"slices"
	"strconv"
	"strings"

	"github.com/sqsward/sqsward/internal/ops"
	"github.com/sqsward/sqsward/internal/store/history"
)

const entriesPerPage = 100

type historyPage struct {
	ID      string
	Path    string
	Entries []historyRow // the newest first
	Story   []history.Step
	Next    int
	Err     error
}

type historyRow struct {
	history.Entry
	View *queueView // nil if the console does not show its queue
}

// history is that of one queue, or of all if q is nil.
func (c *Console) history(r *request, q *queueView) error {
	o, p := c.ops, historyPage{ID: strings.TrimSpace(r.FormValue("id")), Path: "history"}
	if q == nil {
		r.page.Tab = "history"
	} else {
		o, p.Path = o.On(q.Ref), q.Path()+"/history"
	}
	past, err := o.History(r.Context(), ops.HistoryRequest{ID: p.ID}, r.hooks())
	if p.ID != "" || c.options.Discover {
		past = c.shownOf(r, past)
	}
	p.Story, p.Err = past.Story, err
	slices.Reverse(past.Entries)
	number, _ := strconv.Atoi(r.FormValue("page")) // anything else is the first
	number = min(max(number, 1), len(past.Entries)/entriesPerPage+1)
	entries := past.Entries[(number-1)*entriesPerPage:]
	if len(entries) > entriesPerPage {
		entries, p.Next = entries[:entriesPerPage], number+1
	}
	views := c.watch.look(r.Context()).Views
	for _, e := range entries {
		row := historyRow{Entry: e}
		if i := slices.IndexFunc(views, func(q *queueView) bool { return q.isSubjectOf(e) }); i >= 0 {
			row.View = views[i]
		}
		p.Entries = append(p.Entries, row)
	}
	return r.render("history", "History", p)
}

// shownOf leaves out what was done to queues that this console does not show.
func (c *Console) shownOf(r *request, past ops.History) ops.History {
	views := c.watch.look(r.Context()).Views
	foreign := func(e history.Entry) bool {
		named := c.options.Discover && strings.HasPrefix(e.Queue, c.options.Prefix) // it may since have been deleted
		return !named && !slices.ContainsFunc(views, func(q *queueView) bool { return q.isSubjectOf(e) })
	}
	past.Entries = slices.DeleteFunc(past.Entries, foreign)
	past.Story = slices.DeleteFunc(past.Story, func(step history.Step) bool { return foreign(step.Entry) })
	return past
}

func (q *queueView) isSubjectOf(e history.Entry) bool {
	return slices.ContainsFunc([]*ops.QueueFigures{q.Source, q.DLQ}, func(f *ops.QueueFigures) bool {
		return f != nil && f.Name == e.Queue && slices.Contains(e.Queues, f.ARN)
	})
}
