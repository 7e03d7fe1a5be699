package worker

import (
	"cmp"
	"context"
	"errors"
	"os"
	"slices"
	"sync/atomic"
	"time"

	"github.com/sqsward/sqsward/internal/failure"
	"github.com/sqsward/sqsward/internal/store/cas"
	"github.com/sqsward/sqsward/internal/store/evidence"
)

const (
	storeTimeout = 5 * time.Second
	// storePatience is how long a message waits on the store, to learn or to say that it failed for good.
	storePatience = time.Second
	// storeRest is how long nothing waits on a store that has just failed.
	storeRest = 10 * time.Second
)

// records reads and writes failure records. It is safe for concurrent use.
type records struct {
	store         Store
	host, release string
	failedAt      atomic.Int64 // Unix nanoseconds; 0 after a success
}

func newRecords(store Store, release string) *records {
	host, _ := os.Hostname() // a record is of use without it
	return &records{store: store, host: host, release: release}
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

// of is the record of one attempt, of the message that SQS knows by id.
func (r *records) of(id string, m *Message, a *attempt) failure.Record {
	record := failure.Record{
		MessageID: id, Queue: m.Queue, SentAt: m.SentAt.UTC(), Checkpoint: a.Checkpoint, Skip: a.skip, Content: contentOf(m.Body, m.Attributes),
		Attempts: []failure.Attempt{{
			Time: a.at.UTC(), ReceiveCount: m.ReceiveCount,
			Class: a.Class, Cause: a.Cause, Phase: string(a.phase), Held: a.held, Step: a.Step,
			Error: a.Err.Error(), Detail: a.Detail, Host: r.host, LogRef: a.ref, Release: cmp.Or(a.release, r.release),
			TraceID: cmp.Or(a.TraceID, failure.TraceID(m.Attributes["traceparent"].Value, m.TraceHeader)),
		}},
	}
	if m.Renewals > 0 {
		record.FirstID = m.ID
	}
	return record
}

func contentOf(body []byte, attributes map[string]Attribute) string {
	return string(evidence.MarkContent(body, attributes))
}

// write adds the one attempt in news to the message's record.
func (r *records) write(ctx context.Context, news failure.Record, mayExist bool) error {
	return r.update(ctx, news.MessageID, mayExist, func(old *failure.Record) bool {
		if len(old.Attempts) == 0 {
			*old = news
			return true
		}
		if old.Add(news.Last()); old.Last().LogRef == news.Last().LogRef {
			old.Skip, old.Checkpoint, old.Tally = news.Skip, cmp.Or(news.Checkpoint, old.Checkpoint), cmp.Or(news.Tally, old.Tally)
		}
		return true
	})
}

// withdraw takes an attempt off the message's record.
func (r *records) withdraw(ctx context.Context, messageID, ref string) error {
	return r.update(ctx, messageID, true, func(old *failure.Record) bool {
		old.Attempts = slices.DeleteFunc(old.Attempts, func(a failure.Attempt) bool { return a.LogRef == ref })
		return true
	})
}

// carry copies a record to the id of its message's copy, and leaves word of that under the old id.
func (r *records) carry(ctx context.Context, id, copyID string) error {
	var past failure.Record
	err := r.update(ctx, id, true, func(old *failure.Record) bool {
		past, old.RenewedAs = *old, copyID
		return len(old.Attempts) > 0
	})
	if err != nil || len(past.Attempts) == 0 {
		return err
	}
	// Its receives start again, and a death before the next record must still be noticed.
	past.Attempts[len(past.Attempts)-1].Held, past.Tally.Receive = true, 0
	past.MessageID, past.FirstID, past.RenewedAs, past.Skip = copyID, cmp.Or(past.FirstID, id), "", failure.SkipRange{}
	return r.update(ctx, copyID, false, func(newer *failure.Record) bool {
		merged := past
		merged.Attempts = slices.Clone(past.Attempts)
		for _, a := range newer.Attempts { // the copy may have failed already
			merged.Add(a)
			merged.Skip, merged.Tally, merged.RenewedAs, merged.Checkpoint = newer.Skip, newer.Tally, newer.RenewedAs, cmp.Or(newer.Checkpoint, past.Checkpoint)
		}
		*newer = merged
		return true
	})
}

// update stores what change makes of a record, unless it reports that there is nothing to store.
func (r *records) update(ctx context.Context, messageID string, mayExist bool, change func(*failure.Record) bool) error {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	rewrite := func(item *Item) (write bool, err error) {
		record, err := failure.Decode(item.Value) // one that is damaged is replaced
		if errors.Is(err, failure.ErrNewerFormat) {
			return false, err
		}
		write, item.Expires = change(&record), time.Now().Add(failure.Retention)
		if len(record.Attempts) == 0 {
			item.Expires = time.Now().Add(-time.Hour)
		}
		item.Value, err = record.Encode()
		return write, err
	}
	var err error
	if mayExist {
		err = cas.Update(ctx, r.store, failure.Key(messageID), rewrite)
	} else {
		_, err = cas.UpdateFrom(ctx, r.store, failure.Key(messageID), Item{}, rewrite)
	}
	if errors.Is(err, failure.ErrNewerFormat) {
		return err // the store itself is well
	}
	return r.observe(err)
}
