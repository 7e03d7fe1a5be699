package board

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"
)

const (
	// Cancels have a key of their own, because a program that does not know them
	// would drop them when it rewrote the orders.
	cancelsName = "cancels"
	// cancelsLife is the longest that SQS keeps a message.
	cancelsLife = 14 * 24 * time.Hour
	// maxCancels bounds an item that every worker reads at each OrdersInterval.
	maxCancels = 500
	// ReceiptLife is how long after a cancel the workers keep its receipt on their lines.
	ReceiptLife = 5 * time.Minute
)

// ErrTooManyCancels means that a cancel was not stored.
var ErrTooManyCancels = fmt.Errorf("%d cancels are waiting for their messages, which is the most that a queue can have", maxCancels)

// Cancel stops one job, or all of one partition's. It applies only to messages sent
// before it, so it catches those still queued, and not one that is sent back later.
type Cancel struct {
	ID        string    `json:"id"`
	Job       string    `json:"job,omitempty"` // a message id or an idempotency key
	Partition string    `json:"partition,omitempty"`
	Region    string    `json:"region,omitempty"`
	By        string    `json:"by"`
	At        time.Time `json:"at"`
	Until     time.Time `json:"until"` // when no message that it applies to can be left
	// Met means that it has stopped a job, so that it may make room for a newer cancel.
	Met bool `json:"met,omitempty"`
}

// Cancels are those in force, the oldest first.
type Cancels []Cancel

type storedCancels struct {
	Version int     `json:"version"`
	Cancels Cancels `json:"cancels"`
}

// Applies reports whether the cancel is for a job. Sent is when its message was first sent.
func (c Cancel) Applies(job Job, sent time.Time) bool {
	return !sent.After(c.At) && (c.Names(job.ID) || c.Names(job.Key) || standsFor(c.Partition, job.Partition))
}

// Names reports whether the cancel is of the job with this id or key.
func (c Cancel) Names(job string) bool { return standsFor(c.Job, job) }

const erasedPrefix = "erased:"

func erased(name string) string {
	return fmt.Sprintf("%s%x", erasedPrefix, sha256.Sum256([]byte(name)))
}

func standsFor(stored, name string) bool {
	return name != "" && (stored == name || (strings.HasPrefix(stored, erasedPrefix) && stored == erased(name)))
}

// RedactCancels gives a stored item with hashes for the keys and partitions that private
// reports, so that their cancels still apply. It changes no item but a queue's cancels.
func RedactCancels(key string, value []byte, private func(string) bool) (_ []byte, changed bool) {
	var s storedCancels
	if !strings.HasPrefix(key, "board/") || !strings.HasSuffix(key, "/"+cancelsName) || json.Unmarshal(value, &s) != nil || s.Version > formatVersion {
		return value, false
	}
	for i := range s.Cancels {
		for _, name := range []*string{&s.Cancels[i].Job, &s.Cancels[i].Partition} {
			if !strings.HasPrefix(*name, erasedPrefix) && private(*name) {
				*name, changed = erased(*name), true
			}
		}
	}
	value, _ = json.Marshal(s) // it was JSON
	return value, changed
}

// Match gives the latest cancel that applies to a job, or nil.
func (cs Cancels) Match(job Job, sent time.Time) *Cancel {
	for i, c := range slices.Backward(cs) {
		if c.Applies(job, sent) {
			return &cs[i]
		}
	}
	return nil
}

func (cs Cancels) inForce(now time.Time) Cancels {
	return slices.DeleteFunc(cs, func(c Cancel) bool { return !now.Before(c.Until) })
}

// Receipt is one worker's answer to a cancel. All zeros mean that it has no such job.
type Receipt struct {
	Cancel    string `json:"cancel"`             // its ID
	Stopping  int    `json:"stopping,omitempty"` // told to stop, and still running or being undone
	Cancelled int    `json:"cancelled,omitempty"`
	Finished  int    `json:"finished,omitempty"` // succeeded before they could be stopped
}

// Cancels reads the cancels that are in force, with one key.
func (b *Board) Cancels(ctx context.Context) (Cancels, error) {
	found, err := Read[storedCancels](ctx, b, cancelsName)
	return slices.DeleteFunc(found[cancelsName].Cancels.inForce(b.Now()), func(c Cancel) bool { return !b.owns(c.Region) }), err
}

// AddCancel stores a cancel. Repeating that changes nothing.
func (b *Board) AddCancel(ctx context.Context, c Cancel) error {
	var refusal error
	c.Region = b.region
	err := Change(ctx, b, cancelsName, cancelsLife, func(s *storedCancels) bool {
		if slices.ContainsFunc(s.Cancels, func(old Cancel) bool { return old.ID == c.ID }) {
			return false
		}
		if s.Cancels = s.Cancels.inForce(b.Now()); len(s.Cancels) >= maxCancels {
			oldest := slices.IndexFunc(s.Cancels, func(old Cancel) bool { return old.Met && old.Job != "" })
			if oldest < 0 {
				refusal = ErrTooManyCancels
				return false
			}
			s.Cancels = slices.Delete(s.Cancels, oldest, oldest+1)
		}
		s.Version, s.Cancels = formatVersion, append(s.Cancels, c)
		return true
	})
	return cmp.Or(err, refusal)
}

// MarkMet notes that the cancels with these ids have stopped a job.
func (b *Board) MarkMet(ctx context.Context, ids []string) error {
	return Change(ctx, b, cancelsName, cancelsLife, func(s *storedCancels) (changed bool) {
		for i, c := range s.Cancels {
			if !c.Met && slices.Contains(ids, c.ID) {
				s.Cancels[i].Met, changed = true, true
			}
		}
		return changed
	})
}
