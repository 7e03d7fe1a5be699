// Package jsonscan reads JSON made of objects, arrays and strings, without
// allocating. It gives up on anything else, and says no more than that: its
// caller then hands the text to a full decoder.
package jsonscan

import (
	"bytes"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// Scanner reads one text. Once it has given up, its methods find nothing.
type Scanner struct {
	rest    []byte
	failed  bool
	scratch []byte // holds the latest string that had escapes
}

// Reset starts on another text.
func (s *Scanner) Reset(text []byte) {
	s.rest, s.failed = text, false
	if !utf8.Valid(text) {
		s.GiveUp()
	}
}

// GiveUp makes Done false.
func (s *Scanner) GiveUp() { s.rest, s.failed = nil, true }

// Done reports whether the whole text has been read and understood.
func (s *Scanner) Done() bool {
	s.skipSpace()
	return !s.failed && len(s.rest) == 0
}

// Map calls entry for each member of an object, which must read its value.
// The name lasts until then.
func (s *Scanner) Map(entry func(name []byte)) {
	s.sequence('{', '}', func() {
		name := s.Text()
		if s.expect(':'); !s.failed {
			entry(name)
		}
	})
}

// Object is Map for a structure, in which a null field is an absent one.
func (s *Scanner) Object(field func(name []byte)) {
	s.Map(func(name []byte) {
		s.skipSpace()
		var null bool
		if s.rest, null = bytes.CutPrefix(s.rest, []byte("null")); !null {
			field(name)
		}
	})
}

// Array calls item for each, which must read it.
func (s *Scanner) Array(item func()) { s.sequence('[', ']', item) }

// Text reads a string, which lasts until the next is read.
func (s *Scanner) Text() []byte {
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
		s.GiveUp()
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

func (s *Scanner) plainRun() []byte {
	text, end := s.rest, 0
	for end < len(text) && isPlain[text[end]] {
		end++
	}
	s.rest = text[end:]
	return text[:end]
}

func (s *Scanner) escape() rune {
	if len(s.rest) >= 2 {
		if i := strings.IndexByte(`"\/bfnrt`, s.rest[1]); i >= 0 {
			s.rest = s.rest[2:]
			return rune("\"\\/\b\f\n\r\t"[i])
		}
	}
	r := s.codeUnit()
	if utf16.IsSurrogate(r) {
		if r = utf16.DecodeRune(r, s.codeUnit()); r == utf8.RuneError {
			s.GiveUp()
		}
	}
	return r
}

func (s *Scanner) codeUnit() rune {
	const length = len(`\u0000`)
	if len(s.rest) >= length && bytes.HasPrefix(s.rest, []byte(`\u`)) {
		if unit, err := strconv.ParseUint(string(s.rest[2:length]), 16, 16); err == nil {
			s.rest = s.rest[length:]
			return rune(unit)
		}
	}
	s.GiveUp()
	return 0
}

func (s *Scanner) sequence(opening, closing byte, each func()) {
	if s.expect(opening); s.take(closing) {
		return
	}
	for more := !s.failed; more; more = s.take(',') {
		each()
	}
	s.expect(closing)
}

func (s *Scanner) expect(mark byte) {
	if !s.take(mark) {
		s.GiveUp()
	}
}

func (s *Scanner) take(mark byte) bool {
	if s.skipSpace(); len(s.rest) == 0 || s.rest[0] != mark {
		return false
	}
	s.rest = s.rest[1:]
	return true
}

func (s *Scanner) skipSpace() {
	for len(s.rest) > 0 && (s.rest[0] == ' ' || s.rest[0] == '\n' || s.rest[0] == '\t' || s.rest[0] == '\r') {
		s.rest = s.rest[1:]
	}
}
