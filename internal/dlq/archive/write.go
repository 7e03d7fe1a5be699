// Package archive writes dead letters to files and reads them back. The format
// is JSON Lines: on each line a format version and the fields of a dlq.Letter.
package archive

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"unicode"
	"unicode/utf8"

	"github.com/sqsward/sqsward/internal/dlq"
)

const (
	formatVersion = 1
	flushSize     = 64 << 10
)

// linePrefix begins every line that was written here.
const linePrefix = `{"version":`

type line struct {
	Version int `json:"version"`
	dlq.Letter
}

// Writer writes letters in some format. Flush must be called at the end.
type Writer interface {
	Write(dlq.Letter) error
	Flush() error
}

// linesWriter passes on whole lines only, so that two commands appending to one
// file cannot cut into each other's.
type linesWriter struct {
	out           io.Writer
	line, pending bytes.Buffer
	encoder       *json.Encoder
}

// NewWriter writes JSON Lines, which lose nothing.
func NewWriter(w io.Writer) Writer {
	lines := &linesWriter{out: w}
	lines.encoder = json.NewEncoder(&lines.line)
	lines.encoder.SetEscapeHTML(false)
	return lines
}

func (w *linesWriter) Write(l dlq.Letter) error {
	w.line.Reset()
	if err := w.encoder.Encode(line{formatVersion, l}); err != nil {
		return err
	}
	text := w.line.Bytes()
	for i := bytes.IndexFunc(text, isTerminalControl); i >= 0; i = bytes.IndexFunc(text, isTerminalControl) {
		r, size := utf8.DecodeRune(text[i:])
		fmt.Fprintf(&w.pending, `%s\u%04x`, text[:i], r)
		text = text[i+size:]
	}
	if w.pending.Write(text); w.pending.Len() < flushSize {
		return nil
	}
	return w.Flush()
}

func (w *linesWriter) Flush() error {
	_, err := w.pending.WriteTo(w.out)
	return err
}

// isTerminalControl is true of the controls that JSON leaves unescaped. An archive
// is sooner or later printed with cat.
func isTerminalControl(r rune) bool {
	return r > '~' && (unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r))
}
