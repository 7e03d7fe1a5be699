package textfile

import (
	"encoding/binary"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"unicode/utf16"
	"unicode/utf8"
)

func encoded(order binary.ByteOrder, units any) string {
	data, _ := binary.Append(nil, order, units)
	return string(data)
}

func collect(r io.Reader, limit int) (lines []string) {
	for line, err := range Lines(r, limit) {
		if err != nil {
			line.Text = err.Error()
		}
		lines = append(lines, line.Text)
	}
	return lines
}

func TestEveryEncodingAndLineEndingGivesTheSameLines(t *testing.T) {
	want := []string{"first ", "", "Grüße 😀 \ufffd"}
	for _, ending := range []string{"\n", "\r\n", "\r"} {
		text := strings.Join(want, ending)
		files := []string{text, text + ending, bom + text, strings.Join(want, ending+bom)}
		for _, order := range []binary.ByteOrder{binary.LittleEndian, binary.BigEndian} {
			files = append(files, encoded(order, utf16.Encode([]rune(bom+text))))
		}
		for _, file := range files {
			for _, r := range []io.Reader{strings.NewReader(file), iotest.OneByteReader(strings.NewReader(file))} {
				if got := collect(r, 100); !slices.Equal(got, want) {
					t.Errorf("%q gave %q", file, got)
				}
			}
		}
	}
}

func TestABadLineIsNamedAndTheRestIsRead(t *testing.T) {
	const invalid = "line 2: not valid UTF-8; save the file as UTF-8"
	for file, want := range map[string][]string{
		"a\ncaf\xe9\nb":                                {"a", invalid, "b"},
		"12345\n123456\nb":                             {"12345", "line 2: longer than the limit of 5 B", "b"},
		"\xff\xfea\x00\n\x00\x00\xd8\n\x00b\x00":       {"a", "\ufffd", "b"},
		"\xff\xfea\x00\n\x00b":                         {"a", "\ufffd"},
		bom + "a\ncaf\xe9\nb":                          {"a", invalid, "b"},
		"a\n" + strings.Repeat("x", 200_000) + "\r\nb": {"a", "line 2: longer than the limit of 5 B", "b"},
	} {
		if got := collect(strings.NewReader(file), 5); !slices.Equal(got, want) {
			t.Errorf("%.40q gave %q, want %q", file, got, want)
		}
	}
}

func TestOtherEncodingsAreRefusedWithAdvice(t *testing.T) {
	for _, order := range []binary.ByteOrder{binary.LittleEndian, binary.BigEndian} {
		for _, file := range []string{encoded(order, utf16.Encode([]rune("queue: a"))), encoded(order, []rune(bom+"queue: a"))} {
			if got := collect(strings.NewReader(file), 100); !slices.Equal(got, []string{"line 1: not valid UTF-8; save the file as UTF-8"}) {
				t.Errorf("%q gave %q", file, got)
			}
		}
	}
}

type endless struct{}

func (endless) Read(p []byte) (int, error) { return copy(p, strings.Repeat("x", len(p))), nil }

func TestALineWithoutEndIsGivenUp(t *testing.T) {
	if got := collect(endless{}, 1024); !slices.Equal(got, []string{"line 1: longer than the limit of 1 KiB"}) {
		t.Errorf("got %q", got)
	}
}

func TestALineFromAPipeDoesNotWaitForTheNext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, w := io.Pipe()
		go fmt.Fprint(w, "12\n") // the three bytes that could be a byte-order mark
		for line, err := range Lines(r, 100) {
			if line.Text != "12" || err != nil {
				t.Errorf("got %q, %v", line.Text, err)
			}
			break
		}
	})
}

func FuzzLinesAreValidShortAndUnbroken(f *testing.F) {
	for _, seed := range []string{"a\r\nb", bom + "a", "\xff\xfea\x00=\xd8\x00\xde", "\x00\x00\xfe\xff\x00\x00\x00a"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, file string) {
		for line := range Lines(strings.NewReader(file), 16) {
			if len(line.Text) > 16 || !utf8.ValidString(line.Text) || strings.ContainsAny(line.Text, "\r\n") {
				t.Errorf("line %d is %q", line.Number, line.Text)
			}
		}
	})
}
