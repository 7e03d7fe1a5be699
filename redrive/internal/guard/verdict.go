package guard

// judgePause resumes the redrive or gives it up. Too many have not come back.
func (m *Machine) judgePause(atRest bool) Step {
	l := &m.ledger
	// Until the counts are at rest, only the end of the suspicion itself will do.
	cleared := atRest || !m.excessReturns(l.cameBack())
	var resume bool
	switch m.hold {
	case HoldBacklog:
		resume = cleared && l.now.source.Visible <= m.cfg.MaxBacklog/2
	case HoldCanary:
		resume = m.canaryPassed(atRest)
	case HoldOverrun:
		resume = atRest
	default:
		draining := float64(l.pending()) <= max(m.allowance(), float64(m.rest.peak)/2)
		resume = m.lasted(cleared && (draining || !l.sawConsumer))
	}

	switch {
	case resume:
		return m.resume(atRest)
	case m.hold == HoldCanary && atRest, m.calmFor() >= m.patience():
		return finish(m.whyPending())
	}
	return Step{}
}

func (m *Machine) canaryPassed(atRest bool) bool {
	l := &m.ledger
	unaccounted := float64(l.pending())
	if !atRest { // at rest, returns have been judged already, with their margin
		unaccounted += l.cameBack()
	}
	return m.lasted(unaccounted <= m.allowance()) && m.sourceCaughtUp() && l.now.at >= m.rest.creditAt
}

func (m *Machine) resume(atRest bool) Step {
	l := &m.ledger
	if m.allMoved() {
		m.hold, m.rest.goodSince = HoldSettling, -1
		return Step{}
	}
	switch m.hold {
	case HoldOverrun:
		m.slowStarter = l.now.moved == m.run.from.moved
	case HoldReturns:
		// Counts that agreed before they were at rest show how far they lag.
		if !atRest {
			m.countLag = max(m.countLag, m.rest.goodSince-m.since)
		}
		m.countLag = min(2*m.countLag, 2*m.cfg.Settle)
	case HoldStalled:
		m.workTime = min(2*m.workTime, m.patience())
	case HoldBacklog:
		if l.sawConsumer && l.now.moved > 0 {
			m.rate = max(1, m.rate/2)
		}
	}
	if atRest {
		l.settle(m.allowance())
		m.run.floor = l.cameBack() - m.tolerated(l.now.moved)
	}
	return m.start()
}

// judgeEnd gives the verdict once everything has moved. Too many have not come back.
func (m *Machine) judgeEnd(margin float64, atRest bool) Step {
	l := &m.ledger
	allowed := m.tolerated(l.total) + margin
	emptied := l.remaining() <= allowed
	// A busy destination's own traffic could be hiding some of ours.
	gone := l.pending() == 0 && float64(hidden(l.usual)) <= allowed
	untouched := !l.sawConsumer && l.now.source.Visible >= l.now.moved
	agreed := emptied && (m.allMoved() || l.now.dlq == 0) && (gone || untouched)
	// The task's count may yet show that what seems to have vanished was moved.
	early := m.lasted(agreed) && m.sourceCaughtUp() && l.vanished == 0

	switch {
	case !early && m.elapsed() < m.cfg.Settle:
		return Step{}
	case emptied && l.lostInTraffic() && float64(l.now.source.Total()) > allowed:
		return finish(Crowded)
	case l.remaining()+float64(l.pending()) <= allowed && float64(l.now.source.Visible) <= m.few():
		if l.now.at < m.rest.creditAt {
			return Step{}
		}
		return finish(Healthy)
	case emptied || l.remaining()-l.cameBack() < 1:
		return finish(m.whyPending())
	case !atRest:
		return Step{} // the rest may be unrelated arrivals
	}
	return finish(LeftBehind)
}

// whyPending explains messages that neither succeeded nor came back.
func (m *Machine) whyPending() Outcome {
	l := &m.ledger
	switch {
	case !l.sawConsumer:
		return Unconsumed
	case (m.hold == HoldSettling || m.hold == HoldCanary) && m.backlogShrinks():
		return Unfinished
	case m.hold != HoldSettling || float64(l.pending())+l.cameBack() >= 0.9*float64(l.now.moved):
		return Stalled
	}
	return Unfinished
}

// backlogShrinks spots a consumer that is finishing the messages ahead of ours.
// Retries would lower only the number waiting, and bounces only the destination's.
func (m *Machine) backlogShrinks() bool {
	first, now := m.rest.first, m.ledger.now
	finished := first.source.Total() - now.source.Total() - max(0, now.dlq-first.dlq)
	return now.source.Visible > 0 && min(finished, first.source.Visible-now.source.Visible) > max(10, first.source.Total()/10)
}
