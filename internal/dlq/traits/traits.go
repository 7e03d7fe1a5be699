// Package traits finds what the dead letters of one group have in common: the few
// values of fields and attributes that set them apart from the others.
package traits

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"
)

const (
	mostTraits = 5
	// leastOthers is how many other letters make a comparison worth having.
	leastOthers = 5
	// leastLead is by how much a value has to be commoner in a group than outside it.
	leastLead = 0.2
	// falseAlarms is the chance that anything at all is named when the groups are random.
	falseAlarms = 0.001
)

// idOrTime finds a UUID, a long run of hexadecimal digits, a ULID, a number as long
// as the seconds since 1970, a date or a time of day. The letters of one incident
// share such values for no better reason than that they failed together.
var idOrTime = regexp.MustCompile(`(?i)[0-9a-f]{8}-[0-9a-f]{4}-|[0-9a-f]{16}|\b[0-7][0-9a-z]{25}\b|\d{10}|\d{4}[-/]\d\d[-/]\d\d|\d\d?[./]\d\d?[./]20\d\d|^"?20\d\d[01]\d[0-3]\d\b|\d\d:\d\d`)

// Trait is a value that is typical of a group.
type Trait struct {
	Field string
	Value string // as JSON; null also stands for a field that is missing
	Count int    // of the group's letters
	Of    int
	// Others is zero if there was nothing to compare with.
	InOthers int
	Others   int
	// Where is the jq condition that selects these letters, inside their envelopes if Payload is set.
	Where   string
	Payload bool
}

// Claim is the field and its value in words.
func (t Trait) Claim() string {
	if t.Value == null {
		return t.Field + " is missing"
	}
	if plain := strings.Trim(t.Value, `"`); plain != "" && !strings.ContainsAny(plain, ` \`) {
		return t.Field + " is " + plain
	}
	return t.Field + " is " + t.Value
}

// Shares is how common the value is, in words.
func (t Trait) Shares() string {
	if t.Others == 0 {
		return "in all of these"
	}
	return fmt.Sprintf("in %s of these, and in %s of the rest", percent(t.Count, t.Of), percent(t.InOthers, t.Others))
}

func (t Trait) String() string { return t.Claim() + " " + t.Shares() }

// percent says 0% and 100% only where they are exact.
func percent(part, whole int) string {
	switch rounded := math.Round(100 * float64(part) / float64(whole)); {
	case rounded == 0 && part > 0:
		return "under 1%"
	case rounded == 100 && part < whole:
		return "over 99%"
	default:
		return fmt.Sprintf("%.0f%%", rounded)
	}
}

func (t Trait) lead() float64 {
	return float64(t.Count)/float64(t.Of) - float64(t.InOthers)/float64(max(t.Others, 1))
}

// surprise is the log of how much likelier the counts are if the group differs from the rest.
func (t Trait) surprise() float64 {
	fit := func(part, whole int) (sum float64) {
		for _, n := range []int{part, whole - part} {
			if n > 0 {
				sum += float64(n) * math.Log(float64(n)/float64(whole))
			}
		}
		return sum
	}
	return fit(t.Count, t.Of) + fit(t.InOthers, t.Others) - fit(t.Count+t.InOthers, t.Of+t.Others)
}

// Of gives a group's traits, the most telling first. With too few other letters
// to compare with, they are the values that all of its letters share.
func (c *Counter) Of(name string) []Trait {
	g := c.groups[name]
	if g == nil || g.letters < 2 {
		return nil
	}
	candidates, possible := c.candidates(g)
	size, others := g.letters, c.letters-g.letters
	// Among enough values and groups, some look telling by chance.
	needed := math.Log(float64(possible*len(c.groups)) / falseAlarms)
	var found []Trait
	for _, t := range candidates {
		t.Of, t.Others, t.Payload = size, others, c.wrapped
		if others < leastOthers {
			t.InOthers, t.Others = 0, 0
			if t.Count == size && t.Value != null {
				found = append(found, t)
			}
		} else if t.Count > 2 && t.lead() >= leastLead && t.surprise() > needed {
			found = append(found, t)
		}
	}
	found = slices.DeleteFunc(found, func(t Trait) bool { return idOrTime.MatchString(t.Value) })
	slices.SortFunc(found, func(a, b Trait) int {
		return cmp.Or(cmp.Compare(b.lead(), a.lead()), cmp.Compare(a.Field, b.Field), cmp.Compare(a.Value, b.Value))
	})
	found = found[:min(len(found), mostTraits)]
	for i, t := range found {
		found[i].Field, found[i].Where = nameOf(t.Field), condition(t.Field, t.Value)
	}
	return found
}

// candidates have their field's path for a name. Possible also counts the values
// that the group lacks, or has only once.
func (c *Counter) candidates(g *group) (all []Trait, possible int) {
	for id, n := range g.counts {
		if of := c.counts[id]; n > 1 && of.value != "" && c.telling(of.field) {
			all = append(all, Trait{Field: of.field.path, Value: of.value, Count: int(n), InOthers: of.all - int(n)})
		}
	}
	for _, f := range c.fields {
		if c.telling(f) {
			possible += len(f.values)
		}
		// What is missing only because its object is says nothing new.
		if !strings.Contains(f.path, each) && (f.parent.parent == nil || g.counts[f.parent.present] > g.counts[f.present]) {
			missing := g.letters - int(g.counts[f.present])
			all = append(all, Trait{Field: f.path, Value: null, Count: missing, InOthers: c.letters - c.counts[f.present].all - missing})
			possible++
		}
	}
	return all, possible
}

func nameOf(path string) string {
	if name, found := strings.CutPrefix(path, attributes); found {
		return "the attribute " + strings.Trim(name, `.[]"`)
	}
	return strings.TrimPrefix(strings.ReplaceAll(path, each, "[]"), ".")
}

func condition(path, value string) string {
	switch {
	case strings.Contains(path, each):
		return fmt.Sprintf("any(%s; . == %s)", path, value)
	case value == null:
		return fmt.Sprintf("(try %s catch null) == null", path)
	}
	return path + " == " + value
}
