package console

import (
	"context"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/sqsward/sqsward/internal/dlq"
	"github.com/sqsward/sqsward/internal/failure"
	"github.com/sqsward/sqsward/internal/ops"
	"github.com/sqsward/sqsward/internal/store/checkpoint"
	"github.com/sqsward/sqsward/internal/store/history"
)

const (
	lettersPerPage = 50
	causesShown    = 100
	groupsShown    = 8
)

// snapshot is never changed. Its id is in the address of every page that shows
// it, so a reading or an action in one tab leaves the others as they are.
type snapshot struct {
	*ops.Snapshot
	ID      string
	arn     string // of the dead-letter queue
	Handled int    // letters that this console has replayed or discarded since the reading
	Colours palette

	searches *recent[*searchResult]
}

func (*snapshot) pinned() bool { return false }

func (c *Console) keepSnapshot(s *snapshot) {
	s.ID, s.searches = newID(), &recent[*searchResult]{limit: searchesKept}
	c.snapshots.add(s.ID, s.Memory()+1<<20, s)
}

func (c *Console) latestSnapshot(q *queueView) *snapshot {
	return c.snapshots.latest(func(s *snapshot) bool { return s.arn == q.DLQ.ARN })
}

// forget makes a new latest snapshot, without letters that have left the queue.
func (c *Console) forget(q *queueView, ids []string) {
	if last := c.latestSnapshot(q); last != nil && len(ids) > 0 {
		next := *last
		next.Snapshot = last.Without(ids)
		next.Handled += last.Len() - next.Len()
		c.keepSnapshot(&next)
	}
}

func (c *Console) read(r *request) error {
	q, err := r.findDLQ("dead-letters")
	if err != nil {
		return err
	}
	if reading := c.jobs.latest(func(j *job) bool { return j.holds(q) && j.Kind == "read" }); reading != nil {
		return r.follow(reading)
	}
	next, _ := url.Parse(c.door.local(r.PostFormValue("next"))) // local gives a valid address
	if !strings.HasPrefix(next.Path, c.door.address.Path+"/"+q.Path()+"/") {
		next = &url.URL{Path: c.door.address.Path + "/" + q.Path() + "/dead-letters"}
	}
	reading := ops.Reading{AllowChained: r.PostFormValue("chained") != ""}
	return r.start(&job{Kind: "read", Title: "Read " + q.DLQName, exclusive: true}, q, func(ctx context.Context, h ops.Hooks) (outcome, error) {
		var warnings []string
		progress := h.Progress
		h = c.hooks(func(warning string) { warnings = append(warnings, warning) })
		h.Progress = progress
		read, err := c.ops.On(q.Ref).Snapshot(ctx, reading, h)
		if err != nil {
			return outcome{}, err
		}
		read.Warnings = append(read.Warnings, warnings...)
		s := &snapshot{Snapshot: read, arn: q.DLQ.ARN, Colours: paletteOf(read.Causes())}
		c.keepSnapshot(s)
		query := next.Query()
		query.Set("snapshot", s.ID)
		query.Del("page")
		next.RawQuery = query.Encode()
		return outcome{next: next.String()}, nil
	})
}

// lettersPage is what the pages of a snapshot share.
type lettersPage struct {
	Snapshot *snapshot
	Newer    string // the same page in a later snapshot, if there is one
	Search   search
	console  *Console
	queue    *queueView
}

// Link keeps the snapshot and the search, but for the pairs that it is given.
func (p lettersPage) Link(page string, pairs ...any) string {
	s, changed := p.Search, map[any]any{}
	for pair := range slices.Chunk(pairs, 2) {
		changed[pair[0]] = pair[1]
	}
	kept := map[any]any{"snapshot": p.Snapshot.ID, "cause": s.Cause, "error": s.Error, "q": s.Text, "where": s.Where, "payload": map[bool]string{true: "1"}[s.Payload]}
	for name, value := range kept {
		if _, ok := changed[name]; !ok {
			pairs = append(pairs, name, value)
		}
	}
	return p.console.link(p.queue.Path()+"/"+page, pairs...)
}

// findSnapshot answers the request itself, and gives nil, if there is none to show
// or the address does not yet name it.
func (r *request) findSnapshot() (*lettersPage, error) {
	c := r.console
	q, err := r.findDLQ("dead-letters")
	if err != nil {
		return nil, err
	}
	named, latest := c.snapshots.get(r.FormValue("snapshot")), c.latestSnapshot(q)
	if latest == nil {
		return nil, r.render("unread", "Dead letters of "+q.Name, r.FormValue("snapshot") != "")
	}
	query := r.URL.Query()
	query.Set("snapshot", latest.ID)
	inLatest := (&url.URL{Path: c.door.address.Path + r.URL.Path, RawQuery: query.Encode()}).String()
	if named == nil || named.arn != q.DLQ.ARN {
		return nil, r.redirect(inLatest)
	}
	p := &lettersPage{Snapshot: named, Search: searchOf(r), console: c, queue: q}
	if named != latest {
		p.Newer = inLatest
	}
	return p, nil
}

