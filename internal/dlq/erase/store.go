package erase

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/sqsward/sqsward/internal/dlq"
	"github.com/sqsward/sqsward/internal/failure"
	"github.com/sqsward/sqsward/internal/store/board"
	"github.com/sqsward/sqsward/internal/store/cas"
	"github.com/sqsward/sqsward/internal/store/checkpoint"
	"github.com/sqsward/sqsward/internal/store/history"
	"github.com/sqsward/sqsward/internal/text/termtext"
	"github.com/sqsward/sqsward/worker"
)

const (
	keysPerLoad = 100
	// maxTries is for an item that a worker rewrites while it is being erased.
	maxTries = 5
)

// purge is one pass over the store.
type purge struct {
	*Eraser
	items   map[string]worker.Item // those that may have to change
	handled map[string]bool        // keys of the history's entries that dealt with the customer's messages
	left    map[string]int         // items that still hold the data, by what they are
}

func (e *Eraser) purgeStore(ctx context.Context, apply bool, found *Found) error {
	if e.Store == nil {
		return nil
	}
	p := &purge{Eraser: e, items: map[string]worker.Item{}, handled: map[string]bool{}, left: map[string]int{}}
	if err := p.followClaims(ctx, slices.Collect(maps.Keys(p.claims))); err != nil {
		return fmt.Errorf("read the store: %w", err)
	}
	if err := p.followHistory(ctx); err != nil {
		return fmt.Errorf("read the history: %w", err)
	}
	if err := p.followRecords(ctx); err != nil {
		return fmt.Errorf("read the store: %w", err)
	}
	if err := p.search(ctx); err != nil {
		found.Left = append(found.Left, fmt.Errorf("the store could not be searched, so the records of messages that are no longer dead letters may be left: %w", err))
	}
	if err := p.load(ctx, slices.Collect(maps.Keys(p.checkpoints))); err != nil {
		return fmt.Errorf("read the store: %w", err)
	}
	// What leads to other items goes last, so that an erase which is killed can be run again.
	keys := slices.Sorted(maps.Keys(p.items))
	slices.SortStableFunc(keys, func(a, b string) int { return rank(a) - rank(b) })
	for _, key := range keys {
		if err := p.change(ctx, key, apply, found); err != nil {
			return fmt.Errorf("erase from the store: %w", err)
		}
	}
	for _, what := range slices.Sorted(maps.Keys(p.left)) {
		found.Left = append(found.Left, fmt.Errorf("the store still holds the data in %s %s", termtext.Plural(p.left[what], "item"), what))
	}
	return nil
}

func isRecord(key string) bool     { return strings.HasPrefix(key, failure.Key("")) }
func isIndex(key string) bool      { return strings.HasPrefix(key, checkpoint.IndexKey("")) }
func isCheckpoint(key string) bool { return strings.HasPrefix(key, "workflow/") }

func rank(key string) int {
	if isRecord(key) || isIndex(key) {
		return 1
	}
	return 0
}

func (p *purge) load(ctx context.Context, keys []string) error {
	for some := range slices.Chunk(keys, keysPerLoad) {
		items, err := p.Store.Load(ctx, some...)
		if err != nil {
			return err
		}
		maps.Copy(p.items, items)
	}
	return nil
}

// followClaims adds those of the first ids that the store does not know as another message's.
func (p *purge) followClaims(ctx context.Context, ids []string) error {
	for some := range slices.Chunk(ids, keysPerLoad/2) {
		var keys []string
		for _, id := range some {
			keys = append(keys, failure.Key(id), checkpoint.IndexKey(id))
		}
		items, err := p.Store.Load(ctx, keys...)
		if err != nil {
			return err
		}
		for _, id := range some {
			record, _ := failure.Decode(items[failure.Key(id)].Value)
			index, _ := checkpoint.DecodeIndex(items[checkpoint.IndexKey(id)].Value)
			if p.agrees(id, cmp.Or(record.Content, index.Content)) {
				note(&p.ids, id, false)
			}
		}
	}
	return nil
}

// agrees is false if an id was claimed by a message with other content.
func (p *purge) agrees(id, content string) bool {
	return content == "" || p.claims[id] == "" || p.claims[id] == content
}

// followHistory adds the ids that the messages had before and after each replay and import.
func (p *purge) followHistory(ctx context.Context) error {
	entries, err := history.List(ctx, p.Store, time.Time{})
	if err != nil {
		return err
	}
	for _, id := range slices.Collect(maps.Keys(p.ids)) {
		story, err := history.Story(ctx, p.Store, entries, id)
		if err != nil {
			return err
		}
		for _, step := range story {
			note(&p.ids, step.Message.ID, false)
			note(&p.ids, step.Message.CopyID, false)
			p.handled[step.Entry.Key()] = true
		}
	}
	var keys []string
	for _, entry := range entries {
		keys = append(keys, entry.Key())
	}
	return p.load(ctx, keys)
}

// followRecords goes from each id to its checkpoints, and to the ids that renewals gave its message.
func (p *purge) followRecords(ctx context.Context) error {
	for followed := map[string]bool{}; len(followed) < len(p.ids); {
		var ids, keys, claimed []string
		for id := range p.ids {
			if !followed[id] {
				followed[id], ids, keys = true, append(ids, id), append(keys, failure.Key(id), checkpoint.IndexKey(id))
			}
		}
		if err := p.load(ctx, keys); err != nil {
			return err
		}
		for _, id := range ids {
			// What cannot be decoded leads nowhere, and is erased all the same.
			record, _ := failure.Decode(p.items[failure.Key(id)].Value)
			index, _ := checkpoint.DecodeIndex(p.items[checkpoint.IndexKey(id)].Value)
			if record.FirstID != "" {
				p.claim(record.FirstID, record.Content, false)
				claimed = append(claimed, record.FirstID)
			}
			note(&p.ids, record.RenewedAs, false)
			for _, key := range append(index.Checkpoints, record.Checkpoint) {
				note(&p.checkpoints, key, p.ids[id])
			}
		}
		if err := p.followClaims(ctx, claimed); err != nil {
			return err
		}
	}
	return nil
}

