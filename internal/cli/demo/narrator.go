package demo

import (
	"bytes"
	"fmt"
	"io"
	"strings"
	"sync"

	"charm.land/lipgloss/v2"

	"github.com/sqsward/sqsward/internal/text/termtext"
)

const proseWidth = 95

// Styles may all be zero, for plain text.
type Styles struct{ Bold, Faint, Good, Warn, Bad lipgloss.Style }

// narrator prints the story. Several goroutines may use it.
type narrator struct {
	Styles
	mu      sync.Mutex
	out     io.Writer
	started bool
}

func (n *narrator) print(line string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.started || line != "" {
		fmt.Fprintln(n.out, strings.TrimRight(line, " "))
	}
	n.started = true
}

func (n *narrator) heading(format string, args ...any) {
	n.print("")
	n.print(n.Bold.Render(fmt.Sprintf(format, args...)))
}

func (n *narrator) paragraph(mark, text string) {
	for line := range strings.SplitSeq(lipgloss.Wrap(text, proseWidth, ""), "\n") {
		n.print("   " + mark + line)
		mark = strings.Repeat(" ", lipgloss.Width(mark))
	}
}

func (n *narrator) say(format string, args ...any) { n.paragraph("", fmt.Sprintf(format, args...)) }

// confirm states what a check has found to be so.
func (n *narrator) confirm(format string, args ...any) {
	n.paragraph(n.Good.Render("✓")+" ", fmt.Sprintf(format, args...))
}

func (n *narrator) caveat(format string, args ...any) {
	n.paragraph(n.Warn.Render("!")+" ", fmt.Sprintf(format, args...))
}

func (n *narrator) prompt(args []string) {
	n.print("   " + n.Faint.Render("$") + " " + n.Bold.Render("sqsward "+strings.Join(args, " ")))
}

// quote shows a line of a command's output. A long sentence is wrapped, and a
// table's long row is cut.
func (n *narrator) quote(line string) {
	switch {
	case lipgloss.Width(line) <= proseWidth:
	case strings.Contains(line, "  "):
		line = termtext.Truncate(line, proseWidth)
	default:
		line = lipgloss.Wrap(line, proseWidth, "")
	}
	for part := range strings.SplitSeq(line, "\n") {
		n.print("   " + n.Faint.Render("│") + " " + part)
	}
}

// lineWriter hands on whole lines, one at a time.
type lineWriter struct {
	mu      sync.Mutex
	partial []byte
	each    func(line string)
}

func lines(each func(line string)) *lineWriter { return &lineWriter{each: each} }

func (w *lineWriter) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.partial = append(w.partial, p...)
	for {
		line, rest, whole := bytes.Cut(w.partial, []byte("\n"))
		if !whole {
			return len(p), nil
		}
		w.each(string(line))
		w.partial = rest
	}
}
