package board

import (
	"context"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/sqsward/sqsward/internal/store/cas"
)

const (
	// WriteInterval is how often a worker writes its line when it has no news.
	WriteInterval = 15 * time.Second
	// A worker whose line is older than liveFor is taken to have died.
	liveFor = 3 * WriteInterval
	// lineLife lets an operator see workers that have lately stopped.
	lineLife = time.Hour

	rosterName = "workers"
	rosterLife = 7 * 24 * time.Hour
	// rosterCheck is how often a worker makes sure that it is still listed.
	rosterCheck = 10 * time.Minute
	// maxRoster keeps the roster small when workers come and go quickly.
	maxRoster = 1000
	// linesChecked is how many lines a worker looks for when it writes the roster.
	// It adds one name and may drop this many, so the names of the dead stay few.
	linesChecked = 3
	peersRead    = 9
)

// Line is what one worker says of itself.
type Line struct {
	Version int       `json:"version"`
	ID      string    `json:"id"`
	Host    string    `json:"host"`
	Region  string    `json:"region,omitempty"`
	Release string    `json:"release"` // of sqsward
	Started time.Time `json:"started"`
	At      time.Time `json:"at"`
	Stopped bool      `json:"stopped,omitempty"`

	Running     int    `json:"running"`
	Held        int    `json:"held"`
	Limit       int    `json:"limit"`
	Concurrency int    `json:"concurrency"`
	Breaker     string `json:"breaker"`
	// BreakerCause is that of the failure which opened the breaker.
	BreakerCause string `json:"breaker_cause,omitempty"`

	SucceededAt time.Time `json:"succeeded_at,omitzero"`
	// Failing means that it has had only failures since then, and holds messages for it.
	Failing bool `json:"failing,omitempty"`
	// Aside means that it is leaving the queue to the others.
	Aside bool `json:"aside,omitempty"`
	// Paused means that it has obeyed a pause, and starts no more handlers.
	Paused bool `json:"paused,omitempty"`
	// RenewalDenied means that SQS has lately refused a copy of a message, for lack of a permission.
	RenewalDenied bool `json:"renewal_denied,omitempty"`

	JobTime    time.Duration `json:"job_ns"` // the recent mean
	LongestJob time.Duration `json:"longest_job_ns"`
	Grace      time.Duration `json:"grace_ns"` // its shutdown timeout

	// HandlerRelease is the release of the handler that it last saw succeed.
	HandlerRelease string `json:"handler_release,omitempty"`
	// Jobs are the longest-running of its Running jobs.
	Jobs  []Job   `json:"jobs,omitempty"`
	Waits []Wait  `json:"waits,omitempty"`
	Stuck []Stuck `json:"stuck,omitempty"`

	Limits []LimitUse `json:"limits,omitempty"`
	// Messages has the Digest of some that it has lately finished, under Done, and of some that wait, under their reasons.
	Messages map[string][]string `json:"messages,omitempty"`
	// Cancels has a receipt for each recent cancel that it has obeyed.
	Cancels []Receipt `json:"cancels,omitempty"`
}

// Live reports whether the worker is still at work.
func (l Line) Live(now time.Time) bool { return !l.Stopped && now.Sub(l.At) < liveFor }

type roster struct {
	Version int       `json:"version"`
	Workers []string  `json:"workers"` // oldest first
	Written time.Time `json:"written"`
}

func (b *Board) lineKey(id string) string { return b.prefix + "worker/" + id }

// Lines reads the lines of the last hour, oldest worker first.
func (b *Board) Lines(ctx context.Context) ([]Line, error) {
	fleet, err := b.Fleet(ctx)
	if len(fleet.Lines) > 0 { // one that cannot be read does not hide the rest
		err = nil
	}
	return fleet.Lines, err
}

func (b *Board) roster(ctx context.Context) (roster, error) {
	found, err := Read[roster](ctx, b, rosterName)
	return found[rosterName], err
}

// Peers reads the lines of some of the other live workers: those that were doing
// well at the last call, the newest, and others by chance. In an outage every
// worker asks, so reading them all would cost the square of the fleet.
func (w *Writer) Peers(ctx context.Context, self string) ([]Line, error) {
	r, err := w.Board.roster(ctx)
	if err != nil {
		return nil, err
	}
	ids := slices.DeleteFunc(r.Workers, func(id string) bool { return id == self || slices.Contains(w.working, id) })
	slices.Reverse(ids)
	older := ids[min(len(ids), peersRead/3):]
	rand.Shuffle(len(older), func(i, j int) { older[i], older[j] = older[j], older[i] })
	ids = append(w.working, ids...)
	var lines []Line
	for _, id := range ids[:min(len(ids), peersRead)] {
		line, err := w.Board.line(ctx, id)
		if err != nil {
			return nil, err
		}
		lines = append(lines, line)
	}
	lines = slices.DeleteFunc(lines, func(l Line) bool { return !l.Live(time.Now()) || !w.Board.owns(l.Region) })
	w.working = nil
	for _, l := range lines {
		if !l.Failing && len(w.working) < peersRead/3 {
			w.working = append(w.working, l.ID)
		}
	}
	return lines, nil
}

// line is zero if there is none, and has only an id if it cannot be decoded.
func (b *Board) line(ctx context.Context, id string) (line Line, _ error) {
	key := b.lineKey(id)
	items, err := b.store.Load(ctx, key)
	if decode(key, items[key], &line) != nil {
		line = Line{ID: id}
	}
	return line, err
}

// Writer keeps one worker's line. It is not safe for concurrent use.
type Writer struct {
	Board *Board

	written  item
	listedAt time.Time
	working  []string // peers
}

// Write stores the line, and sees to it that the roster lists it.
func (w *Writer) Write(ctx context.Context, line Line) (err error) {
	line.Version, line.Region = formatVersion, w.Board.region
	w.written, err = cas.UpdateFrom(ctx, w.Board.store, w.Board.lineKey(line.ID), w.written, func(it *item) (bool, error) {
		if it.Revision == "" { // the store may have been emptied
			w.listedAt = time.Time{}
		}
		return true, encode(it, line, lineLife)
	})
	if err != nil || time.Since(w.listedAt) < rosterCheck {
		return err
	}
	if err := w.Board.list(ctx, line.ID); err != nil {
		return err
	}
	w.listedAt = time.Now()
	return nil
}

// list adds a worker to the roster, and drops a few that have gone.
func (b *Board) list(ctx context.Context, id string) error {
	r, err := b.roster(ctx)
	if err != nil || (slices.Contains(r.Workers, id) && time.Since(r.Written) < lineLife) {
		return err
	}
	var gone []string
	for _, i := range rand.Perm(len(r.Workers))[:min(len(r.Workers), linesChecked)] {
		line, err := b.line(ctx, r.Workers[i])
		if err != nil {
			return err
		}
		if line.ID == "" || (len(r.Workers) >= maxRoster && !line.Live(time.Now())) {
			gone = append(gone, r.Workers[i])
		}
	}
	return Update(ctx, b, rosterName, rosterLife, func(r *roster) {
		r.Version, r.Written = formatVersion, b.Now()
		r.Workers = slices.DeleteFunc(r.Workers, func(other string) bool { return slices.Contains(gone, other) })
		if !slices.Contains(r.Workers, id) {
			r.Workers = append(r.Workers, id)
		}
	})
}
