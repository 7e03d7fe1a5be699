package board

import (
	"context"
	"time"
)

const (
	// RedriveInterval is how often a redrive writes its state.
	RedriveInterval = time.Second
	// AbandonedAfter is how long a redrive may be silent before its process is taken to have died.
	AbandonedAfter = 15 * time.Second
	redriveLife    = 14 * 24 * time.Hour
	redriveName    = "redrive"
)

// Redrive is the latest redrive of a dead-letter queue, across its canary and
// all its tasks. While it runs, it keeps others from starting.
type Redrive struct {
	Version int       `json:"version"`
	ID      string    `json:"id"`
	Region  string    `json:"region,omitempty"`
	By      string    `json:"by,omitempty"`
	Started time.Time `json:"started"`
	At      time.Time `json:"at"` // of its last word

	To        string `json:"to,omitempty"` // the destination's URL, if one was asked for
	ToMove    int    `json:"to_move"`
	Moved     int    `json:"moved"`
	Canary    int    `json:"canary,omitempty"` // of Moved
	Succeeded int    `json:"succeeded"`
	CameBack  int    `json:"came_back"`
	Rate      int    `json:"rate"`
	Hold      string `json:"hold,omitempty"`

	// TaskStarted is the start of its latest task, as SQS gives it, and BeforeTask is what had moved by then.
	TaskStarted time.Time `json:"task_started,omitzero"`
	BeforeTask  int       `json:"before_task,omitempty"`

	Cancelled bool   `json:"cancelled,omitempty"` // another command has asked it to end
	Ended     bool   `json:"ended,omitempty"`
	Abandoned bool   `json:"abandoned,omitempty"` // its process died, and a cancel has ended it
	Verdict   string `json:"verdict,omitempty"`
	Reason    string `json:"reason,omitempty"`
}

// Running reports whether a process is guarding the redrive. It may be called on nil.
func (r *Redrive) Running(now time.Time) bool {
	return r != nil && r.ID != "" && !r.Ended && now.Sub(r.At) < AbandonedAfter
}

// CatchUp counts what the queue's latest task has moved since the redrive's last
// word, if the task is the redrive's. A task goes on after its command has died.
func (r *Redrive) CatchUp(taskStarted time.Time, taskMoved int) {
	// The command may have died between starting a task and writing of it.
	if taskStarted.After(r.TaskStarted) && taskStarted.After(r.Started) && taskStarted.Before(r.At.Add(AbandonedAfter)) {
		r.TaskStarted, r.BeforeTask = taskStarted, r.Moved
	}
	if taskStarted.Equal(r.TaskStarted) {
		r.Moved = max(r.Moved, r.BeforeTask+taskMoved)
	}
}

// Redrive reads the latest redrive, which is nil if there has been none.
func (b *Board) Redrive(ctx context.Context) (*Redrive, error) {
	name := b.NameHere(ctx, redriveName)
	found, err := Read[*Redrive](ctx, b, name)
	return found[name], err
}

// ChangeRedrive stores what change makes of the latest redrive, unless change
// reports that there is nothing to store. It may call change more than once.
func (b *Board) ChangeRedrive(ctx context.Context, change func(*Redrive) bool) error {
	return Change(ctx, b, b.NameHere(ctx, redriveName), redriveLife, func(r *Redrive) bool {
		changed := change(r)
		r.Version, r.Region = formatVersion, b.region
		return changed
	})
}
