package dlq

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/sqsward/sqsward/internal/store/checkpoint"
	"github.com/sqsward/sqsward/worker"
)

var errCheckpointGone = errors.New("its checkpoint has expired, or is in another store")

// Workflows finds the checkpoints of letters.
type Workflows struct {
	Store worker.Store // nil if there is none
	// Derive gives the key that a letter's checkpoint would have, or "". It is asked
	// where no failure record names one, as when every receive killed its worker.
	Derive func(Letter) string

	checked  map[string]bool
	pending  map[string][]string // letter ids by checkpoint key
	recorded map[string]bool     // the pending keys that have to exist
}

func (w *Workflows) key(l Letter) (key string, recorded bool) {
	switch {
	case w.Store == nil:
		return "", false
	case l.Record != nil && l.Record.Checkpoint != "":
		return l.Record.Checkpoint, true
	}
	return w.Derive(l), false
}

// Load gives the checkpoint of the workflow that l failed in, without the state
// that its steps passed on. It is nil if l failed in none.
func (w *Workflows) Load(ctx context.Context, l Letter) (*checkpoint.Checkpoint, error) {
	key, recorded := w.key(l)
	if key == "" {
		return nil, nil
	}
	items, err := w.Store.Load(ctx, key)
	item, found := items[key]
	switch {
	case err != nil:
		return nil, err
	case !found && recorded:
		return nil, errCheckpointGone
	case !found:
		return nil, nil
	}
	saved, err := checkpoint.Decode(item.Value)
	if err != nil {
		return nil, err
	}
	saved.State = nil
	return &saved, nil
}

// Unfinished is a letter whose workflow has steps that were neither completed nor undone.
type Unfinished struct {
	ID    string   `json:"id"`
	Steps []string `json:"steps"`
}

// Add notes a letter for Unfinished, unless it has been noted before.
func (w *Workflows) Add(l Letter) {
	if w.checked[l.ID] {
		return
	}
	key, recorded := w.key(l)
	if key == "" {
		return
	}
	if w.checked == nil {
		w.checked, w.pending, w.recorded = map[string]bool{}, map[string][]string{}, map[string]bool{}
	}
	w.checked[l.ID] = true
	w.pending[key], w.recorded[key] = append(w.pending[key], l.ID), w.recorded[key] || recorded
}

// Unfinished gives those of the letters added since its last call that would
// leave work half done if they were discarded.
func (w *Workflows) Unfinished(ctx context.Context) (unfinished []Unfinished, unreadable error) {
	defer clear(w.pending)
	defer clear(w.recorded)
	for keys := range slices.Chunk(slices.Sorted(maps.Keys(w.pending)), keysPerLoad) {
		items, err := w.Store.Load(ctx, keys...)
		if err != nil {
			return unfinished, err
		}
		for _, key := range keys {
			item, found := items[key]
			if !found {
				if w.recorded[key] {
					unreadable = errCheckpointGone
				}
				continue
			}
			if saved, err := checkpoint.Decode(item.Value); err != nil {
				unreadable = err
			} else if steps := saved.Outstanding(); len(steps) > 0 {
				for _, id := range w.pending[key] {
					unfinished = append(unfinished, Unfinished{ID: id, Steps: steps})
				}
			}
		}
	}
	return unfinished, unreadable
}
