// Package healing is what heals remember of a dead-letter queue: which release each
// group has been tried under, and which letters have been archived.
//
//	board/DLQ/heal             the Memory, and who is healing now
//	board/DLQ/heal/archived/ID one letter that has been archived
package healing

import (
	"context"
	"crypto/rand"
	"errors"
	"maps"
	"slices"
	"time"

	smithytime "github.com/aws/smithy-go/time"
	"golang.org/x/sync/errgroup"

	"github.com/sqsward/sqsward/internal/store/board"
)

const (
	formatVersion = 1
	memoryName    = "heal"
	memoryLife    = 90 * 24 * time.Hour
	maxGroups     = 1000
	// archivedLife outlasts any dead letter.
	archivedLife = 15 * 24 * time.Hour
	// A heal renews its turn this often, and has died if it misses five.
	renewal = 3 * time.Second
)

// ErrBusy means that another heal of the queue is at work.
var ErrBusy = errors.New("another heal is running")

// Memory is one dead-letter queue's.
type Memory struct {
	Version int              `json:"version"`
	Region  string           `json:"region,omitempty"`
	Groups  map[string]Trial `json:"groups,omitempty"` // by Key
	// Holder is the heal that is at work, and Beat changes while it is alive.
	Holder string    `json:"holder,omitempty"`
	Beat   time.Time `json:"beat,omitzero"`
}

// Trial is the latest time that a group was sent back.
type Trial struct {
	Release   string    `json:"release"`
	At        time.Time `json:"at"`
	Verdict   string    `json:"verdict"`
	HistoryID string    `json:"history_id,omitempty"`
	// HealedUnder and HealedAt are of the latest trial that was healthy, if any was.
	HealedUnder string    `json:"healed_under,omitempty"`
	HealedAt    time.Time `json:"healed_at,omitzero"`
}

// Key names a group by its source queue's name and its error group's key.
func Key(source, errorKey string) string { return source + "/" + errorKey }

// Read takes the dead-letter queue's board.
func Read(ctx context.Context, b *board.Board) (Memory, error) {
	name := b.NameHere(ctx, memoryName)
	found, err := board.Read[Memory](ctx, b, name)
	return found[name], err
}

// Turn is one heal's hold on the memory, so that two at once do the work once.
type Turn struct {
	Memory // as it was when the turn began

	board *board.Board
	name  string
	stop  func()
}

// Begin waits for long enough to tell a heal that is running from one that was
// killed. It goes by no other machine's clock. The turn must be ended.
func Begin(ctx context.Context, b *board.Board) (*Turn, error) {
	first, err := Read(ctx, b)
	t, self := &Turn{board: b, name: b.NameHere(ctx, memoryName)}, rand.Text()
	for began := time.Now(); err == nil; err = smithytime.SleepWithContext(ctx, time.Second) {
		err = board.Update(ctx, b, t.name, memoryLife, func(m *Memory) {
			if m.Holder == "" || (m.Beat.Equal(first.Beat) && time.Since(began) > 5*renewal) {
				m.Version, m.Region, m.Holder, m.Beat = formatVersion, b.Region(), self, time.Now().UTC()
			}
			t.Memory = *m
		})
		switch {
		case err != nil:
			return nil, err
		case t.Holder == self:
			t.stop = board.Every(ctx, renewal, t.renew)
			return t, nil
		case !t.Beat.Equal(first.Beat):
			return nil, ErrBusy
		}
	}
	return nil, err
}

func (t *Turn) renew(ctx context.Context) {
	_ = board.Update(ctx, t.board, t.name, memoryLife, func(m *Memory) { // the next may succeed
		if m.Holder == t.Holder {
			m.Beat = time.Now().UTC()
		}
	})
}

// End remembers what was tried, and lets the next heal begin.
func (t *Turn) End(ctx context.Context, trials map[string]Trial) error {
	t.stop()
	return board.Update(ctx, t.board, t.name, memoryLife, func(m *Memory) {
		if m.Holder == t.Holder {
			m.Holder, m.Beat = "", time.Time{}
		}
		if m.Groups == nil {
			m.Groups = map[string]Trial{}
		}
		maps.Copy(m.Groups, trials)
		newestFirst := slices.SortedFunc(maps.Keys(m.Groups), func(a, b string) int { return m.Groups[b].At.Compare(m.Groups[a].At) })
		for _, key := range newestFirst[min(len(newestFirst), maxGroups):] {
			delete(m.Groups, key)
		}
	})
}

type archived struct {
	Version int `json:"version"`
}

func archivedName(id string) string { return memoryName + "/archived/" + id }

// Archived gives the test of whether one of some letters has been archived.
func Archived(ctx context.Context, b *board.Board, ids []string) (func(id string) bool, error) {
	names := make([]string, len(ids))
	for i, id := range ids {
		names[i] = archivedName(id)
	}
	found, err := board.Read[archived](ctx, b, names...)
	return func(id string) bool { _, ok := found[archivedName(id)]; return ok }, err
}

// NoteArchived is called once the letters are safe in an archive.
func NoteArchived(ctx context.Context, b *board.Board, ids []string) error {
	writes, ctx := errgroup.WithContext(ctx)
	writes.SetLimit(8)
	for _, id := range ids {
		writes.Go(func() error {
			_, err := board.Create(ctx, b, archivedName(id), archivedLife, archived{formatVersion})
			return err
		})
	}
	return writes.Wait()
}
