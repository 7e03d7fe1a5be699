package dlq

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"time"

	"github.com/sqsward/sqsward/internal/dlq/traits"
	"github.com/sqsward/sqsward/internal/failure"
)

// OtherGroups is the group of the letters that would make too many.
const OtherGroups = "all others"

const (
	// maxGroups bounds a summary whose causes have ids in them.
	maxGroups = 1000
	// maxKinds bounds the error groups that are told apart within one group.
	maxKinds    = 1000
	exampleSize = 300
)

// Grouping names the group of a summary that a letter counts in.
type Grouping func(Letter) string

// ByCause groups letters by why they failed.
func ByCause(l Letter) string { return l.Cause }

// BySource groups letters by the queue they failed in.
func BySource(l Letter) string { return cmp.Or(l.Source, "unknown source") }

// ByStep groups letters by the workflow step that failed.
func ByStep(l Letter) string {
	if l.Record == nil {
		return l.Cause
	}
	return cmp.Or(l.Last().Step, "no step")
}

// Summary counts letters in groups. The zero value is ready for use.
type Summary struct {
	Total      int
	WithRecord int
	Stated     int // have no record, and state their own cause
	groups     map[string]*groupCount
	releases   releaseTimes
}

// Group is the letters that have something in common, such as their cause.
type Group struct {
	Name      string    `json:"name"`
	Key       string    `json:"key,omitempty"` // of an error group
	Count     int       `json:"count"`
	FirstSeen time.Time `json:"first_seen,omitzero"`
	LastSeen  time.Time `json:"last_seen,omitzero"`
	ExpiresAt time.Time `json:"expires_at,omitzero"` // of the first to go
	// Kinds is how many error groups its letters are in, counted up to 1,000.
	Kinds   int     `json:"error_kinds"`
	Example Example `json:"example"` // the latest with the commonest error
	Releases
	// Traits are what the letters of an error group have in common. They quote bodies, so JSON leaves them out.
	Traits []traits.Trait `json:"-"`
}

// Example stands for a group. Its texts are cut short.
type Example struct {
	ID     string `json:"id"`
	Error  string `json:"error,omitempty"`
	Detail string `json:"detail,omitempty"` // from the handler's answer or stderr
	Body   string `json:"-"`
	Count  int    `json:"count"` // letters of the group with the same error
}

// MarshalJSON gives a form that can be shared: no body, and the error without the
// addresses and ids that it may quote from one.
func (e Example) MarshalJSON() ([]byte, error) {
	type plain Example
	e.Error, e.Detail = failure.FoldIDs(e.Error), failure.FoldIDs(e.Detail)
	return json.Marshal(plain(e))
}

// groupCount is a group in the making.
type groupCount struct {
	Group
	kinds    map[string]*errorKind
	releases releaseTimes
}

type errorKind struct {
	count   int
	latest  time.Time
	example Example
}

// AddTo counts a letter in a group that the caller has chosen.
func (s *Summary) AddTo(name string, l Letter) {
	if s.groups == nil {
		s.groups = map[string]*groupCount{}
	}
	s.Total++
	if l.Record != nil {
		s.WithRecord++
	} else if l.Stated != nil {
		s.Stated++
	}
	if s.groups[name] == nil && len(s.groups) >= maxGroups {
		name = OtherGroups
	}
	if s.groups[name] == nil {
		s.groups[name] = &groupCount{Group: Group{Name: name}, kinds: map[string]*errorKind{}}
	}
	s.groups[name].add(l)
	s.releases.add(l)
}

func (g *groupCount) add(l Letter) {
	failed := l.FailedAt()
	g.Count++
	g.releases.add(l)
	g.FirstSeen, g.ExpiresAt = earlier(g.FirstSeen, failed), earlier(g.ExpiresAt, l.ExpiresAt)
	if failed.After(g.LastSeen) {
		g.LastSeen = failed
	}
	name := ByError(l)
	kind := g.kinds[name]
	if kind == nil {
		if len(g.kinds) >= maxKinds {
			return
		}
		kind = &errorKind{}
		g.kinds[name] = kind
	}
	kind.count++
	if kind.count == 1 || failed.After(kind.latest) {
		kind.latest = failed
		kind.example = Example{ID: l.ID, Error: failure.Cap(l.Failure().Error, exampleSize), Detail: failure.Cap(l.Last().Words(), exampleSize), Body: failure.Cap(l.Body, exampleSize)}
	}
}

func (g *groupCount) group() Group {
	commonest := slices.MaxFunc(slices.Collect(maps.Values(g.kinds)), func(a, b *errorKind) int {
		return cmp.Or(a.count-b.count, a.latest.Compare(b.latest), cmp.Compare(a.example.ID, b.example.ID))
	})
	group := g.Group
	group.Kinds, group.Example = len(g.kinds), commonest.example
	group.Example.Count = commonest.count
	return group
}

// earlier takes the zero time for unknown.
func earlier(a, b time.Time) time.Time {
	if a.IsZero() || (!b.IsZero() && b.Before(a)) {
		return b
	}
	return a
}

// Groups lists the groups, largest first.
func (s *Summary) Groups() []Group {
	groups := make([]Group, 0, len(s.groups))
	for _, g := range s.groups {
		g.Releases = g.releases.among(&s.releases)
		groups = append(groups, g.group())
	}
	slices.SortFunc(groups, func(a, b Group) int { return cmp.Or(b.Count-a.Count, cmp.Compare(a.Name, b.Name)) })
	return groups
}
