// Package history keeps, for 90 days, what operators did to a queue and its
// dead letters. It holds ids and counts, and never a message's body.
//
// A store cannot list its keys, so each day has an index of its entries:
//
//	history/day/2026-01-31   the ids of that day's entries, in UTC
//	history/entry/ID         one Entry
//	history/entry/ID/N       a share of its messages
package history

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/sqsward/sqsward/internal/store/board"
	"github.com/sqsward/sqsward/internal/store/evidence"
	"github.com/sqsward/sqsward/internal/text/termtext"
	"github.com/sqsward/sqsward/worker"
)

// Retention is how long an entry is kept.
const Retention = 90 * day

const (
	day           = 24 * time.Hour
	formatVersion = 1
	maxText       = 2000 // characters of what a user typed
)

// Kind is what was done.
type Kind string

// The kinds.
const (
	Replay  Kind = "replay"
	Discard Kind = "discard"
	Import  Kind = "import"
	Redrive Kind = "redrive"
	Heal    Kind = "heal"
	Cancel  Kind = "cancel"
	Pause   Kind = "pause"
	Resume  Kind = "resume"
	// CancelJobs is of jobs, where Cancel is of a redrive.
	CancelJobs Kind = "job cancel"
	// Download is a copy of dead letters that was taken through the console.
	Download Kind = "download"
	// Archive is a heal's copy of letters that will soon expire.
	Archive Kind = "archive"
)

// The outcomes, beside a redrive's verdicts.
const (
	Unfinished  = "unfinished" // it is under way, or its process was killed
	Pending     = "pending"    // its messages were sent, and workers have yet to finish some
	Done        = "done"
	Partial     = "partial"
	FailedAgain = "failed again"
	Stopped     = "stopped"
	Detached    = "detached"
	Interrupted = "interrupted"
	Failed      = "failed"
)

// Entry is one operation.
type Entry struct {
	Version int       `json:"version"`
	ID      string    `json:"id"`
	Kind    Kind      `json:"kind"`
	Queue   string    `json:"queue"`  // the name of the queue that was acted on
	Queues  []string  `json:"queues"` // the ARNs of all that it concerned
	Started time.Time `json:"started"`
	Ended   time.Time `json:"ended,omitzero"`

	Identity string `json:"identity,omitempty"` // the caller's ARN, if STS gave it
	User     string `json:"user,omitempty"`     // user@host
	Reason   string `json:"reason,omitempty"`

	Selection string    `json:"selection,omitempty"`
	Edit      string    `json:"edit,omitempty"`
	To        string    `json:"to,omitempty"`
	File      string    `json:"file,omitempty"` // what was imported, or the archive that was written
	Until     time.Time `json:"until,omitzero"` // of a pause

	Selected  int            `json:"selected"`
	Done      int            `json:"done"`
	Succeeded int            `json:"succeeded"`
	Failed    int            `json:"failed"`
	Retrying  int            `json:"retrying,omitempty"` // of Failed
	Causes    map[string]int `json:"causes,omitempty"`   // of those that failed again
	Outcome   string         `json:"outcome"`
	Basis     string         `json:"basis,omitempty"`  // outcomes or counts
	Detail    string         `json:"detail,omitempty"` // the outcome in a sentence

	Groups    []evidence.Group `json:"groups,omitempty"`
	Tolerance float64          `json:"tolerance,omitempty"`
	// Incomplete means that it left or lost letters for which its groups do not account.
	Incomplete bool `json:"incomplete,omitempty"`
	// FollowedUntil is set while workers may still report on its messages.
	FollowedUntil time.Time `json:"followed_until,omitzero"`

	Shards int `json:"shards,omitempty"` // how many items hold its messages

	late map[string]Message // by id, those that have changed since they were stored
}

// SentBack reports whether the entry is of dead letters that went back to be handled.
func (e Entry) SentBack() bool { return e.Kind == Replay || e.Kind == Redrive || e.Kind == Heal }

type index struct {
	Version int      `json:"version"`
	IDs     []string `json:"ids"`
}

