package textfile

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"strings"
	"unicode/utf8"

	"github.com/sqsward/sqsward/internal/text/termtext"
)

// Line is one line without its ending.
type Line struct {
	Number int // from 1
	Text   string
}

// LineError is a line that is too long or is not text. Lines goes on after it.
type LineError struct {
	Number int
	Reason string
}

func (e *LineError) Error() string { return fmt.Sprintf("line %d: %s", e.Number, e.Reason) }

// Lines streams the lines of r, blank ones too, holding about maxBytes at most.
// A line ends at LF, CRLF or CR. Any error but a *LineError ends the sequence,
// as does a line so far over the limit that it may never end.
func Lines(r io.Reader, maxBytes int) iter.Seq2[Line, error] {
	return func(yield func(Line, error) bool) {
		source := lineSplitter{source: bufio.NewReaderSize(NewReader(r), 64<<10), limit: maxBytes}
		for number := 1; ; number++ {
			text, err := source.next()
			// Files that were joined with cat have a mark where each began.
			line := Line{Number: number, Text: strings.TrimPrefix(string(text), bom)}
			var bad error
			switch {
			case errors.Is(err, io.EOF):
				return
			case errors.Is(err, errEndless):
				yield(Line{Number: number}, fmt.Errorf("line %d: longer than the limit of %s", number, termtext.Bytes(maxBytes)))
				return
			case err != nil:
				yield(Line{Number: number}, err)
				return
			case len(text) > maxBytes:
				line.Text, bad = "", &LineError{number, "longer than the limit of " + termtext.Bytes(maxBytes)}
			case !utf8.Valid(text) || bytes.IndexByte(text, 0) >= 0: // no text has a zero byte
				line.Text, bad = "", &LineError{number, "not valid UTF-8; save the file as UTF-8"}
			}
			if !yield(line, bad) {
				return
			}
		}
	}
}

var errEndless = errors.New("endless line")

// maxSkipped bounds the search for the end of a line that is too long.
const maxSkipped = 64 << 20

type lineSplitter struct {
	source  *bufio.Reader
	limit   int
	line    []byte
	afterCR bool
}

// next gives a line, cut short soon after the limit.
func (s *lineSplitter) next() ([]byte, error) {
	s.line = s.line[:0]
	for seen := 0; seen <= s.limit+maxSkipped; {
		if _, err := s.source.Peek(1); errors.Is(err, io.EOF) && seen > 0 {
			return s.line, nil
		} else if err != nil {
			return nil, err
		}
		chunk, _ := s.source.Peek(s.source.Buffered()) // buffered bytes can always be peeked and discarded
		if s.afterCR && chunk[0] == '\n' {
			chunk = chunk[1:]
			_, _ = s.source.Discard(1)
		}
		s.afterCR = false
		end := bytes.IndexAny(chunk, "\r\n")
		if end >= 0 {
			s.afterCR, chunk = chunk[end] == '\r', chunk[:end]
		}
		if len(s.line) <= s.limit {
			s.line = append(s.line, chunk...)
		}
		if end >= 0 {
			_, _ = s.source.Discard(end + 1)
			return s.line, nil
		}
		_, _ = s.source.Discard(len(chunk))
		seen += len(chunk)
	}
	return nil, errEndless
}

// Read gives a whole file of at most maxBytes as UTF-8 with LF line endings.
func Read(path string, maxBytes int) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer func() { _ = file.Close() }() // only read
	data, err := io.ReadAll(io.LimitReader(NewReader(file), int64(maxBytes)+1))
	if err != nil {
		return "", err
	}
	if len(data) > maxBytes {
		return "", fmt.Errorf("%s is larger than the limit of %s", path, termtext.Bytes(maxBytes))
	}
	var text strings.Builder
	for line, err := range Lines(bytes.NewReader(data), maxBytes) {
		if err != nil {
			return "", fmt.Errorf("%s: %w", path, err)
		}
		text.WriteString(line.Text + "\n")
	}
	return text.String(), nil
}
