package console

import (
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sqsward/sqsward/internal/dlq"
	"github.com/sqsward/sqsward/internal/dlq/traits"
	"github.com/sqsward/sqsward/internal/ops"
)

const (
	lettersPerPage = 50
	groupsShown    = 8
)

type messagesPage struct {
	*lettersPage
	Err                error // of the search
	Total, First, Last int
	Previous, Next     int // page numbers; zero if there is none
	Letters            []*ops.Kept
	// Ticked has the places of all ticked letters, and Elsewhere those on other pages.
	Ticked, Elsewhere map[int]bool
	All               bool // every letter of the search is chosen

	Groups     []dlq.Group
	MoreGroups int
	AllGroups  string
	Comparing  bool // the groups' traits are not known yet
}

func (c *Console) messages(r *request, shared *lettersPage) error {
	if shared.Search.Where != "" && shared.Snapshot.searches.get(shared.Search.key()) == nil {
		return r.startSearch(shared)
	}
	p, title := messagesPage{lettersPage: shared, All: r.FormValue("tick") == "all"}, "Messages in "+shared.queue.DLQName
	result := c.find(r.Context(), p.Snapshot, p.Search, ops.Hooks{})
	if r.page.Warnings = append(r.page.Warnings, result.warnings...); result.err != nil {
		p.Err, r.status = result.err, http.StatusBadRequest
		return r.render("messages", title, p)
	}
	p.turnTo(r, result.letters)
	groups, shown := result.groups(), groupsShown
	if r.FormValue("groups") != "" {
		shown = causesShown
	} else if len(groups) > shown {
		p.AllGroups = p.Link("messages", "groups", "more")
	}
	p.Groups = slices.Clone(groups[:min(len(groups), shown)])
	p.MoreGroups = len(groups) - len(p.Groups)
	common := p.Snapshot.traits().within(50 * time.Millisecond)
	p.Comparing = common == nil
	for i, g := range p.Groups {
		if common != nil {
			p.Groups[i].Traits = common.Of(g.Name)
		}
	}
	return r.render("messages", title, p)
}

func (p *messagesPage) turnTo(r *request, found *ops.Snapshot) {
	p.Total = found.Len()
	pages := max((p.Total+lettersPerPage-1)/lettersPerPage, 1)
	number, _ := strconv.Atoi(r.FormValue("page")) // anything else is the first
	number = min(max(number, 1), pages)
	p.Letters = found.Page((number-1)*lettersPerPage, lettersPerPage)
	p.First, p.Last, p.Previous = (number-1)*lettersPerPage+1, (number-1)*lettersPerPage+len(p.Letters), number-1
	if number < pages {
		p.Next = number + 1
	}
	p.Ticked, p.Elsewhere = r.ticks(), r.ticks()
	for _, k := range p.Letters {
		delete(p.Elsewhere, k.Place)
	}
}

// Colour is that of an error group's cause.
func (p messagesPage) Colour(group string) int {
	return 1 + slices.IndexFunc(p.Snapshot.Colours, func(cause string) bool { return isOfCause(group, cause) })
}

// Having is the address of the letters with a trait: those of one error group, or all.
func (p messagesPage) Having(t traits.Trait, errorKey string) string {
	p.lettersPage = &lettersPage{Snapshot: p.Snapshot, Search: search{Error: errorKey, Where: t.Where, Payload: t.Payload}, console: p.console, queue: p.queue}
	return p.Link("messages")
}

// ticks are places in a snapshot, which take less of an address than ids would.
func (r *request) ticks() map[int]bool {
	places := map[int]bool{}
	for tick := range strings.SplitSeq(strings.Join(r.Form["tick"], "."), ".") {
		if place, err := strconv.Atoi(tick); err == nil {
			places[place] = true
		}
	}
	return places
}

// withTicks is the page that a form came from, as it was when it was sent.
func (r *request) withTicks() (*url.URL, url.Values) {
	page := r.next()
	query := page.Query()
	query.Del("tick")
	if ticks := r.PostForm["tick"]; slices.Contains(ticks, "all") {
		query.Set("tick", "all")
	} else if len(ticks) > 0 {
		query.Set("tick", strings.Join(ticks, "."))
	}
	page.RawQuery = query.Encode()
	return page, query
}

func (c *Console) turnPage(r *request) error {
	page, query := r.withTicks()
	query.Set("page", r.PostFormValue("page"))
	page.RawQuery = query.Encode()
	return r.redirect(page.String())
}
