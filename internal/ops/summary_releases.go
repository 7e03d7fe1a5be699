package ops

import (
	"context"

	"github.com/sqsward/sqsward/internal/dlq"
	"github.com/sqsward/sqsward/internal/store/healing"
)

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
