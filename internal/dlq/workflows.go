package dlq

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/sqsward/sqsward/internal/failure"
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

	checked map[string]bool
	pending []lead
}

// lead is what is known of where one letter's checkpoints are.
type lead struct {
	ids      []string // the letter's, which may each have an index
	content  string   // of a renewed letter, which the index of its first id must have too
	recorded string   // the key in its failure record, which has to exist
}

func leadOf(l Letter) lead {
	found := lead{ids: l.IDs()}
	if l.FirstID != "" {
		found.content = string(l.Mark())
		found.ids = append(found.ids, checkpoint.RenewedID(l.FirstID, found.content))
	}
	if l.Record != nil {
		found.recorded = l.Record.Checkpoint
	}
	return found
}

// stored is a checkpoint with its place in the store.
type stored struct {
	checkpoint.Checkpoint
	key, revision string
}

// keysOf gives the keys of each lead's checkpoints, the likeliest to explain its letter last.
func (w *Workflows) keysOf(ctx context.Context, leads []lead) (keys [][]string, unreadable error) {
	var indexKeys []string
	for _, l := range leads {
		for _, id := range l.ids {
			indexKeys = append(indexKeys, checkpoint.IndexKey(id))
		}
	}
	indexes, err := w.Store.Load(ctx, indexKeys...)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errStoreUnread, err)
	}
	for _, l := range leads {
		var own []string
		for _, id := range l.ids {
			if item, listed := indexes[checkpoint.IndexKey(id)]; listed {
				index, err := checkpoint.DecodeIndex(item.Value)
				if unreadable = cmp.Or(err, unreadable); id != l.ids[0] && index.Content != l.content {
					continue // another message's, whose id the sender has claimed
				}
				own = append(own, slices.DeleteFunc(index.Checkpoints, func(key string) bool { return key == l.recorded || slices.Contains(own, key) })...)
			}
		}
		if l.recorded != "" {
			own = append(own, l.recorded)
		}
		keys = append(keys, own)
	}
	return keys, unreadable
}

// follow calls found with each checkpoint of each lead. It goes on past one that cannot be read.
func (w *Workflows) follow(ctx context.Context, leads []lead, found func(lead, stored)) error {
	if w.Store == nil {
		return nil
	}
	keys, unreadable := w.keysOf(ctx, leads)
	all := slices.Compact(slices.Sorted(slices.Values(slices.Concat(keys...))))
	if len(all) == 0 {
		return unreadable
	}
	items, err := w.Store.Load(ctx, all...)
	if err != nil {
		return fmt.Errorf("%w: %w", errStoreUnread, err)
	}
	for i, l := range leads {
		for _, key := range keys[i] {
			item, exists := items[key]
			saved, err := checkpoint.Decode(item.Value)
			switch {
			case !exists && key == l.recorded:
				unreadable = cmp.Or(unreadable, errCheckpointGone)
			case !exists:
			case err != nil:
				unreadable = err
			default:
				found(l, stored{saved, key, item.Revision})
			}
		}
	}
	return unreadable
}

// running gives the checkpoints that a replay of l would resume.
func (w *Workflows) running(ctx context.Context, l Letter) (running []stored, _ error) {
	err := w.follow(ctx, []lead{leadOf(l)}, func(_ lead, saved stored) {
		if saved.Status == checkpoint.Running {
			running = append(running, saved)
		}
	})
	if errors.Is(err, errCheckpointGone) { // so it starts afresh
		err = nil
	}
	return running, err
}

// Resumes reports whether a copy of l would go on from a saved state, whatever its body.
func (w *Workflows) Resumes(ctx context.Context, l Letter) (bool, error) {
	running, err := w.running(ctx, l)
	return len(running) > 0, err
}

// Restart makes the next delivery undo l's half-finished workflows, and start them afresh.
func (w *Workflows) Restart(ctx context.Context, l Letter) error {
	running, err := w.running(ctx, l)
	if err != nil {
		return err
	}
	for _, saved := range running {
		saved.UpdatedAt = time.Now().UTC()
		why := checkpoint.Entry{
			Time: saved.UpdatedAt, Generation: saved.Generation, Step: l.Last().Step,
			Class: string(worker.ClassPermanent), Cause: "edited", Error: "the message was edited, and its workflow restarted",
		}
		saved.Log(why)
		saved.Status, saved.Abort = checkpoint.Undoing, &checkpoint.Abort{Entry: why, MessageID: l.ID}
		value, err := saved.Encode()
		if err != nil {
			return err
		}
		swapped, err := w.Store.Swap(ctx, saved.key, saved.revision, newItem(value, failure.Retention))
		if err == nil && !swapped {
			err = errors.New("a worker is running it")
		}
		if err != nil {
			return fmt.Errorf("restart the workflow of %s: %w", l.ID, err)
		}
	}
	return nil
}

// Load gives the checkpoint of the workflow that l failed in, without the state
// that its steps passed on. It is nil if l failed in none.
func (w *Workflows) Load(ctx context.Context, l Letter) (last *checkpoint.Checkpoint, err error) {
	err = w.follow(ctx, []lead{leadOf(l)}, func(_ lead, saved stored) {
		saved.State = nil
		last = &saved.Checkpoint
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
	w.pending = append(w.pending, leadOf(l))
}

// Unfinished gives those of the letters added since its last call that would
// leave work half done if they were discarded.
func (w *Workflows) Unfinished(ctx context.Context) (unfinished []Unfinished, unreadable error) {
	pending := w.pending
	w.pending = nil
	for leads := range slices.Chunk(pending, keysPerLoad) {
		err := w.follow(ctx, leads, func(l lead, saved stored) {
			steps := saved.Outstanding()
			if last := len(unfinished) - 1; last >= 0 && unfinished[last].ID == l.ids[0] {
				unfinished[last].Steps = append(unfinished[last].Steps, steps...)
			} else if len(steps) > 0 {
				unfinished = append(unfinished, Unfinished{ID: l.ids[0], Steps: steps})
			}
		})
		unreadable = cmp.Or(err, unreadable)
		if errors.Is(err, errStoreUnread) {
			break
		}
	}
	return unfinished, unreadable
}
