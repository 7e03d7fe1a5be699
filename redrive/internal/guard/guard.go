// Package guard decides when a redrive starts, speeds up, pauses and stops. It
// is a pure state machine: samples go in, steps come out, and it has no clock.
//
// The guard never judges a running task. It pauses on a suspicion, which costs
// only time, and then judges by the outcomes that workers report. Without those
// it waits for SQS's stale counts to come to rest, as they cannot tell a bounce
// from a late update. Each false alarm makes it slower to suspect.
package guard

import (
	"time"

	"github.com/sqsward/sqsward/internal/aws/queueinfo"
	"github.com/sqsward/sqsward/internal/store/evidence"
)

// Config describes one redrive.
type Config struct {
	Depth  int             // of the dead-letter queue, before anything moved
	Source queueinfo.Depth // of the destination, before anything moved
	// Watched is how many messages Sample.Outcomes must account for; zero if no worker reports.
	Watched int

	Rate       int // messages a second, at first
	MaxRate    int // what a ramp may raise Rate to; zero means no ramp
	MaxBacklog int // visible messages at the destination above which to pause
	Tolerance  float64
	Settle     time.Duration // the longest that a count may lag
	// For how long a destination keeps each message from its consumer. They differ only if there are several.
	ShortestDelay, LongestDelay time.Duration

	MayDrop  bool // the destination is a FIFO queue, which can drop a task's copies as duplicates
	Canary   bool // a trial batch has just been moved, and must pass first
	Attached bool // a task is running already
	Observe  bool // judge the task when it ends, but never start or cancel one
}

// Sample is one reading of the counts, any of which may be stale.
type Sample struct {
	At     time.Duration // since the redrive began
	Task   TaskState
	Moved  int // by the canary and every task so far
	ToMove int // the first task's own count of the dead letters; zero if unknown
	DLQ    int
	Source queueinfo.Depth

	Outcomes evidence.Tally
}

// TaskState is the state of the latest move task.
type TaskState int

// The states of a task. One that was cancelled leaves TaskNone.
const (
	TaskNone TaskState = iota
	TaskActive
	TaskCompleted
)

// Action is what the caller must do next.
type Action int

// The actions. After Start, samples must show TaskActive until the task ends.
const (
	Wait Action = iota
	Start
	Cancel
	Finish
)

// Step answers a sample.
type Step struct {
	Action  Action
	Outcome Outcome // of Finish
}

// Pause is why no task is running, or why the running one is being cancelled.
type Pause string

// The reasons for a pause. Their text is published in events.
const (
	PauseNone     Pause = ""
	PauseCanary   Pause = "canary"
	PauseReturns  Pause = "returns"  // messages seem to be coming back
	PauseStalled  Pause = "stalled"  // the consumer takes messages and does not finish them
	PauseOverrun  Pause = "overrun"  // the task should have ended, and its count stands still
	PauseBacklog  Pause = "backlog"  // the destination has too many waiting
	PauseRamp     Pause = "ramp"     // a new rate needs a new task
	PauseSettling Pause = "settling" // everything has moved
)

// Outcome is how a redrive ended.
type Outcome int

// The outcomes. All but the first two are inconclusive.
const (
	Healthy Outcome = iota + 1
	Bounced
	Unconsumed           // nothing takes messages from the destination
	Unfinished           // the consumer is working, and has not got through them
	Stalled              // the consumer took messages and finishes none
	LeftBehind           // the task ended with dead letters unmoved
	TooManyOtherFailures // other failures are too many to tell whether ours came back
	TooMuchOtherTraffic  // the destination's own traffic is too much to tell whether ours have left
	Failing              // workers report that too many are being retried or refused
	NeverArrived         // the messages left, and the destination showed no sign of them
)

type phase int

const (
	ready phase = iota
	moving
	cancelling
	paused
)

// Machine guards one redrive.
type Machine struct {
	cfg        Config
	estimator  estimator
	judge      evidence.Judge
	tally      evidence.Tally
	finished   bool
	byOutcomes bool // the outcome rests on the workers' reports

	phase phase
	since time.Duration // when the phase began
	rate  int
	pause Pause
	run   run
	rest  rest

	// How long the counts, and the consumer, get before either is suspected.
	countLag, workTime time.Duration
	// slowStarter is set once a task that seemed to overrun had not begun at all.
	slowStarter bool
}

