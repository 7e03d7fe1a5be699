package board

import (
	"context"
	"crypto/rand"
	"slices"
	"sync"
	"time"
)

const (
	// FailuresLife is how long a day's failures are kept.
	FailuresLife = 91 * 24 * time.Hour
	// OtherCauses stands for the causes of one day past maxCauses.
	OtherCauses = "other causes"
	maxCauses   = 100
	// batchesKept is enough for a hundred workers that each add while one tries again.
	batchesKept = 200
)

// Failures counts the messages of one day, in UTC, that failed for good.
type Failures struct {
	Version int            `json:"version"`
	Causes  map[string]int `json:"causes"`
}

// Add counts n more messages.
func (f *Failures) Add(cause string, n int) {
	if f.Causes == nil {
		f.Causes = map[string]int{}
	}
	if f.Causes[cause] == 0 && len(f.Causes) >= maxCauses {
		cause = OtherCauses
	}
	f.Causes[cause] += n
}

// Day names the day of t.
func Day(t time.Time) string { return t.UTC().Format(time.DateOnly) }

// storedFailures names the latest batches in it, so that one whose answer was lost is not added twice.
type storedFailures struct {
	Failures
	Batches []string `json:"batches,omitempty"`
}

type batch struct {
	id, day string
	Failures
}

func (b *Board) addBatch(ctx context.Context, more batch) error {
	return Change(ctx, b, "failures/"+more.day, FailuresLife, func(f *storedFailures) bool {
		if slices.Contains(f.Batches, more.id) {
			return false
		}
		f.Version, f.Batches = formatVersion, append(f.Batches[max(0, len(f.Batches)-batchesKept+1):], more.id)
		for cause, n := range more.Causes {
			f.Add(cause, n)
		}
		return true
	})
}

// Counter gathers one worker's failures, and adds each to the fleet's count once.
// Its zero value is ready. Count may be called during Flush, but not Flush itself.
type Counter struct {
	mu     sync.Mutex
	days   map[string]Failures
	unsure []batch // being written, or written without an answer
}

// Count notes a message that failed for good.
func (c *Counter) Count(at time.Time, cause string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.days == nil {
		c.days = map[string]Failures{}
	}
	count := c.days[Day(at)]
	count.Add(cause, 1)
	c.days[Day(at)] = count
}

// Flush stores what has been counted. What it cannot store is kept for the next call.
func (c *Counter) Flush(ctx context.Context, b *Board) error {
	if err := c.flushUnsure(ctx, b); err != nil {
		return err
	}
	c.mu.Lock()
	for day, count := range c.days {
		c.unsure = append(c.unsure, batch{rand.Text()[:8], day, count})
	}
	clear(c.days)
	c.mu.Unlock()
	return c.flushUnsure(ctx, b)
}

func (c *Counter) flushUnsure(ctx context.Context, b *Board) error {
	for ; len(c.unsure) > 0; c.unsure = c.unsure[1:] {
		if err := b.addBatch(ctx, c.unsure[0]); err != nil {
			return err
		}
	}
	return nil
}

// Failures reads the days that have any, by their names.
func (b *Board) Failures(ctx context.Context, days []string) (map[string]Failures, error) {
	return Read[Failures](ctx, b.At(b.prefix+"failures/"), days...)
}
