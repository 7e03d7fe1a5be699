// Package textfile reads text as people save it: UTF-8 with or without a
// byte-order mark, UTF-16 or UTF-32, with any kind of line ending.
package textfile

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"unicode/utf16"
	"unicode/utf8"
)

const (
	bom = "\ufeff"
	// damaged stands for a unit that is no character. It is never valid UTF-8,
	// so damage is noticed, as it would not be with U+FFFD.
	damaged = 0xff
)

// NewReader gives r's text as UTF-8 without a byte-order mark. Line endings
// are left alone, and so are bytes that are not valid.
func NewReader(r io.Reader) io.Reader { return &reader{source: bufio.NewReaderSize(r, 64<<10)} }

type reader struct {
	source  *bufio.Reader
	width   int // of a code unit; zero until the first read
	order   binary.ByteOrder
	pending bytes.Buffer
}

func (r *reader) Read(p []byte) (int, error) {
	if r.width == 0 {
		if err := r.detect(); err != nil {
			return 0, err
		}
	}
	if r.width == 1 {
		return r.source.Read(p)
	}
	// Only the first character may wait for input, so that a pipe is not held up.
	for r.pending.Len() == 0 || r.pending.Len() < len(p) && r.source.Buffered() >= utf8.UTFMax {
		if err := r.decodeRune(); err != nil {
			return 0, err
		}
	}
	return r.pending.Read(p)
}

// detect goes by the byte-order mark, or else by the zero byte that UTF-16
// puts beside an ASCII character.
func (r *reader) detect() error {
	head, err := r.source.Peek(2)
	if len(head) == 2 && (head[0] >= 0xef || head[0] == 0 || head[1] == 0) {
		head, err = r.source.Peek(4)
	}
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	for _, encoding := range []struct {
		mark  string
		width int
		order binary.ByteOrder
	}{
		{bom, 1, nil},
		{"\xff\xfe\x00\x00", 4, binary.LittleEndian},
		{"\x00\x00\xfe\xff", 4, binary.BigEndian},
		{"\xff\xfe", 2, binary.LittleEndian},
		{"\xfe\xff", 2, binary.BigEndian},
	} {
		if bytes.HasPrefix(head, []byte(encoding.mark)) {
			r.width, r.order = encoding.width, encoding.order
			_, err := r.source.Discard(len(encoding.mark))
			return err
		}
	}
	switch {
	case len(head) == 4 && head[0] != 0 && head[1] == 0 && head[2] != 0 && head[3] == 0:
		r.width, r.order = 2, binary.LittleEndian
	case len(head) == 4 && head[0] == 0 && head[1] != 0 && head[2] == 0 && head[3] != 0:
		r.width, r.order = 2, binary.BigEndian
	default:
		r.width = 1
	}
	return nil
}

func (r *reader) decodeRune() error {
	unit, err := r.source.Peek(r.width)
	if len(unit) == 0 || err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	size, char := len(unit), rune(-1)
	switch size {
	case 4:
		char = rune(r.order.Uint32(unit))
	case r.width:
		char = rune(r.order.Uint16(unit))
	}
	if r.width == 2 && utf16.IsSurrogate(char) {
		// A failed peek leaves a lone surrogate, which is damage.
		if both, _ := r.source.Peek(4); len(both) == 4 {
			if joined := utf16.DecodeRune(char, rune(r.order.Uint16(both[2:]))); joined != utf8.RuneError {
				size, char = 4, joined
			}
		}
	}
	if utf8.ValidRune(char) {
		r.pending.WriteRune(char)
	} else {
		r.pending.WriteByte(damaged)
	}
	_, err = r.source.Discard(size)
	return err
}
