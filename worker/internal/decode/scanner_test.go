package decode

import (
	"strings"
	"testing"
)

func TestOnlyASmallScratchBufferIsKept(t *testing.T) {
	for size, wantKept := range map[int]bool{1 << 10: true, 1 << 20: false} {
		var s scanner
		s.start([]byte(`"\n` + strings.Repeat("x", size) + `"`))
		if got := len(s.text()); got != size+1 || !s.done() {
			t.Fatalf("read %d bytes of %d", got, size+1)
		}
		s.release()
		if kept := cap(s.scratch) > 0; kept != wantKept || s.rest != nil {
			t.Errorf("after %d bytes, the scanner keeps %d of scratch and %d of the answer", size, cap(s.scratch), cap(s.rest))
		}
	}
}
