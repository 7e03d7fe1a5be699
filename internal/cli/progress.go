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
// terminal, which makes way for whatever is printed, and elsewhere a plain line now
// and then. A quick job shows nothing. It is safe for concurrent use.
type progress struct {
	app *app

	mu             sync.Mutex
	label          string
	start, shownAt time.Time
	frames         int
	drawn          int // the columns that the bar takes now
}

// show takes a new label for a new job. A total of zero is not known.
func (p *progress) show(label string, done, total int, detail string) {
	if line := p.update(label, done, total, termtext.Line(detail)); line != "" {
		p.app.notef("%s", line)
	}
}

// update draws the bar, or else gives the line that is due.
func (p *progress) update(label string, done, total int, detail string) (line string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if label != p.label {
		p.label, p.start, p.shownAt = label, time.Now(), time.Now()
	}
	switch since := time.Since(p.shownAt); {
	case label == "":
	case p.app.stderr.terminal && since >= barInterval:
		p.drawBar(done, total, p.text(done, total, detail))
	case since >= lineInterval:
		line = p.text(done, total, detail)
	default:
		return ""
	}
	p.shownAt = time.Now()
	return line
}

// erase takes the bar away until the next show.
func (p *progress) erase() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.drawn > 0 {
		_, _ = p.app.stderr.write(fmt.Appendf(nil, "\r%*s\r", p.drawn, ""))
		p.drawn = 0
	}
}

// finish ends the job.
func (p *progress) finish() {
	p.update("", 0, 0, "")
	p.erase()
}

func (p *progress) text(done, total int, detail string) string {
	text := p.label + ": " + termtext.Count(done)
	if total > 0 {
		text += " of " + termtext.Count(total)
	}
	if detail != "" {
		return text + ", " + detail
	}
	if done > 0 && done < total {
		left := float64(time.Since(p.start)) * float64(total-done) / float64(done)
		text += fmt.Sprintf(", %s left", termtext.Duration(max(time.Duration(left).Round(time.Second), time.Second)))
	}
	return text
}

// drawBar writes a frame at once, so that the bar and its text always agree. A
// full bar is not the end, as an approximate total can still grow.
func (p *progress) drawBar(done, total int, text string) {
	const cells, spinner = 10, `|/-\`
	p.frames++
	line := fmt.Sprintf("%c %s", spinner[p.frames%len(spinner)], text)
	if total > 0 {
		percent := min(done, total) * 100 / total
		line = fmt.Sprintf("%3d%% |%-*s| %s", percent, cells, strings.Repeat("█", percent*cells/100), text)
	}
	if width := p.app.stderr.width(); width > 1 {
		line = termtext.Truncate(line, width-1) // a wrapped line cannot be redrawn
	}
	columns := lipgloss.Width(line)
	_, _ = p.app.stderr.write(fmt.Appendf(nil, "\r%s%*s", line, max(0, p.drawn-columns), ""))
	p.drawn = columns
}
