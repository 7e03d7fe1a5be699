package ops

import (
	"context"
	"strings"

	"github.com/sqsward/sqsward/internal/dlq"
	"github.com/sqsward/sqsward/internal/dlq/traits"
	"github.com/sqsward/sqsward/internal/store/healing"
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

// healedGroups compares the letters of a summary by error with what heals remember.
type healedGroups struct {
	memory healing.Memory
	// tried has the groups that a heal has sent back, each with the release that healed it if it has failed since.
	tried map[string]string
}

func (o *Ops) recallHeals(ctx context.Context, queue deadLetters) healedGroups {
	h := healedGroups{tried: map[string]string{}}
	if b := o.boardOf(ctx, queue.Info); b != nil {
		ctx, cancel := context.WithTimeout(ctx, historyTimeout)
		defer cancel()
		h.memory, _ = healing.Read(ctx, b) // the scan reports a store that cannot be read
	}
	return h
}

func (h healedGroups) see(group string, l dlq.Letter) {
	trial, found := h.memory.Groups[healing.Key(l.Source, dlq.ErrorKey(group))]
	switch {
	case found && trial.HealedUnder != "" && l.FailedAt().After(trial.HealedAt):
		h.tried[group] = trial.HealedUnder
	case found && h.tried[group] == "":
		h.tried[group] = ""
	}
}

// mark calls a group new only if nothing older can have been missed: all the
// letters were counted, and no heal has met the group before.
func (h healedGroups) mark(groups []dlq.Group, whole bool) {
	for i, g := range groups {
		under, tried := h.tried[g.Name]
		if groups[i].HealedUnder = under; tried || !whole {
			groups[i].NewIn = ""
		}
	}
}

// countingTraits gives a function that adds a letter to counter, in its error group.
func (o *Ops) countingTraits(counter *traits.Counter) func(dlq.Letter) {
	open := o.opener()
	return func(l dlq.Letter) {
		payload, attributes := open(l), map[string]string{}
		for name, a := range payload.Attributes {
			// Our own marks, and the attributes that state the error, come from the failure.
			ofFailure := strings.HasPrefix(name, "sqsward") || (l.Stated != nil && strings.Contains(l.Stated.Cause+l.Stated.Error+l.Stated.Detail, a.Value))
			if a.Binary == nil && !ofFailure {
				attributes[name] = a.Value
			}
		}
		counter.Add(dlq.ByError(l), payload.Body, attributes, payload.Wrapped())
	}
}
