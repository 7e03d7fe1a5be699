package decode

import (
	"bytes"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// maxScratch keeps a few large bodies from leaving a large buffer in every pooled scanner.
const maxScratch = 64 << 10

// scanner reads JSON made of objects, arrays and strings, without allocating.
// It gives up on anything else, and its methods then find nothing.
type scanner struct {
	rest    []byte
	failed  bool
	scratch []byte // holds the latest string that had escapes
}

// start begins on another text.
func (s *scanner) start(text []byte) {
	s.rest, s.failed = text, false
	if !utf8.Valid(text) {
		s.giveUp()
	}
}

// release lets go of the text, and of a scratch buffer that has grown large.
func (s *scanner) release() {
	s.rest = nil
	if cap(s.scratch) > maxScratch {
		s.scratch = nil
	}
}

// giveUp makes done false.
func (s *scanner) giveUp() { s.rest, s.failed = nil, true }

// done reports whether the whole text has been read and understood.
func (s *scanner) done() bool {
	s.skipSpace()
	return !s.failed && len(s.rest) == 0
}

// entries calls entry for each member of an object, which must read its value.
// The name lasts until then.
func (s *scanner) entries(entry func(name []byte)) {
	s.sequence('{', '}', func() {
		name := s.text()
		s.expect(':')
		if !s.failed {
			entry(name)
		}
	})
}

// object is entries for a structure, in which a null field is an absent one.
func (s *scanner) object(field func(name []byte)) {
	s.entries(func(name []byte) {
		s.skipSpace()
		var null bool
		s.rest, null = bytes.CutPrefix(s.rest, []byte("null"))
		if !null {
			field(name)
		}
	})
}

// array calls item for each, which must read it.
func (s *scanner) array(item func()) { s.sequence('[', ']', item) }

// text reads a string, which lasts until the next is read.
func (s *scanner) text() []byte {
	s.expect('"')
	text := s.plainRun()
	if len(s.rest) > 0 && s.rest[0] == '\\' {
		s.scratch = append(s.scratch[:0], text...)
		for len(s.rest) > 0 && s.rest[0] == '\\' {
			s.scratch = append(utf8.AppendRune(s.scratch, s.escape()), s.plainRun()...)
		}
		text = s.scratch
	}
	if len(s.rest) == 0 || s.rest[0] != '"' {
		s.giveUp()
		return nil
	}
	s.rest = s.rest[1:]
	return text
}

var isPlain = func() (table [256]bool) {
	for c := range table {
		table[c] = c >= ' ' && c != '"' && c != '\\'
	}
	return table
}()

func (s *scanner) plainRun() []byte {
	text, end := s.rest, 0
	for end < len(text) && isPlain[text[end]] {
		end++
	}
	s.rest = text[end:]
	return text[:end]
}

func (s *scanner) escape() rune {
	if len(s.rest) >= 2 {
		if i := strings.IndexByte(`"\/bfnrt`, s.rest[1]); i >= 0 {
			s.rest = s.rest[2:]
			return rune("\"\\/\b\f\n\r\t"[i])
		}
	}
	r := s.codeUnit()
	if utf16.IsSurrogate(r) {
		r = utf16.DecodeRune(r, s.codeUnit())
		if r == utf8.RuneError {
			s.giveUp()
		}
	}
	return r
}

func (s *scanner) codeUnit() rune {
	const length = len(`\u0000`)
	if len(s.rest) >= length && bytes.HasPrefix(s.rest, []byte(`\u`)) {
		if unit, err := strconv.ParseUint(string(s.rest[2:length]), 16, 16); err == nil {
			s.rest = s.rest[length:]
			return rune(unit)
		}
	}
	s.giveUp()
	return 0
}

func (s *scanner) sequence(opening, closing byte, each func()) {
	s.expect(opening)
	if s.take(closing) {
		return
	}
	for more := !s.failed; more; more = s.take(',') {
		each()
	}
	s.expect(closing)
}

func (s *scanner) expect(mark byte) {
	if !s.take(mark) {
		s.giveUp()
	}
}

func (s *scanner) take(mark byte) bool {
	s.skipSpace()
	if len(s.rest) == 0 || s.rest[0] != mark {
		return false
	}
	s.rest = s.rest[1:]
	return true
}

func (s *scanner) skipSpace() {
	for len(s.rest) > 0 && (s.rest[0] == ' ' || s.rest[0] == '\n' || s.rest[0] == '\t' || s.rest[0] == '\r') {
		s.rest = s.rest[1:]
	}
}
