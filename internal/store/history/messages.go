package history

import (
	"context"
	"hash/crc32"
	"slices"
	"strconv"

	"golang.org/x/sync/errgroup"

	"github.com/sqsward/sqsward/internal/store/board"
	"github.com/sqsward/sqsward/internal/store/evidence"
	"github.com/sqsward/sqsward/worker"
)

const (
	// MaxMessages is how many messages of one operation are kept by id.
	MaxMessages = 100_000
	// messagesPerShard keeps a look-up to one small read for each entry.
	messagesPerShard = 200
	parallelWrites   = 8
	// maxHops ends the story of a message that a script keeps sending round.
	maxHops = 200
)

// Message is what an operation did to one message.
type Message = evidence.Message

// Step is one operation in a message's story.
type Step struct {
	Entry   Entry   `json:"entry"`
	Message Message `json:"message"`
}

type shard struct {
	Version  int       `json:"version"`
	Messages []Message `json:"messages"`
}

func shardKey(e Entry, messageID string) string {
	return entryKey(e.ID) + "/" + strconv.Itoa(int(crc32.ChecksumIEEE([]byte(messageID))%uint32(e.Shards)))
}

// shardKeys files a message under each of its ids.
func shardKeys(e Entry, m Message) (keys []string) {
	for _, id := range appendNew(nil, m.ID, m.FirstID, m.CopyID) {
		keys = appendNew(keys, shardKey(e, id))
	}
	return keys
}

func saveMessages(ctx context.Context, store worker.Store, e Entry, messages []Message) (shards int, _ error) {
	messages = messages[:min(len(messages), MaxMessages)]
	e.Shards = (len(messages) + messagesPerShard - 1) / messagesPerShard
	byKey := map[string][]Message{}
	for _, m := range messages {
		for _, key := range shardKeys(e, m) {
			byKey[key] = append(byKey[key], m)
		}
	}
	writes, ctx := errgroup.WithContext(ctx)
	writes.SetLimit(parallelWrites)
	for key, share := range byKey {
		writes.Go(func() error {
			_, err := board.Create(ctx, placeIn(store), key, Retention, shard{formatVersion, share})
			return err
		})
	}
	return e.Shards, writes.Wait()
}

// Story follows a message through entries, back to its first id and on to its
// last. The steps are in the order of entries.
func Story(ctx context.Context, store worker.Store, entries []Entry, messageID string) ([]Step, error) {
	found := make([][]Message, len(entries))
	// Any sender can claim a first id, so that leads only to the step whose copy was given it.
	type link struct {
		id      string
		claimed bool
	}
	links := []link{{id: messageID}}
	for next := 0; next < min(len(links), maxHops); next++ {
		mentions, err := mentionsOf(ctx, store, entries, links[next].id)
		if err != nil {
			return nil, err
		}
		for i, messages := range mentions {
			for _, m := range messages {
				if links[next].claimed && m.CopyID != links[next].id {
					continue
				}
				found[i], links = appendNew(found[i], entries[i].latest(m)), appendNew(links, link{id: m.ID}, link{m.FirstID, m.FirstID != ""}, link{id: m.CopyID})
			}
		}
	}
	steps := []Step{}
	for i, messages := range found {
		for _, m := range messages {
			steps = append(steps, Step{entries[i], m})
		}
	}
	return steps, nil
}

// mentionsOf gives, for each entry, its messages that had or got an id.
func mentionsOf(ctx context.Context, store worker.Store, entries []Entry, id string) ([][]Message, error) {
	var keys []string
	for _, e := range entries {
		if e.Shards > 0 {
			keys = append(keys, shardKey(e, id))
		}
	}
	shards, err := board.Read[shard](ctx, placeIn(store), keys...)
	mentions := make([][]Message, len(entries))
	for i, e := range entries {
		if e.Shards > 0 {
			mentions[i] = slices.DeleteFunc(shards[shardKey(e, id)].Messages, func(m Message) bool { return m.ID != id && m.FirstID != id && m.CopyID != id })
		}
	}
	return mentions, err
}

// appendNew leaves out what is zero, or in the list already.
func appendNew[T comparable](list []T, more ...T) []T {
	var zero T
	for _, item := range more {
		if item != zero && !slices.Contains(list, item) {
			list = append(list, item)
		}
	}
	return list
}
