package dlq

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/sqsward/sqsward/internal/text/termtext"
)

// ErrTimeLimit marks a condition or an edit that did not end. It ends the work,
// which would otherwise wait as long for every letter.
var ErrTimeLimit = errors.New("did not end within its time limit")

// Selection picks letters. A letter has to meet every condition that is set,
// so the zero value picks them all.
type Selection struct {
	Causes   []string // any of these
	Errors   []string // any of these error groups, by name or by key
	Contains []Phrase // all of these
	IDs      []string
	Sources  []string
	Since    time.Time // the earliest FailedAt
	// Where is asked last. A letter for which it fails is not picked.
	Where func(context.Context, Letter) (bool, error)
	Limit int
	// StatedIsNoRecord makes NoRecord also pick the letters that state their own cause.
	StatedIsNoRecord bool
}

// picksAsNoRecord reports whether l is picked for having no record, in spite of the cause that it states.
func (s Selection) picksAsNoRecord(l Letter) bool {
	return s.StatedIsNoRecord && l.Stated != nil && l.Cause == l.Stated.Cause && l.Record == nil &&
		slices.Contains(s.Causes, NoRecord) && !slices.Contains(s.Causes, l.Cause)
}

// Match reports whether a letter meets every condition. Limit plays no part.
func (s Selection) Match(ctx context.Context, l Letter) (bool, error) {
	if !among(s.IDs, l.ID) || (!among(s.Causes, l.Cause) && !s.picksAsNoRecord(l)) || !among(s.Sources, l.Source) || l.FailedAt().Before(s.Since) {
		return false, nil
	}
	if len(s.Errors) > 0 {
		if group := ByError(l); !slices.Contains(s.Errors, group) && !slices.Contains(s.Errors, ErrorKey(group)) {
			return false, nil
		}
	}
	if slices.ContainsFunc(s.Contains, func(p Phrase) bool { return !p.In(l) }) {
		return false, nil
	}
	if s.Where == nil {
		return true, nil
	}
	match, err := s.Where(ctx, l)
	return match && err == nil, err
}

// Filter wraps visit so that it hears only of selected letters, for letters
// that come from elsewhere than a scan. Afterwards, warnings tells of conditions
// that look mistaken.
func (s Selection) Filter(ctx context.Context, visit func(Letter) error) (filtered func(Letter) error, warnings func() []string) {
	c := newChooser(s)
	return c.filter(ctx, visit), c.warnings
}

func (s Selection) needsRecords() bool {
	return len(s.Causes)+len(s.Errors)+len(s.Contains)+len(s.Sources) > 0 || !s.Since.IsZero() || s.Where != nil
}

// causesNamed is how many causes are offered in place of one that matched nothing.
const causesNamed = 10

// chooser applies a selection to the letters of one scan.
type chooser struct {
	Selection
	ids    map[string]bool // the wanted ids, and whether each has been seen
	idsMet int
	picked int
	causes []string // every wanted cause that was seen, and the first others

	stated    int // letters that were picked as having no record, and state a cause
	undecided int
	whereErr  error
}

func newChooser(selection Selection) *chooser {
	c := &chooser{Selection: selection, ids: map[string]bool{}}
	for _, id := range selection.IDs {
		c.ids[id] = false
	}
	return c
}

func (c *chooser) filter(ctx context.Context, visit func(Letter) error) func(Letter) error {
	return func(l Letter) error {
		if c.complete() {
			return nil
		}
		if match, err := c.matches(ctx, l); !match {
			return err
		}
		c.picked++
		if c.picksAsNoRecord(l) {
			c.stated++
		}
		return visit(l)
	}
}

func (c *chooser) matches(ctx context.Context, l Letter) (bool, error) {
	if !slices.Contains(c.causes, l.Cause) && (len(c.causes) < causesNamed || slices.Contains(c.Causes, l.Cause)) {
		c.causes = append(c.causes, l.Cause)
	}
	if len(c.ids) > 0 {
		if _, wanted := c.ids[l.ID]; !wanted {
			return false, nil
		}
		c.ids[l.ID] = true
		c.idsMet++
	}
	rest := c.Selection
	rest.IDs = nil // the map is quicker
	match, err := rest.Match(ctx, l)
	if err != nil && !errors.Is(err, ErrTimeLimit) {
		c.undecided++
		c.whereErr = err
		return false, nil
	}
	return match, err
}

func among(wanted []string, value string) bool {
	return len(wanted) == 0 || slices.Contains(wanted, value)
}

// complete reports whether no further letter can be picked.
func (c *chooser) complete() bool {
	return (c.Limit > 0 && c.picked >= c.Limit) || (len(c.ids) > 0 && c.idsMet >= len(c.ids))
}

func (c *chooser) warnings() []string {
	var warnings []string
	if c.undecided > 0 {
		warnings = append(warnings, fmt.Sprintf("skipped %s for which the jq condition gave an error: %v", termtext.Plural(c.undecided, "message"), c.whereErr))
	}
	for _, cause := range c.Causes {
		if len(c.causes) > 0 && !slices.Contains(c.causes, cause) && !c.complete() && (cause != NoRecord || c.stated == 0) {
			warnings = append(warnings, fmt.Sprintf("no message has the cause %q; those seen include %q", cause, slices.Sorted(slices.Values(c.causes))))
		}
	}
	if c.stated > 0 {
		warnings = append(warnings, fmt.Sprintf("the cause %q also selects %s whose cause is stated in the message itself; to leave those out, select the error group %[1]q instead", NoRecord, termtext.Plural(c.stated, "dead letter")))
	}
	if len(c.Errors) > 0 && c.picked == 0 && len(c.causes) > 0 {
		warnings = append(warnings, "no dead letter matched; give an error group's key or its full name, as the summary by error shows them")
	}
	for _, id := range c.IDs {
		if !c.ids[id] && !c.complete() {
			warnings = append(warnings, fmt.Sprintf("no message has the id %s", id))
		}
	}
	return warnings
}
