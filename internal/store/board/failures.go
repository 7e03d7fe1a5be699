package board

import (
	"context"
	"time"
)

const (
	// FailuresLife is how long a day's failures are kept.
	FailuresLife = 91 * 24 * time.Hour
	// OtherCauses stands for the causes of one day past maxCauses.
	OtherCauses = "other causes"
	maxCauses   = 100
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

// AddFailures adds one worker's count to the fleet's.
func (b *Board) AddFailures(ctx context.Context, day string, more Failures) error {
	return Update(ctx, b, "failures/"+day, FailuresLife, func(f *Failures) {
		f.Version = formatVersion
		for cause, n := range more.Causes {
			f.Add(cause, n)
		}
	})
}

// Failures reads the days that have any, by their names.
func (b *Board) Failures(ctx context.Context, days []string) (map[string]Failures, error) {
	return Read[Failures](ctx, b.At(b.prefix+"failures/"), days...)
}
