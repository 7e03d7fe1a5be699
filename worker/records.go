package worker

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"os"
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

	parallelWrites = 16
	// Intake waits for a store that is this far behind. Twice as far behind,
	// which only a failing store gets, records are dropped.
	writeBacklog = 1000
	maxSwaps     = 8
)

var (
	errContended   = errors.New("the item kept changing under us")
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

// skipRange is the receives at which no worker is to run m. In doubt there are none.
func (r *records) skipRange(ctx context.Context, m *Message) failure.SkipRange {
	if r.failing(time.Now()) {
		return failure.SkipRange{}
	}
	ctx, cancel := context.WithTimeout(ctx, storePatience)
	defer cancel()
	key := failure.Key(m.ID)
	items, err := r.store.Load(ctx, key)
	if item, ok := items[key]; r.observe(err) == nil && ok {
		if record, err := failure.Decode(item.Value); err == nil {
			return record.Skip
		}
	}
	return failure.SkipRange{}
}

// write adds the one attempt in news to the message's record.
func (r *records) write(ctx context.Context, news failure.Record) error {
	select {
	case r.turns <- struct{}{}:
		defer func() { <-r.turns }()
	case <-ctx.Done():
		return ctx.Err()
	}
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	return r.observe(r.merge(ctx, news))
}

func (r *records) merge(ctx context.Context, news failure.Record) error {
	key := failure.Key(news.MessageID)
	for try := range maxSwaps {
		record, revision := news, ""
		if try > 0 || news.Last().ReceiveCount > 1 { // a first failure has nothing to add to
			items, err := r.store.Load(ctx, key)
			if err != nil {
				return err
			}
			revision = items[key].Revision
			if old, err := failure.Decode(items[key].Value); err == nil {
				old.Add(news.Last())
				old.Skip, old.Checkpoint = news.Skip, cmp.Or(news.Checkpoint, old.Checkpoint)
				record = old
			}
		}
		value, err := record.Encode()
		if err != nil {
			return err
		}
		next := Item{Value: value, Revision: rand.Text(), Expires: time.Now().Add(failure.Retention)}
		if stored, err := r.store.Swap(ctx, key, revision, next); stored || err != nil {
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
	done := func(err error) {
		if err != nil {
			e.logTrouble(&e.storeLog, "a failure record was not stored; work goes on", err)
		} else {
			e.storeLog.succeeded(e.log, "failure records are being stored again")
		}
		if written != nil {
			written()
		}
	}
	if e.writes >= 2*writeBacklog+e.Concurrency {
		done(errStoreBehind)
		return
	}
	news := failure.Record{
		MessageID: d.ID, Queue: d.Queue, SentAt: d.SentAt.UTC(), Checkpoint: a.Checkpoint, Skip: a.skip,
		Attempts: []failure.Attempt{{
			Time: a.at.UTC(), ReceiveCount: d.ReceiveCount,
			Class: a.Class, Cause: a.Cause, Phase: string(a.phase), Step: a.Step,
			Error: a.Err.Error(), Detail: a.Detail, Host: r.host, LogRef: a.ref,
			TraceID: cmp.Or(a.TraceID, failure.TraceID(d.Attributes["traceparent"].Value, d.TraceHeader)),
		}},
	}
	e.writes++
	e.inBackground(func() error { return r.write(e.calls, news) }, func(err error) {
		e.writes--
		done(err)
	})
}

// writesPromptly reports whether there is a store worth waiting for.
func (e *engine) writesPromptly() bool {
	return e.runner.records != nil && !e.runner.records.failing(e.now)
}

func (e *engine) writesBehind() bool { return e.writes >= writeBacklog && e.writesPromptly() }
