package cli

import (
	"fmt"
	"sync"
	"time"

	"github.com/schollz/progressbar/v3"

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
	bar         *progressbar.ProgressBar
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
	if p.bar != nil {
		_ = p.bar.Clear() // a failed write to a terminal has nowhere to be reported
		p.bar = nil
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

func (p *progress) drawBar() {
	// The bar counts thousandths and never fills, because a full one stops
	// drawing, and an approximate total can still grow.
	const steps, barColumns = 1000, 23
	if p.bar == nil {
		length := steps + 1
		if p.total == 0 {
			length = -1 // a spinner
		}
		p.bar = progressbar.NewOptions(length,
			progressbar.OptionSetWriter(p.app.stderr), progressbar.OptionSetWidth(10),
			progressbar.OptionSetPredictTime(false), progressbar.OptionSetElapsedTime(false),
			progressbar.OptionSetSpinnerChangeInterval(0), progressbar.OptionShowDescriptionAtLineEnd())
	}
	text := p.text()
	if width := p.app.stderr.width(); width > barColumns {
		text = termtext.Truncate(text, width-barColumns) // a wrapped line cannot be redrawn
	}
	p.bar.Describe(text)
	if p.total > 0 {
		_ = p.bar.Set(min(p.done, p.total) * steps / p.total) // as in finish
	} else {
		_ = p.bar.Add(1)
	}
}
