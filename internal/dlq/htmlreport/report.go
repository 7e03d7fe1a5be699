// Package htmlreport renders dead letters as one HTML page that needs no script,
// font or network.
package htmlreport

import (
	_ "embed"
	"html/template"
	"io"
	"slices"
	"time"
	"unique"

	"github.com/sqsward/sqsward/internal/dlq"
	"github.com/sqsward/sqsward/internal/text/termtext"
)

// Causes past this many share the last colour, and past maxCauses get no row.
const (
	colours   = 6
	maxCauses = 50
)

//go:embed page.html
var pageTemplate string

//go:embed review.html
var reviewTemplate string

var page = template.Must(template.New("page").Funcs(template.FuncMap{
	"count":  termtext.Count[int],
	"plural": termtext.Plural[int],
	"line":   termtext.Line,
	"lines":  termtext.Block,
	"utc":    func(t time.Time) string { return t.UTC().Format("2 Jan 2006, 15:04") },
}).Parse(reviewTemplate + pageTemplate))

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
	summary  dlq.Summary
	letters  []stamp
}

// stamp is all that is kept of each letter.
type stamp struct {
	cause                 unique.Handle[string]
	failed, sent, expires int64 // epoch seconds
}

// Add counts a letter.
func (q *Queue) Add(l dlq.Letter) error {
	q.letters = append(q.letters, stamp{unique.Make(l.Cause), l.FailedAt().Unix(), l.SentAt.Unix(), l.ExpiresAt.Unix()})
	return q.summary.Add(l)
}

// Len is the number of letters counted.
func (q *Queue) Len() int { return len(q.letters) }

// section is what the page shows of a queue.
type section struct {
	dlq.View
	Total, Coverage, CauseCount, Unlisted int
	ExpiringSoon                          int // within a day
	SentBack                              int
	Oldest, NextExpiry                    string
	Causes, Legend                        []cause
	Arrivals                              arrivals
	Ages                                  []bar
}

type cause struct {
	dlq.Group
	Colour       int
	Share, Width float64 // percentages: of all letters, and of the largest group
	Left         string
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
	groups := q.summary.Groups()
	s.Coverage, s.CauseCount, s.Unlisted = 100*q.summary.WithRecord/s.Total, len(groups), max(len(groups)-maxCauses, 0)
	colourOf := map[string]int{}
	for i, g := range groups[:len(groups)-s.Unlisted] {
		c := cause{Group: g, Colour: min(i, colours-1), Share: percent(g.Count, s.Total), Width: percent(g.Count, groups[0].Count), Left: timeLeft(g.ExpiresAt, now)}
		s.Causes, colourOf[g.Name] = append(s.Causes, c), c.Colour
	}
	s.Legend = slices.Clone(s.Causes[:min(len(s.Causes), colours)])
	if len(groups) > colours {
		s.Legend[colours-1].Name = "other causes"
	}
	oldest, next := now, time.Time{}
	for _, l := range q.letters {
		if sent := time.Unix(l.sent, 0); !sent.IsZero() && sent.Before(oldest) {
			oldest = sent
		}
		expires := time.Unix(l.expires, 0)
		if expires.IsZero() {
			continue
		}
		if next.IsZero() || expires.Before(next) {
			next = expires
		}
		if expires.Sub(now) < day {
			s.ExpiringSoon++
		}
	}
	s.Oldest, s.NextExpiry = termtext.Duration(now.Sub(oldest).Round(time.Second)), timeLeft(next, now)
	s.Arrivals, s.Ages = chartArrivals(q.letters, colourOf, len(s.Legend), now), chartAges(q.letters, now)
	return s
}

func timeLeft(expires, now time.Time) string {
	if expires.IsZero() {
		return "unknown"
	}
	return termtext.Duration(max(expires.Sub(now), 0).Round(time.Second))
}

func percent(part, whole int) float64 { return float64(1000*part/max(whole, 1)) / 10 }
