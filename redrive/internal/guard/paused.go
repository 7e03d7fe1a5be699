package guard

import "time"

const (
	// A pause ends the redrive after this many Settle periods without progress.
	patienceInSettles = 5
	// A backlog is no sign of failure, so it is waited for at least this long.
	backlogPatience = time.Minute
)

// rest is what the machine has seen since the task stopped.
type rest struct {
	first, previous reading
	peak, low       int           // of pending messages; low is the least since the peak
	calmSince       time.Duration // since when only unrelated failures can have arrived
	creditAt        time.Duration // when what last left the destination would have shown in the dead-letter queue
	goodSince       time.Duration // since when the news has been good; negative if it is not
	drainedAt       time.Duration // when the destination was first known to have few left; negative before
}

func (m *Machine) beginPause(pause Pause) {
	e := &m.estimator
	m.enter(paused, pause)
	m.rest = rest{first: e.now, previous: e.now, peak: m.waitingFor(), low: m.waitingFor(), calmSince: e.now.at, goodSince: -1, drainedAt: -1}
}

// waitingFor is the count that should fall during this pause.
func (m *Machine) waitingFor() int {
	if m.pause == PauseBacklog {
		return m.estimator.now.source.Total()
	}
	return m.estimator.pending()
}

func (m *Machine) whilePaused() Step {
	e := &m.estimator
	if m.pause == PauseRamp {
		m.rate = min(2*m.rate, m.cfg.MaxRate)
		return m.start()
	}
	m.watchRest()
	if step, decided := m.judgeOutcomes(); decided {
		return step
	}

	margin, atRest := m.measure()
	if atRest && m.pause == PauseSettling && e.pending() == 0 && float64(e.now.dlq) <= m.allowance() {
		e.countLateArrivals()
	}
	returned := m.returnedSinceBaseline() > m.allowance()+margin
	switch {
	case returned && atRest:
		return finish(Bounced)
	case margin > float64(min(e.now.moved, e.total))/2 && (m.pause == PauseCanary || m.pause == PauseSettling):
		return finish(TooManyOtherFailures)
	case returned:
		m.rest.goodSince = -1
		return Step{}
	case m.pause == PauseSettling:
		return m.judgeEnd(margin, atRest)
	}
	return m.judgePause(atRest)
}

// measure reports whether the counts are at rest. If so it has measured the
// background, and gives the margin of error that this leaves.
func (m *Machine) measure() (margin float64, atRest bool) {
	e, settle := &m.estimator, m.cfg.Settle
	// Arrivals in the first Settle period of calm may be moved messages, counted late.
	if m.calmFor() < settle || m.calmFor() < 2*settle && e.now.dlq > e.ago(settle).dlq {
		e.backgroundRate = e.baseline.backgroundRate
		return 0, false
	}
	return e.measureBackground(max(settle, m.calmFor()-settle)), true
}

func (m *Machine) watchRest() {
	now, r, waiting := m.estimator.now, &m.rest, m.waitingFor()
	if waiting > r.peak && m.elapsed() <= m.cfg.Settle {
		r.peak, r.low = waiting, waiting // the count is still catching up
	}
	// A few stragglers must not keep the counts from ever coming to rest.
	if float64(r.low-waiting) > m.allowance()/4 {
		r.low, r.calmSince, r.creditAt = waiting, now.at, now.at+m.watchTime()
	}
	if now.dlq < r.previous.dlq || now.moved > r.previous.moved {
		r.calmSince = now.at
	}
	r.previous = now
}

func (m *Machine) calmFor() time.Duration { return m.estimator.now.at - m.rest.calmSince }

func (m *Machine) patience() time.Duration {
	if m.pause == PauseBacklog {
		return max(backlogPatience, patienceInSettles*m.cfg.Settle)
	}
	return patienceInSettles * m.cfg.Settle
}

// returnedSinceBaseline counts the returns that this pause is judged by: those
// since the baseline, or all of them at the end of the redrive.
func (m *Machine) returnedSinceBaseline() float64 {
	if m.pause == PauseSettling {
		return m.estimator.cameBack()
	}
	return m.estimator.cameBack() - m.estimator.baseline.cameBack
}

// allowance is how high returnedSinceBaseline may be.
func (m *Machine) allowance() float64 {
	e := &m.estimator
	if m.pause == PauseCanary || m.pause == PauseSettling {
		return m.tolerated(e.now.moved)
	}
	return max(m.few(), m.tolerated(e.now.moved-e.baseline.moved))
}

// lasted reports whether good has been true for long enough to be believed.
func (m *Machine) lasted(good bool) bool {
	now := m.estimator.now.at
	switch {
	case !good:
		m.rest.goodSince = -1
	case m.rest.goodSince < 0:
		m.rest.goodSince = now
	}
	return good && (now-m.rest.goodSince >= m.watchTime() || m.elapsed() >= m.cfg.Settle)
}

// sourceCaughtUp reports whether the destination's count has had to show our
// messages by now. One that stays at zero may be a quick consumer's, or stale.
func (m *Machine) sourceCaughtUp() bool {
	e := &m.estimator
	return e.sourceShowedMoves || m.elapsed() >= m.cfg.Settle || e.now.at-e.firstMove >= m.cfg.Settle+m.watchTime()
}
