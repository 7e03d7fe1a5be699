package board

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"
)

// Fleet is what a queue's board says of its workers at one time.
type Fleet struct {
	Pause   *Pause `json:"pause"`   // nil unless the queue is paused
	Workers []Line `json:"workers"` // those that are live, the oldest first
	// Waits, Stuck and Limits are those of all the workers, added up. Waits has the largest
	// first, and Stuck the whole queue and then the oldest.
	Waits  []Wait     `json:"waits,omitempty"`
	Stuck  []Stuck    `json:"stuck,omitempty"`
	Limits []LimitUse `json:"limits,omitempty"`

	// Lines has also those of the workers that have stopped in the last hour, and the id of any that cannot be decoded.
	Lines []Line `json:"-"`
	// Used means that a worker of the queue has used this store in the last week.
	Used bool      `json:"-"`
	Time time.Time `json:"-"` // by the board's clock
	// Err says what could not be read. The rest is then only a part of the truth.
	Err error `json:"-"`
}

// Fleet reads the pause and the live workers, in two loads.
func (b *Board) Fleet(ctx context.Context) (Fleet, error) {
	fleet := Fleets(ctx, b)[0]
	return fleet, fleet.Err
}

// Fleets is Fleet for many boards of one store, still in two loads.
func Fleets(ctx context.Context, boards ...*Board) []Fleet {
	if len(boards) == 0 {
		return nil
	}
	var keys, lineKeys []string
	for _, b := range boards {
		keys = append(keys, b.prefix+ordersName, b.prefix+rosterName)
	}
	items, err := boards[0].store.Load(ctx, keys...)
	fleets, rosters := make([]Fleet, len(boards)), make([]roster, len(boards))
	for i, b := range boards {
		var orders Orders
		ordersKey, rosterKey := keys[2*i], keys[2*i+1]
		unread := cmp.Or(err, errors.Join(decode(ordersKey, items[ordersKey], &orders), decode(rosterKey, items[rosterKey], &rosters[i])))
		b.sortOut(&orders)
		fleets[i] = Fleet{Pause: orders.Pause, Workers: []Line{}, Used: len(rosters[i].Workers) > 0, Time: b.Now(), Err: unread}
		for _, id := range rosters[i].Workers {
			lineKeys = append(lineKeys, b.lineKey(id))
		}
	}
	if len(lineKeys) == 0 {
		return fleets
	}
	items, err = boards[0].store.Load(ctx, lineKeys...)
	for i, b := range boards {
		f := &fleets[i]
		for _, id := range rosters[i].Workers {
			var line Line
			switch damage := decode(b.lineKey(id), items[b.lineKey(id)], &line); {
			case err != nil:
				f.Err = err
			case damage != nil:
				f.Lines, f.Err = append(f.Lines, Line{ID: id}), damage
			case line.ID == "" || !b.owns(line.Region):
			case line.Live(f.Time):
				f.Lines, f.Workers, f.Limits = append(f.Lines, line), append(f.Workers, line), AddLimits(append(f.Limits, line.Limits...))
			default:
				f.Lines = append(f.Lines, line)
			}
		}
		f.Waits, f.Stuck = addWaits(f.Workers), addStuck(f.Workers)
	}
	return fleets
}

func addWaits(lines []Line) []Wait {
	sums := map[[2]string]Wait{}
	for _, line := range lines {
		for _, w := range line.Waits {
			key := [2]string{w.Reason, w.Partition}
			sums[key] = w.plus(sums[key])
		}
	}
	return largestFirst(slices.Collect(maps.Values(sums)))
}

// ByReason adds up the partitions.
func ByReason(waits []Wait) []Wait {
	sums := map[string]Wait{}
	for _, w := range waits {
		w.Partition = ""
		sums[w.Reason] = w.plus(sums[w.Reason])
	}
	return largestFirst(slices.Collect(maps.Values(sums)))
}

func (w Wait) plus(other Wait) Wait {
	w.Count += other.Count
	if w.Until.IsZero() || (!other.Until.IsZero() && other.Until.Before(w.Until)) {
		w.Until = other.Until
	}
	return w
}

func largestFirst(waits []Wait) []Wait {
	slices.SortFunc(waits, func(x, y Wait) int {
		return cmp.Or(y.Count-x.Count, cmp.Compare(x.Reason, y.Reason), cmp.Compare(x.Partition, y.Partition))
	})
	return waits
}

func addStuck(lines []Line) []Stuck {
	sums := map[string]Stuck{}
	for _, line := range lines {
		for _, s := range line.Stuck {
			sum, seen := sums[s.Partition]
			if !seen || s.Since.Before(sum.Since) {
				sum.Partition, sum.Since, sum.Cause = s.Partition, s.Since, s.Cause
			}
			sum.Waiting, sum.Advice = sum.Waiting+s.Waiting, cmp.Or(sum.Advice, s.Advice)
			sums[s.Partition] = sum
		}
	}
	return slices.SortedFunc(maps.Values(sums), func(x, y Stuck) int {
		return cmp.Or(min(len(x.Partition), 1)-min(len(y.Partition), 1), x.Since.Compare(y.Since), cmp.Compare(x.Partition, y.Partition))
	})
}
