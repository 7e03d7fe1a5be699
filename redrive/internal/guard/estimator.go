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

// estimator turns counts into estimates. Its rule is
//
//	came back = depth now − depth at the start + moved − background arrivals
type estimator struct {
	depth   int             // of the dead-letter queue at the start
	counted int             // the same, or the task's count if that proved fresher
	usual   queueinfo.Depth // of the destination, before anything moved

	maxMoved float64 // the most that can have been moved, going by the rates
	vanished int     // the least that left by another way: expiry, a purge, another reader
	total    int     // counted, less vanished

	now     reading
	history []reading

	firstMove         time.Duration
	fallsAfter        []time.Duration // how long after firstMove the depth fell, the first two times
	sawTask           bool
	sawConsumer       bool
	sawArrivals       bool // the destination has grown since a task began
	sourceShowedMoves bool // it was empty at the start, and has since shown our messages

	baseline       baseline
	backgroundRate float64 // unrelated dead letters a second, as last measured
}

// baseline is the totals at the last moment when the counts were at rest.
// Judging later messages separately keeps a good start from hiding a bad end.
type baseline struct {
	at             time.Duration
	moved          int
	cameBack       float64
	background     float64
	backgroundRate float64
}

func newEstimator(cfg Config) estimator {
	first := reading{dlq: cfg.Depth, source: cfg.Source}
	return estimator{depth: cfg.Depth, counted: cfg.Depth, total: cfg.Depth, usual: cfg.Source, now: first, history: []reading{first}}
}

func (e *estimator) record(s Sample) {
	// Either count may be stale, and a total that is too high would hide bounces.
	// So the task's count is believed only once the depth exceeds the starting
	// depth, which bounces alone cannot cause.
	if s.DLQ > e.depth {
		e.counted = max(e.counted, s.ToMove)
	}
	e.noteVanished(s)
	if len(e.fallsAfter) < 2 && s.DLQ < e.now.dlq {
		e.fallsAfter = append(e.fallsAfter, s.At-e.firstMove)
	}
	if s.Source.InFlight > 0 || s.Source.Visible < e.now.source.Visible {
		e.sawConsumer = true
	}
	if e.usual.Total() == 0 && s.Source.Total() > 0 {
		e.sourceShowedMoves = true
	}
	e.sawTask = e.sawTask || s.Task != TaskNone
	if e.sawTask && s.Source.Total() > e.now.source.Total() {
		e.sawArrivals = true
	}
	moved := max(e.now.moved, s.Moved)
	// A task's count can lag behind the depth, even after it has ended. A canary's is exact.
	if e.sawTask {
		moved = max(moved, e.depth-e.vanished-s.DLQ)
	}
	e.now = reading{at: s.At, moved: moved, dlq: s.DLQ, source: s.Source}
	e.history = append(e.history, e.now)
}

// noteVanished spots a depth that has fallen further than moving can explain.
// Taken as moved, those messages would look consumed and hide as many bounces.
func (e *estimator) noteVanished(s Sample) {
	if float64(s.Moved) > e.maxMoved { // the task does not keep to its rate
		e.maxMoved, e.vanished = math.Inf(1), 0
	}
	if unexplained := float64(e.depth-s.DLQ) - e.maxMoved; unexplained > float64(e.vanished) {
		e.vanished = int(unexplained)
	}
	e.total = e.counted - e.vanished
}

// countLateArrivals takes what was moved beyond the total as dead letters that
// arrived meanwhile. It is for when they have left both queues, as no bounce would.
func (e *estimator) countLateArrivals() {
	e.counted = max(e.counted, e.now.moved+e.vanished)
	e.total = e.counted - e.vanished
}

// ago is the latest reading that is at least d old, or else the first.
func (e *estimator) ago(d time.Duration) reading { return e.history[e.index(d)] }

func (e *estimator) index(ago time.Duration) int {
	return max(0, sort.Search(len(e.history), func(i int) bool { return e.history[i].at > e.now.at-ago })-1)
}

func (e *estimator) background() float64 {
	return e.baseline.background + e.backgroundRate*(e.now.at-e.baseline.at).Seconds()
}

// remaining is how many of the original dead letters are in the queue now.
func (e *estimator) remaining() float64 { return max(0, float64(e.now.dlq)-e.background()) }

// cameBack is exact when the counts are at rest, and too high while the depth lags.
func (e *estimator) cameBack() float64 { return e.surelyBack(0) }

// surelyBack is the least that came back, if the depth lags by no more than lag.
func (e *estimator) surelyBack(lag time.Duration) float64 {
	moved := float64(e.ago(lag).moved)
	return min(moved, max(0, float64(e.now.dlq-e.total)+moved-e.background()))
}

// pending is how many moved messages may still be at the destination. All that
// wait there count, even if they were there first: ours are behind them.
func (e *estimator) pending() int {
	return min(e.now.moved, e.now.source.Visible+max(0, hidden(e.now.source)-hidden(e.usual)))
}

// maskedByTraffic reports whether the destination's own traffic swings by more
// than all that was moved, so that pending is a matter of chance.
func (e *estimator) maskedByTraffic() bool {
	// Three standard deviations of the difference between two Poisson counts.
	swing := 3 * math.Sqrt(2*float64(hidden(e.usual)))
	return float64(e.now.moved) <= swing && float64(e.now.source.Total()-e.usual.Total()) <= swing
}

// measureBackground takes the arrivals of the last window as unrelated, and
// returns by how much that may skew cameBack since the last baseline.
func (e *estimator) measureBackground(window time.Duration) (margin float64) {
	// A count may move in steps, so the time is taken from one step to another.
	first, last := e.changeBefore(e.index(window)), e.changeBefore(len(e.history)-1)
	arrivals := float64(max(0, e.history[last].dlq-e.history[first].dlq))
	span := max(window/2, e.history[last].at-max(e.history[first].at, e.now.at-2*window)).Seconds()
	e.backgroundRate = arrivals / span

	step := 0
	for i := first; i < last; i++ {
		step = max(step, e.history[i+1].dlq-e.history[i].dlq)
	}
	// Three standard deviations of a Poisson count, scaled up to the whole time.
	scale := (e.now.at - e.baseline.at).Seconds() / span
	return float64(step) + 3*math.Sqrt(arrivals*scale*max(0, scale-1))
}

// changeBefore is the index at which the depth became what it is at index i.
func (e *estimator) changeBefore(i int) int {
	for i > 0 && e.history[i-1].dlq == e.history[i].dlq {
		i--
	}
	return i
}

// resetBaseline starts counting afresh. Arrivals beyond those tolerated were
// judged to be unrelated, so they are counted as background.
func (e *estimator) resetBaseline(tolerated float64) {
	back := e.cameBack()
	accepted := min(back, e.baseline.cameBack+tolerated)
	e.baseline = baseline{
		at: e.now.at, moved: e.now.moved, cameBack: accepted,
		background: e.background() + back - accepted, backgroundRate: e.backgroundRate,
	}
}
