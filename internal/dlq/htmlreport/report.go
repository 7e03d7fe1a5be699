// Package htmlreport renders dead letters as one HTML page that needs no script,
// font or network.
package htmlreport

import (
	_ "embed"
	"html/template"
	"io"
	"slices"
	"time"

	"github.com/sqsward/sqsward/internal/dlq"
	"github.com/sqsward/sqsward/internal/dlq/arrivals"
	"github.com/sqsward/sqsward/internal/dlq/traits"
	"github.com/sqsward/sqsward/internal/text/termtext"
)

const (
	day       = 24 * time.Hour
	maxCauses = 50 // that get a row, and error groups whose traits are named
)

//go:embed page.html
var pageTemplate string

//go:embed review.html
var reviewTemplate string

var page = template.Must(template.New("page").Funcs(template.FuncMap{
	"count":    termtext.Count[int],
	"plural":   termtext.Plural[int],
	"line":     termtext.Line,
	"lines":    termtext.Block,
	"oneLine":  termtext.Line,
	"duration": termtext.Duration,
	"utc":      func(t time.Time) string { return t.UTC().Format("2 Jan 2006, 15:04") },
}).Parse(arrivals.Template + reviewTemplate + pageTemplate))

// Report is a page in the making.
type Report struct {
	Now        time.Time
	Selection  string // how the letters were chosen, if not all were
	HideBodies bool
	HideErrors bool // leaves out the handlers' own words
	Queues     []*Queue
	Review     *Review  // may be nil
	LeftOut    []string // why some queues are not on the page
}

// Queue collects the letters of one dead-letter queue.
type Queue struct {
	View     dlq.View
	SentBack int // letters that failed again after a replay or a redrive
	// Traits counts the letters by error group. It stays empty if bodies are left out.
	Traits traits.Counter

	causes, errors dlq.Summary
	stamps         []arrivals.Stamp
	sent, expires  []time.Time
}

// Add counts a letter.
func (q *Queue) Add(l dlq.Letter) {
	q.stamps, q.sent, q.expires = append(q.stamps, arrivals.StampOf(l)), append(q.sent, l.SentAt), append(q.expires, l.ExpiresAt)
	q.errors.AddTo(dlq.ByError(l), l)
	q.causes.AddTo(l.Cause, l)
}

// Len is the number of letters counted.
func (q *Queue) Len() int { return q.causes.Total }

// section is what the page shows of a queue.
type section struct {
	dlq.View
	Total, Coverage, CauseCount, Unlisted int
	ExpiringSoon                          int // within a day
	SentBack                              int
	Oldest, NextExpiry                    string
	Causes                                []cause
	Errors                                []dlq.Group // those that have traits
	Arrivals                              arrivals.Chart
	Ages                                  []age
}

type cause struct {
	dlq.Group
	Colour       int
	Share, Width float64 // percentages: of all letters, and of the largest group
	Left         string
}

type age struct {
	Label string
	Count int
	Share float64
}

// Write renders the page.
func (r *Report) Write(w io.Writer) error {
	sections := make([]section, len(r.Queues))
	for i, q := range r.Queues {
		sections[i] = q.section(r.Now)
	}
	return page.Execute(w, struct {
		*Report
		Sections []section
	}{r, sections})
}

func (q *Queue) section(now time.Time) section {
	s := section{View: q.View, Total: q.Len(), SentBack: q.SentBack}
	if s.Total == 0 {
		return s
	}
	groups := q.causes.Groups()
	palette := arrivals.PaletteOf(groups)
	s.Coverage, s.CauseCount, s.Unlisted = 100*q.causes.WithRecord/s.Total, len(groups), max(len(groups)-maxCauses, 0)
	for _, g := range groups[:len(groups)-s.Unlisted] {
		s.Causes = append(s.Causes, cause{g, palette.Colour(g.Name), percent(g.Count, s.Total), percent(g.Count, groups[0].Count), timeLeft(g.ExpiresAt, now)})
	}
	for _, g := range q.errors.Groups() {
		if g.Key, g.Traits = dlq.ErrorKey(g.Name), q.Traits.Of(g.Name); len(g.Traits) > 0 && len(s.Errors) < maxCauses {
			s.Errors = append(s.Errors, g)
		}
	}
	for _, expires := range q.expires {
		if !expires.IsZero() && expires.Sub(now) < day {
			s.ExpiringSoon++
		}
	}
	s.Oldest, s.NextExpiry = termtext.Duration(now.Sub(earliest(append(q.sent, now))).Round(time.Second)), timeLeft(earliest(q.expires), now)
	s.Arrivals, s.Ages = arrivals.New(slices.Values(q.stamps), palette, now), agesOf(q.sent, now)
	return s
}

// earliest takes the zero time for unknown.
func earliest(times []time.Time) (first time.Time) {
	for _, t := range times {
		if first.IsZero() || (!t.IsZero() && t.Before(first)) {
			first = t
		}
	}
	return first
}

func agesOf(sent []time.Time, now time.Time) []age {
	limits := []time.Duration{time.Hour, 6 * time.Hour, day, 3 * day, 7 * day}
	ages := []age{{Label: "under 1 hour"}, {Label: "1 to 6 hours"}, {Label: "6 to 24 hours"}, {Label: "1 to 3 days"}, {Label: "3 to 7 days"}, {Label: "over 7 days"}}
	for _, t := range sent {
		i, _ := slices.BinarySearch(limits, now.Sub(t)+1)
		ages[i].Count++
		ages[i].Share = percent(ages[i].Count, len(sent))
	}
	return ages
}

func timeLeft(expires, now time.Time) string {
	if expires.IsZero() {
		return "unknown"
	}
	return termtext.Duration(max(expires.Sub(now), 0).Round(time.Second))
}

func percent(part, whole int) float64 { return float64(1000*part/max(whole, 1)) / 10 }