type causesPage struct {
	*lettersPage
	Causes    []*ops.Tally
	More      int
	Arrivals  chart
	NoRecords string
}

func (c *Console) causes(r *request) error {
	shared, err := r.findSnapshot()
	if shared == nil {
		return err
	}
	shared.Search = search{}
	s, causes := shared.Snapshot, shared.Snapshot.Causes()
	p := causesPage{lettersPage: shared, Causes: causes[:min(len(causes), causesShown)], Arrivals: arrivalsChart(s.Snapshot, s.Colours)}
	p.More = len(causes) - len(p.Causes)
	if slices.ContainsFunc(causes, func(t *ops.Tally) bool { return t.Name == dlq.NoRecord }) {
		p.NoRecords = c.ops.WhyNoRecords()
	}
	return r.render("causes", "Dead letters of "+shared.queue.Name, p)
}

type messagesPage struct {
	*lettersPage
	Err                   error // of the search
	Total, First, Last    int
	Previous, Next        int // page numbers; zero if there is none
	Letters               []*ops.Kept
	Groups                []*ops.Tally
	MoreGroups            int
	ErrorGroup, AllGroups string
}

func (c *Console) messages(r *request) error {
	shared, err := r.findSnapshot()
	if shared == nil {
		return err
	}
	p, title := messagesPage{lettersPage: shared}, "Messages in "+shared.queue.DLQName
	found, err := r.find(p.Snapshot, p.Search.selection(p.Snapshot), r.hooks())
	if err != nil {
		p.Err, r.status = err, http.StatusBadRequest
		return r.render("messages", title, p)
	}
	p.Total = found.Len()
	pages := max((p.Total+lettersPerPage-1)/lettersPerPage, 1)
	number, _ := strconv.Atoi(r.FormValue("page")) // anything else is the first
	number = min(max(number, 1), pages)
	p.Letters = found.Page((number-1)*lettersPerPage, lettersPerPage)
	p.First, p.Last, p.Previous = (number-1)*lettersPerPage+1, (number-1)*lettersPerPage+len(p.Letters), number-1
	if number < pages {
		p.Next = number + 1
	}
	groups, shown := found.ErrorGroups(), groupsShown
	if r.FormValue("groups") != "" {
		shown = causesShown
	} else if len(groups) > shown {
		p.AllGroups = p.Link("messages", "groups", "more")
	}
	if p.Search.Error == "" {
		p.Groups = groups[:min(len(groups), shown)]
		p.MoreGroups = len(groups) - len(p.Groups)
	} else if len(groups) > 0 {
		p.ErrorGroup = groups[0].Name
	}
	return r.render("messages", title, p)
}

type messagePage struct {
	*lettersPage
	Letter         *ops.Kept
	Payload        dlq.Payload
	Attempts       []failure.Attempt // the newest first
	Workflow       *checkpoint.Checkpoint
	Story          []history.Step
	Previous, Next string // the ids beside it in the search
}

func (c *Console) message(r *request) error {
	shared, err := r.findSnapshot()
	if shared == nil {
		return err
	}
	p, id := messagePage{lettersPage: shared}, r.PathValue("id")
	// With no store there is no history, which is no fault of this page.
	if past, err := c.ops.History(r.Context(), ops.HistoryRequest{ID: id}, ops.Hooks{}); err == nil {
		p.Story = past.Story
	} else if statusOf(err) != http.StatusBadRequest {
		r.hooks().Warn("the message's history cannot be shown: %v", err)
	}
	at := p.Snapshot.Index(id)
	if at < 0 {
		r.status = http.StatusNotFound
		return r.render("message", "Message not found", p)
	}
	p.Letter = p.Snapshot.Page(at, 1)[0]
	p.Payload = c.ops.Payload(p.Letter)
	if p.Letter.Record != nil {
		p.Attempts = slices.Clone(p.Letter.Record.Attempts)
		slices.Reverse(p.Attempts)
	}
	if p.Workflow, err = c.ops.WorkflowOf(r.Context(), p.Snapshot.Snapshot, p.Letter, ops.Hooks{}); err != nil {
		r.hooks().Warn("the message's workflow cannot be shown: %v", err)
	}
	if found, err := r.find(p.Snapshot, p.Search.selection(p.Snapshot), ops.Hooks{}); err == nil {
		at := found.Index(id)
		if at > 0 {
			p.Previous = found.Page(at-1, 1)[0].ID
		}
		if at >= 0 && at+1 < found.Len() {
			p.Next = found.Page(at+1, 1)[0].ID
		}
	}
	return r.render("message", "Message "+id, p)
}
