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
	first, _ := r.env.RefusingSince.LoadOrStore(r.nameOf(step), now)
	since := first.(time.Time)
	for _, entry := range r.Errors {
		if entry.Step == step && entry.Generation == r.Generation && entry.Time.Before(since) {
			since = entry.Time
		}
	}
	return now.Add(note.RetryAfter).Sub(since) >= optionalPatience || r.message.ReceiveCount == r.message.MaxReceives
}

// nameOf sets a step apart from those of the worker's other workflows.
func (r *run[S]) nameOf(step string) string { return r.config.Name + "/" + step }
