package ops

import (
	"context"

	"github.com/sqsward/sqsward/internal/dlq"
	"github.com/sqsward/sqsward/internal/dlq/traits"
)

// SummaryRequest asks for counts of dead letters.
type SummaryRequest struct {
	Reading
	By string // cause, error, release, step, source or a jq expression
}

// Summary counts the selected dead letters of one queue.
type Summary struct {
	dlq.View
	By         string      `json:"by"`
	Total      int         `json:"total"`
	WithRecord int         `json:"with_record"`
	Stated     int         `json:"stated"` // have no record, and state their own cause
	Groups     []dlq.Group `json:"groups"`
	Sources    []dlq.Group `json:"-"` // the same letters by source, where that is known
	// SentBack is how many are known to have failed again after a replay or a redrive.
	SentBack int `json:"sent_back"`
}

// Summarise hands over a summary of each dead-letter queue that could be read, once all have been.
func (o *Ops) Summarise(ctx context.Context, r SummaryRequest, h Hooks, each func(Summary)) error {
	h = h.inTurn()
	t, err := o.triage(ctx, r.Reading, h)
	if err != nil {
		return err
	}
	group, err := o.Grouping(r.By, r.Payload)
	if err != nil {
		return err
	}
	summaries, err := readMany(ctx, t, func(ctx context.Context, t *triage, queue deadLetters) (Summary, error) {
		summary, sources, sentBack := dlq.Summary{}, dlq.Summary{}, 0
		wasSentBack := sentBackBefore(ctx, t.store())
		common := &traits.Counter{}
		countTraits := o.countingTraits(common)
		var healed healedGroups
		if r.By == "error" {
			healed = o.recallHeals(ctx, queue)
		}
		view, err := t.read(ctx, queue, func(l dlq.Letter) error {
			name, err := group(ctx, l)
			if err != nil {
				return err
			}
			summary.AddTo(name, l)
			if r.By == "error" {
				countTraits(l)
				healed.see(name, l)
			}
			if wasSentBack(l) {
				sentBack++
			}
			if l.Source != "" {
				sources.AddTo(l.Source, l)
			}
			return nil
		})
		groups := keyed(r.By, summary.Groups(), common)
		healed.mark(groups, !view.Partial && !view.Limited && summary.Total == view.Read)
		return Summary{view, r.By, summary.Total, summary.WithRecord, summary.Stated, groups, sources.Groups(), sentBack}, err
	})
	for _, summary := range summaries {
		each(summary)
	}
	return err
}

// keyed gives error groups the keys by which they can be selected, and their traits.
func keyed(by string, groups []dlq.Group, common *traits.Counter) []dlq.Group {
	for i, g := range groups {
		if by == "error" && g.Name != dlq.OtherGroups {
			groups[i].Key, groups[i].Traits = dlq.ErrorKey(g.Name), common.Of(g.Name)
		}
	}
	return groups
}