// search finds what no id leads to, such as the record of a message that succeeded in the end.
func (p *purge) search(ctx context.Context) error {
	store, ok := p.Store.(interface {
		Each(context.Context, func(string, worker.Item) error) error
	})
	if !ok {
		return errors.New("it has no method Each")
	}
	return store.Each(ctx, func(key string, item worker.Item) error {
		_, known := p.checkpoints[key]
		if known || (isRecord(key) && p.linked(key, item)) || (len(item.Value) > 0 && p.mentions(key+" "+string(item.Value))) {
			p.items[key] = item
		}
		return nil
	})
}

func (p *purge) linked(key string, item worker.Item) bool {
	record, _ := failure.Decode(item.Value)
	known := func(id string) bool {
		_, known := p.ids[id]
		return known
	}
	return known(strings.TrimPrefix(key, failure.Key(""))) || known(record.RenewedAs) || (known(record.FirstID) && p.agrees(record.FirstID, record.Content))
}

func (p *purge) change(ctx context.Context, key string, apply bool, found *Found) error {
	item := p.items[key]
	for range maxTries {
		next, counter := p.decide(key, item, found)
		if counter == nil {
			return nil
		}
		stored, old := true, item.Revision
		if expired(item) { // DynamoDB keeps it for days, though it counts as absent
			old = ""
		}
		var err error
		if next.Revision = rand.Text(); apply {
			stored, err = p.Store.Swap(ctx, key, old, next)
		}
		if stored {
			*counter++
		}
		if stored || err != nil {
			return err
		}
		items, err := p.Store.Load(ctx, key)
		if err != nil {
			return err
		}
		if latest, exists := items[key]; exists {
			item = latest
		} else {
			item.Expires = time.Time{}
		}
	}
	return cas.ErrContended
}

func expired(item worker.Item) bool { return !item.Expires.After(time.Now()) }

// decide gives what is to take an item's place, and the count that it adds to. That is nil if the item stays.
func (p *purge) decide(key string, item worker.Item, found *Found) (next worker.Item, counter *int) {
	gone := worker.Item{Expires: time.Unix(0, 0)}
	hasText := p.ByText && p.mentions(key+" "+string(item.Value))
	cancels, redacted := board.RedactCancels(key, item.Value, p.mentions)
	switch {
	case len(item.Value) == 0:
	case redacted && !expired(item):
		return worker.Item{Value: cancels, Expires: item.Expires}, &found.History
	case strings.HasPrefix(key, history.KeyPrefix) && !expired(item):
		if value, changed := history.Redact(item.Value, func(field, text string) bool { return p.private(key, field, text) }); changed {
			return worker.Item{Value: value, Expires: item.Expires}, &found.History
		}
	case isRecord(key):
		if p.recordGoes(key, item, hasText) {
			return gone, &found.Records
		}
	case isCheckpoint(key):
		if p.checkpointGoes(key, item, hasText) {
			return gone, &found.Checkpoints
		}
	case isIndex(key):
		if p.ids[strings.TrimPrefix(key, checkpoint.IndexKey(""))] {
			return gone, new(int)
		}
	case hasText && expired(item):
		return gone, new(int)
	case hasText:
		kind, _, _ := strings.Cut(key, "/")
		p.left[fmt.Sprintf("under %s/, which workers rewrite or let expire", kind)]++
	}
	return worker.Item{}, nil
}

// private takes in the searches and edits that were made on the customer's messages, whatever their words.
func (p *purge) private(key, field, text string) bool {
	searched := field == "selection" && (strings.Contains(text, "contains ") || strings.Contains(text, "where "))
	return p.mentions(text) || (p.handled[key] && (searched || field == "edit"))
}

func (p *purge) recordGoes(key string, item worker.Item, hasText bool) bool {
	record, err := failure.Decode(item.Value)
	if err == nil { // in its own words, and not in the names of its fields
		hasText = p.ByText && p.Mentions[0].In(dlq.Letter{Cause: record.Last().Cause, Record: &record})
	}
	if p.linked(key, item) || (hasText && (err != nil || expired(item) || slices.Contains(p.Sources, record.Queue))) {
		return true
	}
	if hasText {
		p.left[fmt.Sprintf("of the queue %s; erase from that queue too", record.Queue)]++
	}
	return false
}

func (p *purge) checkpointGoes(key string, item worker.Item, hasText bool) bool {
	ended, linked := p.checkpoints[key]
	saved, _ := checkpoint.Decode(item.Value)
	queue := strings.Split(key+"//", "/")[2] // workflow/ACCOUNT/QUEUE/…
	switch {
	case !linked && !hasText:
	case ended || expired(item):
		return true
	case !slices.Contains(p.Sources, queue):
		p.left[fmt.Sprintf("of the queue %s; erase from that queue too", queue)]++
	case !p.Idle && (saved.Status == checkpoint.Running || saved.Status == checkpoint.Undoing):
		p.left["of a workflow that may be under way, and would run its steps again; erase again when it has ended"]++
	default:
		return true
	}
	return false
}
