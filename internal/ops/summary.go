package ops

import (
	"context"
	"errors"

	"github.com/sqsward/sqsward/internal/dlq"
	"github.com/sqsward/sqsward/internal/problem"
)

var groupings = map[string]dlq.Grouping{"cause": dlq.ByCause, "step": dlq.ByStep, "source": dlq.BySource}

// SummaryRequest asks for counts of dead letters.
type SummaryRequest struct {
	Reading
	By string // cause, step or source
}

// Summary counts the selected dead letters of one queue.
type Summary struct {
	dlq.View
	By         string      `json:"by"`
	Total      int         `json:"total"`
	WithRecord int         `json:"with_record"`
	Groups     []dlq.Group `json:"groups"`
	Sources    []dlq.Group `json:"-"` // the same letters by source, where that is known
}

// Summarise hands over a summary of each dead-letter queue as soon as it has been read.
func (o *Ops) Summarise(ctx context.Context, r SummaryRequest, h Hooks, each func(Summary)) error {
	t, err := o.triage(ctx, r.Reading, h)
	if err != nil {
		return err
	}
	if groupings[r.By] == nil {
		return problem.Hintf(problem.FixField, "by takes cause, step or source, not %q", r.By)
	}
	return o.eachDLQ(ctx, func(queue deadLetters) error {
		summary, sources := dlq.Summary{By: groupings[r.By]}, dlq.Summary{By: dlq.BySource}
		view, err := t.read(ctx, queue, func(l dlq.Letter) error {
			if l.Source == "" {
				return summary.Add(l)
			}
			return errors.Join(summary.Add(l), sources.Add(l))
		})
		if err == nil {
			each(Summary{view, r.By, summary.Total, summary.WithRecord, summary.Groups(), sources.Groups()})
		}
		return err
	})
}