func placeIn(store worker.Store) *board.Board { return board.On(store, "").At(KeyPrefix) }

func dayKey(t time.Time) string { return "day/" + board.Day(t) }

func entryKey(id string) string { return "entry/" + id }

// Begin stores an entry before its work starts, so that a killed process leaves a trace.
func Begin(ctx context.Context, store worker.Store, e *Entry) error {
	e.ID, e.Started = strings.ToLower(rand.Text()[:10]), time.Now().UTC()
	if err := Save(ctx, store, *e); err != nil {
		return err
	}
	return board.Update(ctx, placeIn(store), dayKey(e.Started), Retention, func(i *index) {
		i.Version, i.IDs = formatVersion, appendNew(i.IDs, e.ID) // it is there already if an answer was lost
	})
}

// End stores the result of an entry that has begun.
func End(ctx context.Context, store worker.Store, e *Entry, messages []Message) error {
	shards, err := saveMessages(ctx, store, *e, messages)
	e.Shards = shards
	return errors.Join(err, Save(ctx, store, *e))
}

// Save rewrites an entry that has begun.
func Save(ctx context.Context, store worker.Store, e Entry) error {
	e.Version = formatVersion
	for _, text := range []*string{&e.Reason, &e.Selection, &e.Edit, &e.Detail} {
		*text = termtext.Truncate(*text, maxText)
	}
	return board.Update(ctx, placeIn(store), entryKey(e.ID), Retention, func(stored *Entry) { *stored = e })
}

// List gives the entries that began at or after since, the oldest first, with
// what the workers have reported by now. One that cannot be decoded is left out, and the error says why.
func List(ctx context.Context, store worker.Store, since time.Time) ([]Entry, error) {
	now := time.Now()
	if oldest := now.Add(-Retention); since.Before(oldest) {
		since = oldest
	}
	var keys []string
	// Another machine's clock may already show tomorrow.
	for t := since.Truncate(day); t.Before(now.Add(day)); t = t.Add(day) {
		keys = append(keys, dayKey(t))
	}
	indexes, indexErr := board.Read[index](ctx, placeIn(store), keys...)
	var names []string
	for _, key := range keys {
		for _, id := range indexes[key].IDs {
			names = append(names, entryKey(id))
		}
	}
	found, err := board.Read[Entry](ctx, placeIn(store), names...)
	entries := []Entry{}
	for _, name := range names {
		if e, ok := found[name]; ok && !e.Started.Before(since) {
			if !e.FollowedUntil.IsZero() {
				err = errors.Join(err, follow(ctx, store, &e))
			}
			entries = append(entries, e)
		}
	}
	slices.SortStableFunc(entries, func(a, b Entry) int { return a.Started.Compare(b.Started) })
	return entries, errors.Join(indexErr, err)
}

// Counts is the entry's figures in a few words; empty if it has none.
func (e Entry) Counts() string {
	text := termtext.Count(e.Done) + " of " + termtext.Count(e.Selected)
	switch {
	case e.Selected == 0 && (e.Outcome == Unfinished || e.Kind == Cancel || e.Kind == CancelJobs):
		return ""
	case e.Outcome == Unfinished:
		text = "at least " + text
	case e.Kind == Pause, e.Kind == Resume:
		return text + " workers"
	case e.Kind == CancelJobs:
		return text + " jobs"
	case e.Outcome == Detached:
		return termtext.Count(e.Selected) + " to move"
	}
	// Workers may have reported on only some, and the rest must not read as failures.
	incomplete := e.Succeeded > 0 && e.Succeeded+e.Failed < e.Done
	switch {
	case incomplete:
		text += ", at least " + termtext.Count(e.Succeeded) + " succeeded"
	case e.Succeeded > 0:
		text += ", " + termtext.Count(e.Succeeded) + " succeeded"
	}
	switch {
	case e.Failed > 0:
		text += ", " + termtext.Count(e.Failed) + " failed again"
		if e.Retrying > 0 {
			text += " (" + termtext.Count(e.Retrying) + " still being retried)"
		}
	case incomplete:
		text += ", none seen to fail"
	}
	return text
}
