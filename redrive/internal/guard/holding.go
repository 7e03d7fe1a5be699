package guard

import "time"

const (
	// A hold gives up after this many Settles without progress.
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
}

func (m *Machine) beginHold(hold Hold) {
	l := &m.ledger
	m.enter(holding, hold)
	m.rest = rest{first: l.now, previous: l.now, peak: m.waitingFor(), low: m.waitingFor(), calmSince: l.now.at, goodSince: -1}
}

// waitingFor is the count that should fall during this hold.
func (m *Machine) waitingFor() int {
	if m.hold == HoldBacklog {
		return m.ledger.now.source.Total()
	}
	return m.ledger.pending()
}

func (m *Machine) whileHolding(failed int) Step {
	l := &m.ledger
	if m.hold == HoldRamp {
		m.rate = min(2*m.rate, m.cfg.MaxRate)
		return m.start()
	}
	if m.hold == HoldCanary && float64(failed) > m.tolerated(l.now.moved) && l.pending() == 0 && round(l.cameBack()) == failed {
		return finish(Bounced) // records and counts agree, so neither is stale
	}
	m.watchRest()

	margin, atRest := m.measure()
	if atRest && m.hold == HoldSettling && l.pending() == 0 && float64(l.now.dlq) <= m.allowance() {
		l.countLateArrivals()
	}
	returned := m.returnedSinceSettled() > m.allowance()+margin
	switch {
	case returned && atRest:
		return finish(Bounced)
	case margin > float64(min(l.now.moved, l.total))/2 && (m.hold == HoldCanary || m.hold == HoldSettling):
		return finish(Drowned)
	case returned:
		m.rest.goodSince = -1
		return Step{}
	case m.hold == HoldSettling:
		return m.judgeEnd(margin, atRest)
	}
	return m.judgePause(atRest)
}

// measure reports whether the counts are at rest. If so it has measured the
// background, and gives the margin of error that this leaves.
func (m *Machine) measure() (margin float64, atRest bool) {
	l, settle := &m.ledger, m.cfg.Settle
	// Arrivals in the first Settle of a calm may be our own, shown late.
	if m.calmFor() < settle || m.calmFor() < 2*settle && l.now.dlq > l.ago(settle).dlq {
		l.backgroundRate = l.settled.backgroundRate
		return 0, false
	}
	return l.measureBackground(max(settle, m.calmFor()-settle)), true
}

func (m *Machine) watchRest() {
	now, r, waiting := m.ledger.now, &m.rest, m.waitingFor()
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

func (m *Machine) calmFor() time.Duration { return m.ledger.now.at - m.rest.calmSince }

func (m *Machine) patience() time.Duration {
	if m.hold == HoldBacklog {
		return max(backlogPatience, patienceInSettles*m.cfg.Settle)
	}
	return patienceInSettles * m.cfg.Settle
}

// returnedSinceSettled is what this hold is judged by. The end is judged whole.
func (m *Machine) returnedSinceSettled() float64 {
	if m.hold == HoldSettling {
		return m.ledger.cameBack()
	}
	return m.ledger.cameBack() - m.ledger.settled.cameBack
}

// allowance is how high returnedSinceSettled may be.
func (m *Machine) allowance() float64 {
	l := &m.ledger
	if m.hold == HoldCanary || m.hold == HoldSettling {
		return m.tolerated(l.now.moved)
	}
	return max(m.few(), m.tolerated(l.now.moved-l.settled.moved))
}

// lasted reports whether good has held for long enough to be believed.
func (m *Machine) lasted(good bool) bool {
	now := m.ledger.now.at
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
	l := &m.ledger
	return l.sourceStirred || m.elapsed() >= m.cfg.Settle || l.now.at-l.firstMove >= m.cfg.Settle+m.watchTime()
}
