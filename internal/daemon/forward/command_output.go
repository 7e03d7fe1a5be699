package forward

import (
	"io"
	"strings"
	"unicode/utf8"
)

// head keeps the start of a stream. It takes the rest too, so that the command
// is never left blocked on its pipe.
type head struct {
	limit      int
	kept       []byte
	overflowed bool
}

func (h *head) Write(p []byte) (int, error) {
	room := h.limit - len(h.kept)
	h.kept = append(h.kept, p[:min(len(p), room)]...)
	h.overflowed = h.overflowed || len(p) > room
	return len(p), nil
}

// tail keeps the end of a stream, where a program says why it failed.
type tail struct {
	limit int
	echo  io.Writer
	kept  []byte
}

func (t *tail) Write(p []byte) (int, error) {
	if t.echo != nil {
		_, _ = t.echo.Write(p) // a closed log must not fail the command
	}
	t.kept = append(t.kept, p...)
	if len(t.kept) > 4*t.limit {
		t.kept = append(t.kept[:0], t.kept[len(t.kept)-2*t.limit:]...)
	}
	return len(p), nil
}

// String is at most limit bytes of valid UTF-8.
func (t *tail) String() string {
	const ellipsis = "…"
	text := strings.TrimSpace(strings.ToValidUTF8(string(t.kept), "\uFFFD"))
	if len(text) <= t.limit {
		return text
	}
	start := len(text) - t.limit + len(ellipsis)
	for !utf8.RuneStart(text[start]) {
		start++
	}
	// A secret that the cut has split would no longer be recognised.
	if _, wholeLines, ok := strings.Cut(text[start:], "\n"); ok {
		return ellipsis + wholeLines
	}
	return ellipsis + text[start:]
}
