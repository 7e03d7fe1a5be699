package dlq

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/sqsward/sqsward/internal/store/checkpoint"
	"github.com/sqsward/sqsward/worker"
)

var (
	errCheckpointGone = errors.New("its checkpoint has expired, or is in another store")
	errStoreUnread    = errors.New("read the store")
)

// Workflows finds the checkpoints of letters.
type Workflows struct {
	Store worker.Store // nil if there is none
	// Derive gives the key that a letter's checkpoint would have, or "". It is asked
	// where no failure record names one, for workers too old to index their messages.
	Derive func(Letter) string

	checked map[string]bool
	pending []lead
}

// lead is what is known of where one letter's checkpoints are.
type lead struct {
	id       string
	recorded string   // the key in its failure record, which has to exist
	keys     []string // all that it may have, the likeliest to explain the letter last
}

func (w *Workflows) leadOf(l Letter) lead {
	if l.Record != nil && l.Record.Checkpoint != "" {
		return lead{id: l.ID, recorded: l.Record.Checkpoint, keys: []string{l.Record.Checkpoint}}
	}
	if key := w.Derive(l); key != "" {
		return lead{id: l.ID, keys: []string{key}}
	}
	return lead{id: l.ID}
}

// follow calls found with each checkpoint of each lead. It goes on past one that cannot be read.
func (w *Workflows) follow(ctx context.Context, leads []lead, found func(lead, checkpoint.Checkpoint)) (unreadable error) {
	var keys []string
	for _, l := range leads {
		keys = append(keys, checkpoint.IndexKey(l.id))
	}
	indexes, err := w.Store.Load(ctx, keys...)
	if err != nil {
		return fmt.Errorf("%w: %w", errStoreUnread, err)
	}
	keys = nil
	for i, l := range leads {
		if item, listed := indexes[checkpoint.IndexKey(l.id)]; listed {
			index, err := checkpoint.DecodeIndex(item.Value)
			unreadable = cmp.Or(err, unreadable)
			others := slices.DeleteFunc(index.Checkpoints, func(key string) bool { return slices.Contains(l.keys, key) })
			if l.recorded != "" {
				leads[i].keys = slices.Concat(others, l.keys)
			} else {
				leads[i].keys = slices.Concat(l.keys, others)
			}
		}
		keys = append(keys, leads[i].keys...)
	}
	if len(keys) == 0 {
		return unreadable
	}
	slices.Sort(keys)
	items, err := w.Store.Load(ctx, slices.Compact(keys)...)
	if err != nil {
		return fmt.Errorf("%w: %w", errStoreUnread, err)
	}
	for _, l := range leads {
		for _, key := range l.keys {
			item, exists := items[key]
			if !exists {
				if key == l.recorded {
					unreadable = errCheckpointGone
				}
				continue
			}
			saved, err := checkpoint.Decode(item.Value)
			if err != nil {
				unreadable = err
				continue
			}
			found(l, saved)
		}
	}
	return unreadable
}

// Load gives the checkpoint of the workflow that l failed in, without the state
// that its steps passed on. It is nil if l failed in none.
func (w *Workflows) Load(ctx context.Context, l Letter) (last *checkpoint.Checkpoint, err error) {
	if w.Store == nil {
		return nil, nil
	}
	err = w.follow(ctx, []lead{w.leadOf(l)}, func(_ lead, saved checkpoint.Checkpoint) {
		saved.State = nil
		last = &saved
	})
	return last, err
}

// Unfinished is a letter whose workflow has steps that were neither completed nor undone.
type Unfinished struct {
	ID    string   `json:"id"`
	Steps []string `json:"steps"`
}

// Add notes a letter for Unfinished, unless it has been noted before.
func (w *Workflows) Add(l Letter) {
	if w.Store == nil || w.checked[l.ID] {
		return
	}
	if w.checked == nil {
		w.checked = map[string]bool{}
	}
	w.checked[l.ID] = true
	w.pending = append(w.pending, w.leadOf(l))
}

// Unfinished gives those of the letters added since its last call that would
// leave work half done if they were discarded.
func (w *Workflows) Unfinished(ctx context.Context) (unfinished []Unfinished, unreadable error) {
	pending := w.pending
	w.pending = nil
	for leads := range slices.Chunk(pending, keysPerLoad) {
		err := w.follow(ctx, leads, func(l lead, saved checkpoint.Checkpoint) {
			steps := saved.Outstanding()
			if last := len(unfinished) - 1; last >= 0 && unfinished[last].ID == l.id {
				unfinished[last].Steps = append(unfinished[last].Steps, steps...)
			} else if len(steps) > 0 {
				unfinished = append(unfinished, Unfinished{ID: l.id, Steps: steps})
			}
		})
		unreadable = cmp.Or(err, unreadable)
		if errors.Is(err, errStoreUnread) {
			break
		}
	}
	return unfinished, unreadable
}
