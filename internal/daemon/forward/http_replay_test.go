package forward

import (
	"bytes"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
)

// A hidden second call would be a second charge, or a refusal that hides the first.
func TestACallWhoseAnswerIsLostIsNotSentAgain(t *testing.T) {
	for _, size := range []int{0, 10, 64 << 10} {
		var calls atomic.Int64
		h := serve(t, HTTPConfig{}, func(_ http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body)
			if calls.Add(1) == 2 {
				panic(http.ErrAbortHandler)
			}
		})
		m := order()
		m.Body = bytes.Repeat([]byte("x"), size)
		if err := h.Handle(t.Context(), m); err != nil {
			t.Fatal(err)
		}
		if err := h.Handle(t.Context(), m); err == nil || calls.Load() != 2 {
			t.Errorf("%d bytes: two calls made %d requests, and the second gave %v", size, calls.Load(), err)
		}
	}
}

func TestOneIdempotencyKeyForAllMessagesIsRefused(t *testing.T) {
	for _, name := range []string{"idempotency-key", "X-Idempotency-Key"} {
		_, err := NewHTTP(HTTPConfig{URL: "http://127.0.0.1:1", Headers: map[string]string{name: ".id"}})
		if err == nil || !strings.Contains(err.Error(), "set idempotency.key") {
			t.Errorf("%s: error = %v", name, err)
		}
	}
}
