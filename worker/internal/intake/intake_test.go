package intake

import (
	"testing"
	"time"
)

// pollers is how many polls the gauge lets be open at once.
func pollers(g *Gauge) (open int) {
	for g.Ask(Need{Room: 1 << 20, Bytes: 1 << 30, Open: open}) > 0 {
		open++
	}
	return open
}

func TestPollersFollowTheBacklog(t *testing.T) {
	g := New(10)
	for _, step := range []struct {
		what       string
		times, got int
		late       bool
		want       int
	}{
		{"full answers", 7, 10, false, 8},
		{"half-full answers", 3, 5, false, 8},
		{"thin answers", 2, 2, false, 6},
		{"thin answers whose messages waited", 2, 2, true, 8},
		{"an empty answer", 1, 0, false, 4},
		{"more empty answers", 5, 0, false, 1},
		{"a long backlog", 500, 10, false, maxPollers},
	} {
		for range step.times {
			g.Polled(10, step.got, pollers(g), step.late)
		}
		if got := pollers(g); got != step.want {
			t.Errorf("%d pollers after %s, want %d", got, step.what, step.want)
		}
	}
	g.Failed()
	if got := pollers(g); got != 1 {
		t.Errorf("%d pollers after a failure, want 1", got)
	}
}

func TestOnlyQuickHandlersPrefetch(t *testing.T) {
	for handler, want := range map[time.Duration]int{time.Minute: 0, 100 * time.Millisecond: 10, 0: prefetchFloor} {
		g := New(10)
		g.Answered(20 * time.Millisecond)
		if got := g.Prefetch(20, 128<<20); got != 0 {
			t.Errorf("prefetches %d before any handler has ended", got)
		}
		g.Handled(handler)
		if got := g.Prefetch(20, 128<<20); got != want {
			t.Errorf("20 slots of %v prefetch %d, want %d", handler, got, want)
		}
	}
}

func TestPollAsksOnlyForWhatFits(t *testing.T) {
	for what, c := range map[string]struct {
		need Need
		want int
	}{
		"a whole batch":                     {Need{Room: 50, Bytes: 1 << 20}, 10},
		"what open polls will not bring":    {Need{Room: 7, Requested: 4, Bytes: 1 << 20}, 3},
		"nothing while a reserve lasts":     {Need{Room: 4, Prefetch: 40, Bytes: 1 << 20}, 0},
		"as many as there are bytes for":    {Need{Room: 50, Bytes: 3500}, 3},
		"one, if there is any room at all":  {Need{Room: 50, Bytes: 1}, 1},
		"nothing when the bytes are all in": {Need{Room: 50}, 0},
	} {
		g := New(10)
		g.Received(10)
		g.Received(1000)
		if got := g.Ask(c.need); got != c.want {
			t.Errorf("%s: asks for %d, want %d", what, got, c.want)
		}
	}
}

func TestLargeMessagesArePrefetchedSparingly(t *testing.T) {
	for size, want := range map[int]int{1 << 10: 100, 1 << 20: 16} {
		g := New(10)
		g.Answered(20 * time.Millisecond)
		g.Handled(time.Millisecond)
		g.Received(size)
		if got := g.Prefetch(50, 128<<20); got != want {
			t.Errorf("messages of %d bytes: prefetch = %d, want %d", size, got, want)
		}
	}
}
