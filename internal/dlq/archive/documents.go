package archive

import (
	"errors"
	"fmt"
	"io"
	"iter"
	"strings"
	"unicode"

	"github.com/sqsward/sqsward/internal/text/textfile"
)

// maxDocument holds a full receive of ten messages, with room for escapes.
const maxDocument = 32 << 20

// document is JSON text that begins on a line, and usually ends on it.
type document struct {
	line int
	text string
}

// documents splits input into lines, but keeps indented JSON together. A line
// that was cut short stays by itself, so that it spoils no other.
func documents(r io.Reader) iter.Seq2[document, error] {
	return func(yield func(document, error) bool) {
		var (
			open         strings.Builder
			start, depth int
		)
		flush := func() bool {
			text := open.String()
			open.Reset()
			depth = 0
			return text == "" || yield(document{start, text}, nil)
		}
		for l, err := range textfile.Lines(r, maxDocument) {
			if bad, ok := errors.AsType[*textfile.LineError](err); ok {
				err = &Damage{Line: bad.Number, Reason: bad.Reason}
			}
			text := strings.TrimFunc(l.Text, isPadding)
			switch ours := strings.HasPrefix(l.Text, linePrefix); {
			case err != nil:
				if !yield(document{}, err) {
					return
				}
			case ours && !strings.HasPrefix(open.String(), "["):
				if !flush() || !yield(document{l.Number, text}, nil) {
					return
				}
			case open.Len()+len(text) > maxDocument:
				yield(document{}, fmt.Errorf("line %d: the JSON that begins here is over 32 MiB; put one message on each line, as jq -c does", start))
				return
			case open.Len() > 0 || text != "":
				if open.Len() == 0 {
					start = l.Number
				}
				open.WriteString(text + "\n")
				change, inString := nesting(text)
				depth += change
				if (depth <= 0 || inString) && !flush() {
					return
				}
			}
		}
		flush()
	}
}

// isPadding takes in the byte-order marks that joining files leaves behind.
func isPadding(r rune) bool { return unicode.IsSpace(r) || r == '\ufeff' || r == '\x1a' }

// nesting is how many more brackets a line opens than it closes.
func nesting(line string) (change int, inString bool) {
	for i := 0; i < len(line); i++ {
		switch c := line[i]; {
		case inString && c == '\\':
			i++
		case c == '"':
			inString = !inString
		case inString:
		case c == '{' || c == '[':
			change++
		case c == '}' || c == ']':
			change--
		}
	}
	return change, inString
}
