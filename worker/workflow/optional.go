package workflow

import (
	"net/http"
	"time"

	"github.com/sqsward/sqsward/internal/failure"
)

// optionalPatience is how long the refusals of an optional step are waited out.
const optionalPatience = time.Minute

// skips decides whether the workflow goes on after an optional step's failure. A
// refusal is waited out for a while, but a step that refuses everything must
// neither slow the whole queue nor send a message to the dead-letter queue.
func (r *run[S]) skips(step string, err error, note failure.Note) bool {
	// A 503 more often means down than busy, which is what Optional is for.
	if status, _ := failure.StatusIn(err); !note.Refused || status == http.StatusServiceUnavailable {
		return true
	}
	now := time.Now()
	since := r.noteRefusal(step, now)
	for _, entry := range r.Errors {
		if entry.Step == step && entry.Generation == r.Generation && entry.Time.Before(since) {
			since = entry.Time
		}
	}
	return now.Add(note.RetryAfter).Sub(since) >= optionalPatience || r.message.ReceiveCount == r.message.MaxReceives
}

// refusals is a run of one step's refusals on this worker.
type refusals struct{ first, last time.Time }

// noteRefusal gives the start of the step's run of refusals. A long gap ends a run,
// or on a quiet queue yesterday's refusal would cost today's message its wait.
func (r *run[S]) noteRefusal(step string, now time.Time) time.Time {
	stored, _ := r.env.Refusals.Load(r.nameOf(step))
	latest, found := stored.(refusals)
	if !found || now.Sub(latest.last) > optionalPatience {
		latest.first = now
	}
	r.env.Refusals.Store(r.nameOf(step), refusals{latest.first, now})
	return latest.first
}

// nameOf sets a step apart from those of the worker's other workflows.
func (r *run[S]) nameOf(step string) string { return r.config.Name + "/" + step }
