package board

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"maps"
	"strings"
	"time"
)

const (
	// OrdersInterval is how often a worker reads the orders.
	OrdersInterval = 5 * time.Second
	// ordersLife is long, because a pause may have no end.
	ordersLife = 10 * 365 * 24 * time.Hour
	ordersName = "orders"
)

// Orders are what operators ask of a queue's workers.
type Orders struct {
	Version int    `json:"version"`
	Pause   *Pause `json:"pause,omitempty"`
	// Others are the pauses of other Regions.
	Others []Pause `json:"other_pauses,omitempty"`
	// Watches are the redrives and replays that want reports, each with the time
	// at which it lapses unless it is renewed.
	Watches map[string]time.Time `json:"watches,omitempty"`
}

// Pause stops a queue's intake.
type Pause struct {
	Region string    `json:"region,omitempty"`
	By     string    `json:"by"`
	Reason string    `json:"reason,omitempty"`
	Since  time.Time `json:"since"`
	Until  time.Time `json:"until,omitzero"` // zero if only a resume ends it
}

// Holds reports whether there is a pause, and it has not run out.
func (p *Pause) Holds(now time.Time) bool {
	return p != nil && (p.Until.IsZero() || now.Before(p.Until))
}

// Is reports whether two pauses are one order. Either may be nil.
func (p *Pause) Is(other *Pause) bool {
	return p.repeats(other) && (p == nil || p.Since.Equal(other.Since))
}

// repeats reports whether p asks for nothing new, as after a double click.
func (p *Pause) repeats(old *Pause) bool {
	if p == nil || old == nil {
		return p == old
	}
	return p.By == old.By && p.Reason == old.Reason && p.Until.Sub(old.Until).Abs() < OrdersInterval
}

// sortOut drops the orders that have lapsed, and leaves in Pause the board's own, if it has one.
func (b *Board) sortOut(o *Orders) {
	now, all := b.Now(), o.Others
	if o.Pause != nil {
		all = append(all, *o.Pause)
	}
	o.Pause, o.Others = nil, nil
	for _, p := range all {
		switch {
		case !p.Holds(now):
		case o.Pause == nil && b.owns(p.Region):
			o.Pause = &p
		default:
			o.Others = append(o.Others, p)
		}
	}
	maps.DeleteFunc(o.Watches, func(_ string, until time.Time) bool { return !now.Before(until) })
}

// NewWatchID ends in the Region, as a watch has no other place for that.
func (b *Board) NewWatchID() string {
	return strings.TrimSuffix(strings.ToLower(rand.Text()[:12])+"@"+b.region, "@")
}

// Orders reads the orders that are in force.
func (b *Board) Orders(ctx context.Context) (Orders, error) {
	found, err := Read[Orders](ctx, b, ordersName)
	orders := found[ordersName]
	b.sortOut(&orders)
	maps.DeleteFunc(orders.Watches, func(id string, _ time.Time) bool {
		_, region, _ := strings.Cut(id, "@")
		return !b.owns(region)
	})
	return orders, err
}

// ErrPauseChanged means that the pause is not the one that the caller saw.
var ErrPauseChanged = errors.New("someone has paused or resumed the queue since you looked, so nothing was changed")

// ReplacePause gives the pause that was there. Nil is no pause. Of two people who ask
// for the same at once, only one makes a change. If seen is set, it must be the Since
// of the pause in force, or zero if there is none.
func (b *Board) ReplacePause(ctx context.Context, pause *Pause, seen *time.Time) (was *Pause, changed bool, err error) {
	stale := false
	if pause != nil {
		pause.Region = b.region
	}
	err = b.changeOrders(ctx, func(o *Orders) bool {
		if changed && pause != nil && pause.Is(o.Pause) { // our own write, whose answer was lost
			return false
		}
		was, changed = o.Pause, !pause.repeats(o.Pause)
		stale = changed && seen != nil && !seen.Equal(cmp.Or(was, &Pause{}).Since)
		o.Pause = pause
		return changed && !stale
	})
	if stale {
		return was, false, ErrPauseChanged
	}
	return was, changed, err
}

// SetWatch asks for reports until a time. One in the past ends the watch.
func (b *Board) SetWatch(ctx context.Context, id string, until time.Time) error {
	return b.changeOrders(ctx, func(o *Orders) bool {
		if o.Watches == nil {
			o.Watches = map[string]time.Time{}
		}
		o.Watches[id] = until.UTC()
		return true
	})
}

func (b *Board) changeOrders(ctx context.Context, change func(*Orders) bool) error {
	return Change(ctx, b, ordersName, ordersLife, func(o *Orders) bool {
		o.Version = formatVersion
		b.sortOut(o)
		changed := change(o)
		if b.sortOut(o); o.Pause == nil && len(o.Others) > 0 { // an older worker looks nowhere else
			o.Pause, o.Others = &o.Others[0], o.Others[1:]
		}
		return changed
	})
}
