package console

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"

	"github.com/sqsward/sqsward/internal/dlq"
	"github.com/sqsward/sqsward/internal/dlq/arrivals"
	"github.com/sqsward/sqsward/internal/dlq/traits"
	"github.com/sqsward/sqsward/internal/failure"
	"github.com/sqsward/sqsward/internal/ops"
	"github.com/sqsward/sqsward/internal/store/checkpoint"
	"github.com/sqsward/sqsward/internal/store/history"
)

const causesShown = 100

// snapshot is never changed. Its id is in the address of every page that shows
// it, so a reading or an action in one tab leaves the others as they are.
type snapshot struct {
	*ops.Snapshot
	ID      string
	arn     string // of the dead-letter queue
	Handled int    // letters that this console has replayed or discarded since the reading
	Lacks   string // what else it has done to the queue since
	Colours arrivals.Palette
	// Releases are those of each error group, as the whole reading showed them.
	Releases map[string]dlq.Releases

	// These are counted once, since a live page asks every few seconds.
	ByCause, BySource, ByRelease []dlq.Group
	Arrivals                     arrivals.Chart

	searches *recent[*searchResult]
	traits   func() *later[traits.Counter] // of the error groups, compared when a page first wants them
}

func (c *Console) keepSnapshot(s *snapshot) {
	s.ID, s.searches = newID(), &recent[*searchResult]{limit: searchesKept}
	s.traits = sync.OnceValue(func() *later[traits.Counter] {
		return begin(c, nil, func() *traits.Counter {
			counter, _ := c.ops.Traits(c.ctx, s.Snapshot) // it fails only when the console stops
			return counter
		})
	})
	s.ByCause, s.BySource, s.ByRelease = s.Groups(dlq.ByCause), s.Groups(dlq.BySource), s.Groups(dlq.ByRelease)
	slices.SortFunc(s.ByRelease, func(a, b dlq.Group) int { return b.FirstSeen.Compare(a.FirstSeen) })
	if s.Colours == nil { // an action changes no colour
		s.Colours = arrivals.PaletteOf(s.ByCause)
	}
	s.Arrivals = s.Snapshot.Arrivals(s.Colours)
	c.snapshots.add(s.ID, s.Memory()+1<<20, s)
}

func (c *Console) latestSnapshot(q *queueView) *snapshot {
	return c.snapshots.latest(func(s *snapshot) bool { return s.arn == q.DLQ.ARN })
}

// amend makes a new latest snapshot, without letters that have left the queue, and with word of any other change.
func (c *Console) amend(q *queueView, gone []string, lacks string) {
	if last := c.latestSnapshot(q); last != nil && (len(gone) > 0 || lacks != "") {
		next := *last
		next.Snapshot, next.Lacks = last.Without(gone), cmp.Or(lacks, last.Lacks)
		next.Handled += last.Len() - next.Len()
		c.keepSnapshot(&next)
	}
}

// inSnapshot is the same page in another snapshot, in which its ticks and its page number mean nothing.
func inSnapshot(page *url.URL, id string) string {
	query := page.Query()
	query.Set("snapshot", id)
	query.Del("page")
	query.Del("tick")
	return (&url.URL{Path: page.Path, RawQuery: query.Encode()}).String()
}

func (c *Console) read(r *request, q *queueView) error {
	reading := ops.Reading{AllowChained: r.PostFormValue("chained") != ""}
	op := &operation{Kind: "read", Title: "Read " + q.DLQName, exclusive: true, key: fmt.Sprint("read ", q.DLQ.ARN, reading.AllowChained)}
	return r.start(op, q, func(ctx context.Context, h ops.Hooks) (outcome, error) {
		read, err := c.ops.On(q.Ref).Snapshot(ctx, reading, h)
		if err != nil {
			return outcome{}, err
		}
		read.Warnings = append(read.Warnings, op.State().Warnings...)
		s := &snapshot{Snapshot: read, arn: q.DLQ.ARN, Releases: c.ops.ReleasesOf(ctx, read)}
		c.keepSnapshot(s)
		return outcome{snapshot: s.ID}, nil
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
	s := p.Search
	kept := []any{"snapshot", p.Snapshot.ID, "cause", s.Cause, "error", s.Error, "source", s.Source, "release", s.Release, "q", s.Text, "where", s.Where, "payload", map[bool]string{true: "1"}[s.Payload]}
	return p.console.link(p.queue.Path()+"/"+page, append(kept, pairs...)...)
}

// onSnapshot gives next the snapshot in the address. If that names none, it leads to the latest.
func (c *Console) onSnapshot(next func(*request, *lettersPage) error) handler {
	return onDLQ("dead-letters", func(r *request, q *queueView) error {
		named, latest := c.snapshots.get(r.FormValue("snapshot")), c.latestSnapshot(q)
		if latest == nil {
			return r.render("unread", "Dead letters of "+q.Name, r.FormValue("snapshot") != "")
		}
		inLatest := inSnapshot(&url.URL{Path: c.door.home + r.URL.Path, RawQuery: r.URL.RawQuery}, latest.ID)
		if named == nil || named.arn != q.DLQ.ARN {
			return r.redirect(inLatest)
		}
		p := &lettersPage{Snapshot: named, Search: searchOf(r), console: c, queue: q}
		if named != latest {
			p.Newer = inLatest
		}
		return next(r, p)
	})
}

type causesPage struct {
	*lettersPage
	Causes    []dlq.Group
	Releases  []dlq.Group // the latest to begin failing first; none unless one is known
	More      int
	NoRecords string
}

// ReleasesOf calls a cause new only if all its error groups are, and back if any is.
func (p causesPage) ReleasesOf(cause dlq.Group) dlq.Releases {
	for group, releases := range p.Snapshot.Releases {
		if isOfCause(group, cause.Name) {
			cause.NewIn, cause.HealedUnder = min(cause.NewIn, releases.NewIn), max(cause.HealedUnder, releases.HealedUnder)
		}
	}
	return cause.Releases
}

func isOfCause(errorGroup, cause string) bool {
	return errorGroup == cause || strings.HasPrefix(errorGroup, cause+": ")
}

func (c *Console) causes(r *request, shared *lettersPage) error {
	shared.Search = search{}
	s, causes := shared.Snapshot, shared.Snapshot.ByCause
	p := causesPage{lettersPage: shared, Causes: causes[:min(len(causes), causesShown)]}
	if slices.ContainsFunc(causes, func(g dlq.Group) bool { return g.Last != "" }) {
		p.Releases = s.ByRelease[:min(len(s.ByRelease), groupsShown)]
	}
	p.More = len(causes) - len(p.Causes)
	if slices.ContainsFunc(causes, func(g dlq.Group) bool { return g.Name == dlq.NoRecord }) {
		p.NoRecords = c.ops.WhyNoRecords()
	}
	return r.render("causes", "Dead letters of "+shared.queue.Name, p)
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

func (c *Console) message(r *request, shared *lettersPage) error {
	p, id := messagePage{lettersPage: shared}, r.PathValue("id")
	// With no store there is no history, which is no fault of this page.
	if past, err := c.ops.History(r.Context(), ops.HistoryRequest{ID: id}, ops.Hooks{}); err == nil {
		p.Story = c.shownOf(r, past).Story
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
	var err error
	if p.Workflow, err = c.ops.WorkflowOf(r.Context(), p.Snapshot.Snapshot, p.Letter, ops.Hooks{}); err != nil {
		r.hooks().Warn("the message's workflow cannot be shown: %v", err)
	}
	if found := c.find(r.Context(), p.Snapshot, p.Search, ops.Hooks{}).letters; found != nil {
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
