package worker

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"os"
	"slices"
	"sync/atomic"
	"time"

	"github.com/sqsward/sqsward/internal/failure"
)

const (
	storeTimeout = 5 * time.Second
	// storePatience is how long a message waits on the store, to learn or to say that it failed for good.
	storePatience = time.Second
	// storeRest is how long nothing waits on a store that has just failed.
	storeRest = 10 * time.Second

	// A record that could not be stored is tried again this often, for this long.
	writeRetry    = 5 * time.Second
	writePatience = 2 * time.Minute

	parallelWrites = 16
	// Intake waits for a store that is this far behind. Twice as far behind,
	// which only a failing store gets, records are dropped.
	writeBacklog = 1000
	maxSwaps     = 8
)

var (
	errContended   = errors.New("other workers kept changing the same item in the store")
	errStoreBehind = errors.New("too many records are waiting to be written")
)

// records reads and writes failure records. It is safe for concurrent use.
type records struct {
	store    Store
	host     string
	turns    chan struct{}
	failedAt atomic.Int64 // Unix nanoseconds; 0 after a success
}

func newRecords(store Store) *records {
	host, _ := os.Hostname() // a record is of use without it
	return &records{store: store, host: host, turns: make(chan struct{}, parallelWrites)}
}

func (r *records) failing(now time.Time) bool {
	return now.Sub(time.Unix(0, r.failedAt.Load())) < storeRest
}

func (r *records) observe(err error) error {
	if err == nil {
		r.failedAt.Store(0)
	} else {
		r.failedAt.Store(time.Now().UnixNano())
	}
	return err
}

// read gives a message's record, which is empty if it has none. If the store
// does not say in time, known is false.
func (r *records) read(ctx context.Context, messageID string) (record failure.Record, known bool) {
	if r.failing(time.Now()) {
		return record, false
	}
	ctx, cancel := context.WithTimeout(ctx, storePatience)
	defer cancel()
	key := failure.Key(messageID)
	items, err := r.store.Load(ctx, key)
	if item, ok := items[key]; r.observe(err) == nil && ok {
		record, err = failure.Decode(item.Value)
	}
	return record, err == nil
}

// of is the record of one attempt.
func (r *records) of(m *Message, a *attempt) failure.Record {
	return failure.Record{
		MessageID: m.ID, Queue: m.Queue, SentAt: m.SentAt.UTC(), Checkpoint: a.Checkpoint, Skip: a.skip,
		Attempts: []failure.Attempt{{
			Time: a.at.UTC(), ReceiveCount: m.ReceiveCount,
			Class: a.Class, Cause: a.Cause, Phase: string(a.phase), Held: a.held, Step: a.Step,
			Error: a.Err.Error(), Detail: a.Detail, Host: r.host, LogRef: a.ref,
			TraceID: cmp.Or(a.TraceID, failure.TraceID(m.Attributes["traceparent"].Value, m.TraceHeader)),
		}},
	}
}

// write adds the one attempt in news to the message's record.
func (r *records) write(ctx context.Context, news failure.Record) error {
	// A first failure has nothing to add to.
	return r.update(ctx, news.MessageID, news.Last().ReceiveCount > 1, func(old failure.Record) failure.Record {
		if len(old.Attempts) == 0 {
			return news
		}
		old.Add(news.Last())
		if old.Last().LogRef == news.Last().LogRef {
			old.Skip, old.Checkpoint = news.Skip, cmp.Or(news.Checkpoint, old.Checkpoint)
		}
		return old
	})
}

// withdraw takes an attempt off the message's record.
func (r *records) withdraw(ctx context.Context, messageID, ref string) error {
	return r.update(ctx, messageID, true, func(old failure.Record) failure.Record {
		old.Attempts = slices.DeleteFunc(old.Attempts, func(a failure.Attempt) bool { return a.LogRef == ref })
		return old
	})
}

func (r *records) update(ctx context.Context, messageID string, mayExist bool, change func(failure.Record) failure.Record) error {
	select {
	case r.turns <- struct{}{}:
		defer func() { <-r.turns }()
	case <-ctx.Done():
		return ctx.Err()
	}
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	err := r.swap(ctx, failure.Key(messageID), mayExist, change)
	if errors.Is(err, failure.ErrNewerFormat) {
		return err // the store itself is well
	}
	return r.observe(err)
}

func (r *records) swap(ctx context.Context, key string, mayExist bool, change func(failure.Record) failure.Record) error {
	for try := range maxSwaps {
		var old Item
		if try > 0 || mayExist {
			items, err := r.store.Load(ctx, key)
			if err != nil {
				return err
			}
			old = items[key]
		}
		record, err := failure.Decode(old.Value) // one that is damaged is replaced
		if errors.Is(err, failure.ErrNewerFormat) {
			return err
		}
		record = change(record)
		next := Item{Revision: rand.Text(), Expires: time.Now().Add(failure.Retention)}
		if len(record.Attempts) == 0 {
			next.Expires = time.Now().Add(-time.Hour)
		}
		if next.Value, err = record.Encode(); err != nil {
			return err
		}
		if stored, err := r.store.Swap(ctx, key, old.Revision, next); stored || err != nil {
			return err
		}
	}
	return errContended
}

// record stores an attempt without holding the engine up.
func (e *engine) record(d *delivery, a *attempt, written func()) {
	r := e.runner.records
	if r == nil {
		return
	}
	if e.writes >= 2*writeBacklog+e.capacity(e.Concurrency) {
		e.logTrouble(&e.storeLog, "a failure record was not stored; work goes on", errStoreBehind)
		if written != nil {
			written()
		}
		return
	}
	e.writes++
	e.tryWrite(r.of(&d.Message, a), e.now.Add(writePatience), written)
}

func (e *engine) tryWrite(news failure.Record, giveUp time.Time, answered func()) {
	e.inBackground(func() error { return e.runner.records.write(e.calls, news) }, func(err error) {
		switch {
		case err == nil:
			e.writes--
			e.storeLog.succeeded(e.log, "failure records are being stored again")
		case e.stop.begun || e.now.After(giveUp) || errors.Is(err, failure.ErrNewerFormat):
			e.writes--
			e.logTrouble(&e.storeLog, "a failure record was not stored; work goes on", err)
		default:
			e.unwritten = append(e.unwritten, func() { e.tryWrite(news, giveUp, nil) })
			e.logTrouble(&e.storeLog, "a failure record was not stored; work goes on, and it will be tried again", err)
		}
		if answered != nil {
			answered()
		}
	})
}

// retryWrites tries the records that the store did not take, at once if the worker is stopping.
func (e *engine) retryWrites() {
	if len(e.unwritten) == 0 || (e.now.Before(e.nextWriteRetry) && !e.stop.begun) {
		return
	}
	for _, retry := range e.unwritten {
		retry()
	}
	e.unwritten, e.nextWriteRetry = nil, e.now.Add(writeRetry)
}

// writesPromptly reports whether there is a store worth waiting for.
func (e *engine) writesPromptly() bool {
	return e.runner.records != nil && !e.runner.records.failing(e.now)
}

func (e *engine) writesBehind() bool { return e.writes >= writeBacklog && e.writesPromptly() }