// New returns a machine that waits for its first sample.
func New(cfg Config) *Machine {
	cfg.Settle += cfg.LongestDelay // a moved message shows only after the queue's delay and the counts' lag
	m := &Machine{
		cfg:       cfg,
		estimator: newEstimator(cfg),
		rate:      cfg.Rate,
		countLag:  min(2*time.Second, cfg.Settle),
		workTime:  min(shortestWatch, max(cfg.Settle, 3*time.Second)),
	}
	m.judge = evidence.Judge{Tolerance: cfg.Tolerance, Few: m.few(), Patience: max(cfg.Settle, reportTime)}
	return m
}

// Next takes the latest sample and says what to do.
func (m *Machine) Next(s Sample) Step {
	m.raiseMaxMoved(s)
	m.estimator.record(s)
	s.Outcomes.Backlog = s.Source.Visible > 0 && s.Source.InFlight > 0
	m.tally = s.Outcomes
	m.judge.Observe(s.At, s.Outcomes, m.dueOutcomes())
	switch m.phase {
	case ready:
		return m.begin()
	case moving:
		return m.whileMoving(s.Task)
	case cancelling:
		if s.Task == TaskCompleted || m.allMoved() {
			m.pause = PauseSettling
		}
		if s.Task == TaskActive {
			return Step{}
		}
		m.beginPause(m.pause)
		m.judge.Observe(s.At, s.Outcomes, m.dueOutcomes())
	}
	step := m.whilePaused()
	m.finished = step.Action == Finish
	return step
}

// Status is what the machine believes after its latest sample.
type Status struct {
	Total    int // dead letters at the start
	Vanished int // at least so many left without being moved; if any did, Moved runs high
	Moved    int
	CameBack int // an estimate, kept low while the counts may lag
	Pending  int // moved, and perhaps still at the destination
	Rate     int
	Pause    Pause
	// OtherFailures means that unrelated dead letters were seen to arrive, so CameBack assumes their pace.
	OtherFailures bool
	// ByOutcomes means that the workers' reports, and not the counts, give CameBack and the outcome.
	ByOutcomes bool
}

// Status may be called at any time.
func (m *Machine) Status() Status {
	e := &m.estimator
	cameBack := e.cameBack()
	if m.phase == moving || m.phase == cancelling {
		cameBack = e.surelyBack(m.countLag)
	}
	status := Status{
		Total: e.counted, Vanished: e.vanished, Moved: e.now.moved, CameBack: round(cameBack),
		Pending: e.pending(), Rate: m.rate, Pause: m.pause, OtherFailures: e.background() > 0,
	}
	if m.byOutcomes || (!m.finished && m.covered()) {
		status.Total, status.Vanished, status.CameBack, status.ByOutcomes = m.cfg.Watched, 0, m.tally.Failed, true
		status.Moved = max(m.tally.Seen, min(status.Moved, status.Total))
	}
	return status
}

func (m *Machine) begin() Step {
	switch {
	case m.cfg.Attached:
		m.start()
	case m.cfg.Canary:
		m.beginPause(PauseCanary)
	case m.estimator.now.source.Visible > m.cfg.MaxBacklog:
		m.beginPause(PauseBacklog)
	default:
		return m.start()
	}
	return Step{}
}

func (m *Machine) enter(p phase, pause Pause) {
	m.phase, m.pause, m.since = p, pause, m.estimator.now.at
}

func (m *Machine) elapsed() time.Duration { return m.estimator.now.at - m.since }

func (m *Machine) allMoved() bool { return m.estimator.now.moved >= m.estimator.total }

// tolerated is how many of so many messages may come back.
func (m *Machine) tolerated(moved int) float64 { return m.cfg.Tolerance * float64(moved) }

// few is how many messages never stop a task, however early they come back:
// the oldest dead letters go first, and are the likeliest to be beyond help.
func (m *Machine) few() float64 { return min(10, m.tolerated(m.estimator.total)) }

// shortestWatch is the least time for which good news must last.
const shortestWatch = 5 * time.Second

// watchTime is how long good news must last to be believed before Settle has
// passed. It goes by how late the dead-letter queue showed the first move.
func (m *Machine) watchTime() time.Duration {
	return m.lagShownBy(0)
}

// depthLag is the most that the depth is taken to lag when the verdict is given.
// A count that moves in steps can show one fall promptly by chance, but not two.
func (m *Machine) depthLag() time.Duration { return m.lagShownBy(1) }

func (m *Machine) lagShownBy(fall int) time.Duration {
	if fall >= len(m.estimator.fallsAfter) {
		return m.cfg.Settle
	}
	return min(m.cfg.Settle, max(shortestWatch, 2*m.estimator.fallsAfter[fall]))
}

func finish(outcome Outcome) Step { return Step{Action: Finish, Outcome: outcome} }

func round(x float64) int { return int(x + 0.5) }
