package guard

import (
	"time"

	"github.com/sqsward/sqsward/internal/store/evidence"
)

// Where workers report on the moved messages, their reports decide. The counts
// are asked only about messages that no worker has reported on.

// reportTime is how long a moved message may take to show in a worker's report.
const reportTime = 5 * time.Second

// covered reports whether the workers account for what has moved, but for what
// is still waiting. If not, another consumer has it, or it was not in the sample.
func (m *Machine) covered() bool {
	if m.cfg.Watched == 0 {
		return false
	}
	e := &m.estimator
	moved := min(e.ago(reportTime).moved, m.cfg.Watched)
	unreported := moved - m.tally.Seen - e.now.source.Visible - e.now.source.Delayed
	return float64(unreported) <= max(m.few(), m.tolerated(moved))
}

// judgeOutcomes is whilePaused by the workers' reports. It reports false if the counts must decide.
func (m *Machine) judgeOutcomes() (Step, bool) {
	if m.cfg.Watched == 0 {
		return Step{}, false
	}
	whole := m.pause == PauseCanary || m.pause == PauseSettling
	decide := m.judge.AfterPause
	if whole {
		decide = m.judge.Verdict
	}
	switch decision := decide(); {
	case decision == evidence.Wait:
		return Step{}, true
	case decision == evidence.Bounced:
		return m.finishByOutcomes(Bounced), true
	case decision == evidence.Failing:
		return m.finishByOutcomes(Failing), true
	case decision == evidence.Unknown:
		return Step{}, false
	case m.pause == PauseSettling:
		return m.finishByOutcomes(Healthy), true
	case whole, m.covered() && (m.pause != PauseBacklog || m.backlogHalved()):
		return m.resume(false), true
	}
	return Step{}, !m.judge.Quiet()
}

// dueOutcomes is how many messages the judge should hear of.
func (m *Machine) dueOutcomes() int {
	if m.pause == PauseSettling {
		return m.cfg.Watched // whatever the task's count says, and whatever else it moved
	}
	return min(m.estimator.now.moved, m.cfg.Watched)
}

func (m *Machine) finishByOutcomes(outcome Outcome) Step {
	m.byOutcomes = true
	return finish(outcome)
}
