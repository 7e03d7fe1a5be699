package workflow

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/sqsward/sqsward/internal/failure"
	"github.com/sqsward/sqsward/internal/store/cas"
	"github.com/sqsward/sqsward/internal/store/checkpoint"
	"github.com/sqsward/sqsward/worker"
	"github.com/sqsward/sqsward/worker/internal/runenv"
)

const storeTimeout = 5 * time.Second

var errOvertaken = &failure.Note{
	Err:   errors.New("another worker has taken over the workflow"),
	Class: string(worker.ClassTransient),
	Cause: "workflow-taken-over",
}

// journal is one delivery's copy of a checkpoint, and its way to the store.
type journal struct {
	checkpoint.Checkpoint
	env      *runenv.Env
	store    worker.Store
	message  *worker.Message
	key      string
	revision string // empty while the store has no checkpoint
}

func newJournal(env *runenv.Env, m *worker.Message, name string) *journal {
	return &journal{env: env, store: env.Store.(worker.Store), message: m, key: checkpoint.NamedKey(env.Queue, m.IdempotencyKey, name)}
}

func (j *journal) load(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	items, err := j.store.Load(ctx, j.key)
	if err != nil {
		return storeFailed("read", err)
	}
	item, exists := items[j.key]
	if !exists {
		return nil
	}
	j.revision = item.Revision
	if j.Checkpoint, err = checkpoint.Decode(item.Value); err != nil {
		return misdeployed("checkpoint-unreadable", fmt.Errorf("item %s: %w", j.key, err))
	}
	return nil
}

// index adds the checkpoint to the message's list, for those who have only its dead letter.
func (j *journal) index(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	id, content := j.message.ID, runenv.RunOf(ctx).Content()
	if j.message.Renewals > 0 {
		id = checkpoint.RenewedID(id, content)
	}
	_, err := cas.UpdateFrom(ctx, j.store, checkpoint.IndexKey(id), worker.Item{}, func(item *worker.Item) (bool, error) {
		index, err := checkpoint.DecodeIndex(item.Value)
		if err != nil && len(item.Value) > 0 {
			j.env.Log.Warn("a workflow could not be indexed by its message id, so dlq show may not find it; the workflow continues", "message_id", j.message.ID, "error", err)
			return false, nil
		}
		if slices.Contains(index.Checkpoints, j.key) {
			return false, nil
		}
		index.Checkpoints, index.Content = append(index.Checkpoints, j.key), content
		item.Expires = time.Now().Add(failure.Retention)
		item.Value, err = index.Encode()
		return true, err
	})
	if err != nil {
		return storeFailed("write", err)
	}
	return nil
}

// save stores the checkpoint, unless another worker has written since we read.
// It outlasts ctx, so that a step which finished at the last moment still counts.
func (j *journal) save(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), storeTimeout)
	defer cancel()
	j.UpdatedAt = time.Now().UTC()
	value, err := j.Encode()
	if err != nil {
		return err
	}
	life := failure.Retention
	if j.Status == checkpoint.Done {
		life = j.env.Retention // or a key that the worker has forgotten would still be skipped
	}
	next := worker.Item{Value: value, Revision: rand.Text(), Expires: j.UpdatedAt.Add(life)}
	stored, err := j.store.Swap(ctx, j.key, j.revision, next)
	switch {
	case err != nil:
		return storeFailed("write", err)
	case !stored:
		return errOvertaken
	}
	j.revision = next.Revision
	return nil
}

// saveAndFail returns err once the checkpoint that records it is stored.
func (j *journal) saveAndFail(ctx context.Context, err error) error {
	if unsaved := j.save(ctx); unsaved != nil {
		return unsaved
	}
	return err
}

// logFailure adds err to the error log, and returns what the worker makes of it.
func (j *journal) logFailure(step string, undo bool, err error) failure.Note {
	note := j.env.Describe(err, j.message.Body)
	if n := len(j.Errors); note.Refused && n > 0 {
		if last := j.Errors[n-1]; last.Step == step && last.Undo == undo && last.Cause == note.Cause {
			return note // a run of refusals must not push the other errors out
		}
	}
	j.Log(checkpoint.Entry{
		Time: time.Now().UTC(), Generation: j.Generation, Step: step, Undo: undo,
		Class: note.Class, Cause: note.Cause, Error: note.Err.Error(),
	})
	return note
}

// callOf derives a step's key rather than drawing it at random, so that a first
// generation gets the same key again even if the store is lost.
func (j *journal) callOf(step string) *Call {
	digest := sha256.Sum256([]byte(j.key))
	call := &Call{Message: *j.message}
	call.IdempotencyKey = fmt.Sprintf("%x:%d:%s", digest[:16], j.Generation, step)
	return call
}

// storeFailed opens the breaker, which keeps the message without spending receives.
func storeFailed(action string, err error) error {
	return worker.Unavailable(worker.WithCause(fmt.Errorf("%s the workflow's checkpoint: %w", action, err), "checkpoint-store"))
}

// misdeployed is a failure that a retry cannot fix, caused by the deployment and not the message.
func misdeployed(cause string, err error) error {
	return &failure.Note{Err: err, Class: string(worker.ClassPermanent), Cause: cause, Deployment: true}
}
