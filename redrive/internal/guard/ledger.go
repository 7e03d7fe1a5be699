package guard

import (
	"math"
	"sort"
	"time"

	"github.com/sqsward/sqsward/internal/aws/queueinfo"
)

// reading is a sample with its count of moved messages corrected.
type reading struct {
	at     time.Duration
	moved  int
	dlq    int
	source queueinfo.Depth
}

func hidden(d queueinfo.Depth) int { return d.InFlight + d.Delayed }

// ledger turns counts into estimates. Its rule is
//
//	came back = depth now − depth at the start + moved − background arrivals
type ledger struct {
	depth   int             // of the dead-letter queue at the start
	counted int             // the same, or the task's count if that proved fresher
	usual   queueinfo.Depth // of the destination, before anything moved

	reach    float64 // the most that can have been moved, going by the rates
	vanished int     // the least that left by another way: expiry, a purge, another reader
	total    int     // counted, less vanished

	now     reading
	history []reading

	firstMove      time.Duration
	depthFell      bool
	firstFallAfter time.Duration
	sawTask        bool
	sawConsumer    bool
	sourceStirred  bool // it was empty at the start, and has since shown our messages

	settled        settlement
	backgroundRate float64 // unrelated dead letters a second, as last measured
}

// settlement is the account at the last moment when the counts were at rest.
// Judging what followed by itself keeps a good start from hiding a bad end.
type settlement struct {
	at             time.Duration
	moved          int
	cameBack       float64
	background     float64
	backgroundRate float64
}

func newLedger(cfg Config) ledger {
	first := reading{dlq: cfg.Depth, source: cfg.Source}
	return ledger{depth: cfg.Depth, counted: cfg.Depth, total: cfg.Depth, usual: cfg.Source, now: first, history: []reading{first}}
}

func (l *ledger) record(s Sample) {
	// Either count may be stale. A task's that is too high would hide as many
	// bounces, so it takes a depth that bounces alone cannot reach to confirm it.
	if s.DLQ > l.depth {
		l.counted = max(l.counted, s.ToMove)
	}
	l.noteVanished(s)
	if !l.depthFell && s.DLQ < l.now.dlq {
		l.depthFell, l.firstFallAfter = true, s.At-l.firstMove
	}
	if s.Source.InFlight > 0 || s.Source.Visible < l.now.source.Visible {
		l.sawConsumer = true
	}
	if l.usual.Total() == 0 && s.Source.Total() > 0 {
		l.sourceStirred = true
	}
	moved := max(l.now.moved, s.Moved)
	// A task's count can lag behind the depth, even after it has ended. A canary's is exact.
	if l.sawTask = l.sawTask || s.Task != TaskNone; l.sawTask {
		moved = max(moved, l.depth-l.vanished-s.DLQ)
	}
	l.now = reading{at: s.At, moved: moved, dlq: s.DLQ, source: s.Source}
	l.history = append(l.history, l.now)
}

// noteVanished spots a depth that has fallen further than moving can explain.
// Taken as moved, those messages would look consumed and hide as many bounces.
func (l *ledger) noteVanished(s Sample) {
	if float64(s.Moved) > l.reach { // the task does not keep to its rate
		l.reach, l.vanished = math.Inf(1), 0
	}
	if unexplained := float64(l.depth-s.DLQ) - l.reach; unexplained > float64(l.vanished) {
		l.vanished = int(unexplained)
	}
	l.total = l.counted - l.vanished
}

// countLateArrivals takes what was moved beyond the total as dead letters that
// arrived meanwhile. It is for when they have left both queues, as no bounce would.
func (l *ledger) countLateArrivals() {
	l.counted = max(l.counted, l.now.moved+l.vanished)
	l.total = l.counted - l.vanished
}

// ago is the latest reading that is at least d old, or else the first.
func (l *ledger) ago(d time.Duration) reading { return l.history[l.index(d)] }

func (l *ledger) index(ago time.Duration) int {
	return max(0, sort.Search(len(l.history), func(i int) bool { return l.history[i].at > l.now.at-ago })-1)
}

func (l *ledger) background() float64 {
	return l.settled.background + l.backgroundRate*(l.now.at-l.settled.at).Seconds()
}

// remaining is how many of the original dead letters are in the queue now.
func (l *ledger) remaining() float64 { return max(0, float64(l.now.dlq)-l.background()) }

// cameBack is exact when the counts are at rest, and too high while the depth lags.
func (l *ledger) cameBack() float64 { return l.surelyBack(0) }

// surelyBack is the least that came back, if the depth lags by no more than lag.
func (l *ledger) surelyBack(lag time.Duration) float64 {
	moved := float64(l.ago(lag).moved)
	return min(moved, max(0, float64(l.now.dlq-l.total)+moved-l.background()))
}

// pending is how many moved messages may still be at the destination. All that
// wait there count, even if they were there first: ours are behind them.
func (l *ledger) pending() int {
	return min(l.now.moved, l.now.source.Visible+max(0, hidden(l.now.source)-hidden(l.usual)))
}

// lostInTraffic reports whether the destination's own traffic swings by more
// than all that was moved, so that pending is a matter of chance.
func (l *ledger) lostInTraffic() bool {
	// Three standard deviations of the difference between two Poisson counts.
	swing := 3 * math.Sqrt(2*float64(hidden(l.usual)))
	return float64(l.now.moved) <= swing && float64(l.now.source.Total()-l.usual.Total()) <= swing
}

// measureBackground takes the arrivals of the last window as unrelated, and
// returns by how much that may skew cameBack since the last settlement.
func (l *ledger) measureBackground(window time.Duration) (margin float64) {
	// A count may move in steps, so the time is taken from one step to another.
	first, last := l.changeBefore(l.index(window)), l.changeBefore(len(l.history)-1)
	arrivals := float64(max(0, l.history[last].dlq-l.history[first].dlq))
	span := max(window/2, l.history[last].at-max(l.history[first].at, l.now.at-2*window)).Seconds()
	l.backgroundRate = arrivals / span

	step := 0
	for i := first; i < last; i++ {
		step = max(step, l.history[i+1].dlq-l.history[i].dlq)
	}
	// Three standard deviations of a Poisson count, scaled up to the whole time.
	scale := (l.now.at - l.settled.at).Seconds() / span
	return float64(step) + 3*math.Sqrt(arrivals*scale*max(0, scale-1))
}

// changeBefore is the index at which the depth became what it is at index i.
func (l *ledger) changeBefore(i int) int {
	for i > 0 && l.history[i-1].dlq == l.history[i].dlq {
		i--
	}
	return i
}

// settle closes the account so far. Arrivals beyond those tolerated were put
// down to chance, so they become background.
func (l *ledger) settle(tolerated float64) {
	back := l.cameBack()
	accepted := min(back, l.settled.cameBack+tolerated)
	l.settled = settlement{
		at: l.now.at, moved: l.now.moved, cameBack: accepted,
		background: l.background() + back - accepted, backgroundRate: l.backgroundRate,
	}
}
