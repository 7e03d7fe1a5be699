package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"unicode"

	"charm.land/lipgloss/v2"
	"charm.land/lipgloss/v2/table"
	"golang.org/x/term"

	"github.com/sqsward/sqsward/internal/text/termtext"
)

// screen is an output stream that several goroutines may write to. Its styles
// are plain off a terminal and under NO_COLOR.
type screen struct {
	terminal                     bool
	bold, faint, good, warn, bad lipgloss.Style

	used    atomic.Bool // something has been written
	file    *os.File    // nil if it is none
	makeWay func()      // takes the progress bar away

	mu sync.Mutex
	w  io.Writer
}

var plain = lipgloss.NewStyle()

func newScreen(w io.Writer, getenv func(string) string) *screen {
	if w == nil {
		w = io.Discard
	}
	s := &screen{w: w, terminal: isTerminal(w) && getenv("TERM") != "dumb", makeWay: func() {}}
	s.file, _ = w.(*os.File)
	if s.terminal && getenv("NO_COLOR") == "" {
		s.bold, s.faint = plain.Bold(true), plain.Faint(true)
		s.good, s.warn, s.bad = plain.Foreground(lipgloss.Green), plain.Foreground(lipgloss.Yellow), plain.Foreground(lipgloss.Red)
	}
	return s
}

// isTerminal also believes a stream that wraps a terminal and says so.
func isTerminal(stream any) bool {
	switch stream := stream.(type) {
	case *os.File:
		return term.IsTerminal(int(stream.Fd()))
	case interface{ IsTerminal() bool }:
		return stream.IsTerminal()
	}
	return false
}

func (s *screen) Write(p []byte) (int, error) {
	s.makeWay()
	return s.write(p)
}

func (s *screen) write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.used.Store(true)
	return s.w.Write(p)
}

// width is the number of columns, or zero if that is not known.
func (s *screen) width() int {
	if s.file != nil {
		if columns, _, err := term.GetSize(int(s.file.Fd())); err == nil {
			return columns
		}
	}
	return 0
}

// table prints rows in columns. It makes each cell safe for a terminal, so cells
// are passed unstyled. Style, which may be nil, picks one of the screen's for each.
func (s *screen) table(headers []string, rows [][]string, style func(row, column int) lipgloss.Style) {
	t := table.New().Headers(headers...).
		BorderTop(false).BorderBottom(false).BorderLeft(false).BorderRight(false).BorderColumn(false).
		BorderHeader(s.terminal).BorderStyle(s.faint).
		StyleFunc(func(row, column int) lipgloss.Style {
			switch {
			case row == table.HeaderRow:
				return s.bold.PaddingRight(2)
			case style == nil:
				return plain.PaddingRight(2)
			}
			return style(row, column).PaddingRight(2)
		})
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = termtext.Line(cell)
		}
		t.Row(cells...)
	}
	text := t.Render()
	if width := s.width(); width > 0 && lipgloss.Width(text) > width {
		text = t.Width(width).Render()
	}
	for line := range strings.Lines(text) {
		fmt.Fprintln(s, strings.TrimRight(line, " \n"))
	}
}

// badIf is the style of what may show trouble.
func (s *screen) badIf(trouble bool) lipgloss.Style {
	if trouble {
		return s.bad
	}
	return plain
}

// sayf prints a line of a command's result.
func (a *app) sayf(format string, args ...any) {
	fmt.Fprintln(a.stdout, termtext.Line(fmt.Sprintf(format, args...)))
}

// printField prints nothing if there is no value.
func (a *app) printField(label string, style lipgloss.Style, value string) {
	if value != "" {
		fmt.Fprintln(a.stdout, style.Render(label), termtext.Line(value))
	}
}

// printFields aligns pairs of a name and a value, leaving out those with no value.
func (a *app) printFields(indent string, pairs ...string) {
	width := 0
	for pair := range slices.Chunk(pairs, 2) {
		width = max(width, len(pair[0]))
	}
	for pair := range slices.Chunk(pairs, 2) {
		a.printField(fmt.Sprintf("%s%-*s ", indent, width, termtext.Line(pair[0])), plain, pair[1])
	}
}

// textOf gives what show would put on standard output.
func (a *app) textOf(show func(*app)) string {
	var text strings.Builder
	offScreen := *a
	offScreen.stdout = newScreen(a.process.Stdout, a.getenv)
	offScreen.stdout.w = &text
	show(&offScreen)
	return text.String()
}

// print gives a result as JSON if that was asked for, and otherwise calls asText.
func (a *app) print(result any, asText func()) error {
	if a.json {
		return a.printJSON(result)
	}
	asText()
	return nil
}

// printJSON writes v to standard output as one indented document.
func (a *app) printJSON(v any) error { return a.encodeJSON(v, "  ") }

// printJSONLine writes v to standard output on one line, for a stream of events.
func (a *app) printJSONLine(v any) error { return a.encodeJSON(v, "") }

func (a *app) encodeJSON(v any, indent string) error {
	text, err := jsonText(v, indent)
	if err == nil {
		_, err = io.WriteString(a.stdout, text)
	}
	return err
}

// jsonText is v with a final newline, safe for a terminal.
func jsonText(v any, indent string) (string, error) {
	var document, safe strings.Builder
	encoder := json.NewEncoder(&document)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", indent)
	if err := encoder.Encode(v); err != nil {
		return "", err
	}
	// JSON lets through the C1 and bidirectional controls, which terminals obey.
	for _, r := range document.String() {
		if r > '~' && (unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r)) {
			fmt.Fprintf(&safe, `\u%04x`, r)
		} else {
			safe.WriteRune(r)
		}
	}
	return safe.String(), nil
}

// notef tells the user something that is not data, on standard error.
func (a *app) notef(format string, args ...any) {
	if message := fmt.Sprintf(format, args...); a.logsJSON() {
		a.log.Info(message)
	} else {
		fmt.Fprintln(a.stderr, termtext.Block(message))
	}
}

// warnf is notef for what looks wrong.
func (a *app) warnf(format string, args ...any) {
	if message := fmt.Sprintf(format, args...); a.logsJSON() {
		a.log.Warn(message)
	} else {
		fmt.Fprintln(a.stderr, a.stderr.warn.Render("warning:"), termtext.Block(message))
	}
}
