package dlq

import (
	"context"
	"maps"
	"slices"

	"github.com/sqsward/sqsward/internal/failure"
	"github.com/sqsward/sqsward/internal/store/evidence"
)

// Unknown is the outcome of a copy of which nothing has been heard.
const Unknown = "unknown"

// Copy is a letter that was sent on, and what is known to have become of it.
type Copy struct {
	ID     string `json:"id"`
	Cause  string `json:"cause"` // for which it was a dead letter
	CopyID string `json:"copy_id"`
	Edited bool   `json:"edited,omitempty"`
	// Outcome is Unknown or an evidence.Result.
	Outcome  string `json:"outcome"`
	NewCause string `json:"new_cause,omitempty"`
}

func copyOf(d delivery) Copy {
	return Copy{ID: d.ID, Cause: d.Cause, CopyID: d.copyID, Edited: d.Edited != "", Outcome: Unknown}
}

// Failing reports whether the copy's latest attempt failed.
func (c Copy) Failing() bool {
	return c.Outcome == string(evidence.Failed) || c.Outcome == string(evidence.Retrying)
}

// learnOutcomes fills in what workers have reported. For the other copies it goes
// by their failure records, and by which of them were seen to come back.
func (s *Scan) learnOutcomes(ctx context.Context, copies []Copy, watch *evidence.Watch) {
	reported := map[string]evidence.Outcome{}
	for _, o := range watch.Outcomes() {
		reported[o.CopyID] = o
	}
	unreported := map[string]*Copy{}
	for i := range copies {
		c := &copies[i]
		if o, ok := reported[c.CopyID]; ok && c.CopyID != "" {
			c.Outcome, c.NewCause = string(o.Result), o.Cause
		} else {
			unreported[c.CopyID] = c
		}
	}
	for ids := range slices.Chunk(slices.Collect(maps.Keys(unreported)), keysPerLoad) {
		letters := make([]Letter, len(ids))
		for i, id := range ids {
			letters[i] = Letter{ID: id, Cause: NoRecord}
		}
		s.records.join(ctx, letters)
		for _, l := range letters {
			c := unreported[l.ID]
			switch {
			case s.copies[l.ID], l.Record != nil && l.Last().Phase != failure.PhaseRetrying:
				c.Outcome, c.NewCause = string(evidence.Failed), l.Cause
			case l.Record != nil:
				c.Outcome, c.NewCause = string(evidence.Retrying), l.Cause
			}
		}
	}
}

// summarise counts the outcomes of r.Messages.
func (r *Replayed) summarise() {
	r.Outcomes, r.FailedAgain, r.Basis = map[string]int{}, map[string]int{}, "outcomes"
	for _, c := range r.Messages {
		r.Outcomes[c.Outcome]++
		if c.Failing() {
			r.FailedAgain[c.NewCause]++
		}
	}
	if r.Outcomes[Unknown] > 0 || len(r.Messages) == 0 {
		r.Basis = "counts"
	}
}
