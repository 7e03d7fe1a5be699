package history

import (
	"errors"
	"fmt"
	"path/filepath"
	"testing"
	"time"

	"github.com/sqsward/sqsward/worker/store/sqlite"
)

// BenchmarkLongHistory reads 1,000 replays of 100 messages each from a SQLite file.
func BenchmarkLongHistory(b *testing.B) {
	const replays, each = 1000, 100
	store, err := sqlite.Open(b.Context(), filepath.Join(b.TempDir(), "store.db"))
	if err != nil {
		b.Fatal(err)
	}
	defer func() { _ = store.Close() }()
	for replay := range replays {
		messages := make([]Message, each)
		for i := range messages {
			messages[i] = Message{ID: fmt.Sprint(replay, "-", i), CopyID: fmt.Sprint("copy-", replay, "-", i)}
		}
		e := Entry{Kind: Replay}
		if err := errors.Join(Begin(b.Context(), store, &e), End(b.Context(), store, &e, messages)); err != nil {
			b.Fatal(err)
		}
	}
	var entries []Entry
	b.Run("list", func(b *testing.B) {
		for b.Loop() {
			if entries, err = List(b.Context(), store, time.Time{}); err != nil || len(entries) != replays {
				b.Fatalf("%d entries: %v", len(entries), err)
			}
		}
	})
	b.Run("one message", func(b *testing.B) {
		for b.Loop() {
			if story, err := Story(b.Context(), store, entries, "500-50"); err != nil || len(story) != 1 {
				b.Fatalf("%d steps: %v", len(story), err)
			}
		}
	})
}
