package cli

import (
	"fmt"
	"strings"
	"sync"
	"time"

	"charm.land/lipgloss/v2"

	"github.com/sqsward/sqsward/internal/text/termtext"
)

const (
	barInterval  = 100 * time.Millisecond
	lineInterval = 5 * time.Second
)

// progress shows how far a long job has come on standard error: a bar on a
// terminal, and elsewhere a plain line now and then. A quick job shows nothing.
// It is safe for concurrent use.
type progress struct {
	app   *app
	label string
	start time.Time

	mu          sync.Mutex
	done, total int
	detail      string
	shownAt     time.Time
	frames      int
	drawn       int // the columns that the bar takes now
}

// newProgress starts a display. A total of zero means that it is not known.
// Call finish before printing anything else.
func (a *app) newProgress(label string, total int) *progress {
	now := time.Now()
	return &progress{app: a, label: label, total: total, start: now, shownAt: now}
}

// add counts n more as done.
func (p *progress) add(n int) { p.update(func() { p.done += n }) }

// set replaces the counts, and the detail that is shown after them.
func (p *progress) set(done, total int, detail string) {
	p.update(func() { p.done, p.total, p.detail = done, total, termtext.Line(detail) })
}

// finish takes the bar away. A later add or set brings it back.
func (p *progress) finish() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.drawn > 0 {
		fmt.Fprintf(p.app.stderr, "\r%*s\r", p.drawn, "")
		p.drawn = 0
	}
}

func (p *progress) update(change func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	change()
	switch since := time.Since(p.shownAt); {
	case p.app.stderr.terminal && since >= barInterval:
		p.drawBar()
	case since >= lineInterval:
		p.app.notef("%s", p.text())
	default:
		return
	}
	p.shownAt = time.Now()
}

func (p *progress) text() string {
	text := p.label + ": " + termtext.Count(p.done)
	if p.total > 0 {
		text += " of " + termtext.Count(p.total)
	}
	if p.detail != "" {
		return text + ", " + p.detail
	}
	if p.done > 0 && p.done < p.total {
		left := float64(time.Since(p.start)) * float64(p.total-p.done) / float64(p.done)
		text += fmt.Sprintf(", %s left", termtext.Duration(max(time.Duration(left).Round(time.Second), time.Second)))
	}
	return text
}

// drawBar writes a frame at once, so that the bar and its text always agree. A
// full bar is not the end, as an approximate total can still grow.
func (p *progress) drawBar() {
	const cells, spinner = 10, `|/-\`
	p.frames++
	line := fmt.Sprintf("%c %s", spinner[p.frames%len(spinner)], p.text())
	if p.total > 0 {
		percent := min(p.done, p.total) * 100 / p.total
		line = fmt.Sprintf("%3d%% |%-*s| %s", percent, cells, strings.Repeat("█", percent*cells/100), p.text())
	}
	if width := p.app.stderr.width(); width > 1 {
		line = termtext.Truncate(line, width-1) // a wrapped line cannot be redrawn
	}
	columns := lipgloss.Width(line)
	fmt.Fprintf(p.app.stderr, "\r%s%*s", line, max(0, p.drawn-columns), "")
	p.drawn = columns
}
