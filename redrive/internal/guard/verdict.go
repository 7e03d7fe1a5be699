package guard

// judgePause resumes the redrive or gives it up. It is called only while
// returns are within the tolerance.
func (m *Machine) judgePause(atRest bool) Step {
	e := &m.estimator
	// Until the counts are at rest, resume only if the reason for the pause has gone.
	cleared := atRest || !m.excessReturns(e.cameBack())
	var resume bool
	switch m.pause {
	case PauseBacklog:
		resume = cleared && m.backlogHalved()
	case PauseCanary:
		resume = m.canaryPassed(atRest)
	case PauseOverrun:
		resume = atRest
	default:
		draining := float64(e.pending()) <= max(m.allowance(), float64(m.rest.peak)/2)
		resume = m.lasted(cleared && (draining || !e.sawConsumer))
	}

	switch {
	case resume:
		return m.resume(atRest)
	case m.pause == PauseCanary && atRest, m.calmFor() >= m.patience():
		return finish(m.whyPending())
	}
	return Step{}
}

func (m *Machine) backlogHalved() bool { return m.estimator.now.source.Visible <= m.cfg.MaxBacklog/2 }

func (m *Machine) canaryPassed(atRest bool) bool {
	e := &m.estimator
	unaccounted := float64(e.pending())
	if !atRest { // at rest, returns have been judged already, with their margin
		unaccounted += e.cameBack()
	}
	return m.lasted(unaccounted <= m.allowance()) && m.sourceCaughtUp() && e.now.at >= m.rest.creditAt
}

func (m *Machine) resume(atRest bool) Step {
	e := &m.estimator
	if m.allMoved() {
		m.pause, m.rest.goodSince = PauseSettling, -1
		return Step{}
	}
	switch m.pause {
	case PauseOverrun:
		m.slowStarter = e.now.moved == m.run.from.moved
	case PauseReturns:
		// Counts that agreed before they were at rest show how far they lag.
		if !atRest {
			m.countLag = max(m.countLag, m.rest.goodSince-m.since)
		}
		m.countLag = min(2*m.countLag, 2*m.cfg.Settle)
	case PauseStalled:
		m.workTime = min(2*m.workTime, m.patience())
	case PauseBacklog:
		if e.sawConsumer && e.now.moved > 0 {
			m.rate = max(1, m.rate/2)
		}
	}
	if atRest {
		e.resetBaseline(m.allowance())
		m.run.floor = e.cameBack() - m.tolerated(e.now.moved)
	}
	return m.start()
}

// judgeEnd gives the verdict once everything has moved. It is called only while
// returns are within the tolerance.
func (m *Machine) judgeEnd(margin float64, atRest bool) Step {
	e := &m.estimator
	allowed := m.tolerated(e.total) + margin
	emptied := e.remaining() <= allowed
	if m.rest.drainedAt < 0 && float64(e.now.source.Total()) <= m.tolerated(e.total) && (e.sourceShowedMoves || m.elapsed() >= m.cfg.Settle) {
		m.rest.drainedAt = e.now.at
	}
	// A busy destination's own traffic could be hiding some of ours.
	gone := e.pending() == 0 && float64(hidden(e.usual)) <= allowed
	untouched := !e.sawConsumer && e.now.source.Visible >= e.now.moved
	agreed := emptied && (m.allMoved() || e.now.dlq == 0) && (gone || untouched)
	// The task's count may yet show that what seems to have vanished was moved.
	early := m.lasted(agreed) && m.sourceCaughtUp() && e.vanished == 0

	switch {
	case !early && m.elapsed() < m.cfg.Settle:
		return Step{}
	case emptied && e.maskedByTraffic() && float64(e.now.source.Total()) > allowed:
		return finish(TooMuchOtherTraffic)
	case e.remaining()+float64(e.pending()) <= allowed && float64(e.now.source.Visible) <= m.few():
		return m.judgeGoodSigns()
	case emptied || e.remaining()-e.cameBack() < 1:
		return finish(m.whyPending())
	case !atRest:
		return Step{} // the rest may be unrelated arrivals
	}
	return finish(LeftBehind)
}

// judgeGoodSigns ends a redrive whose estimates look well. Those allow for the
// usual traffic and failures, which may have ebbed while ours took their place.
// So it is healthy only if it would be with every message in both queues ours.
func (m *Machine) judgeGoodSigns() Step {
	e := &m.estimator
	allowed := m.tolerated(e.total)
	proven := float64(e.now.dlq+e.now.source.Total()) <= allowed
	// What has left the destination must have had time to show in the dead-letter queue.
	shown := m.rest.drainedAt >= 0 && e.now.at >= max(m.rest.creditAt, m.rest.drainedAt+m.depthLag())
	switch {
	case proven && !shown, !proven && m.elapsed() < m.cfg.Settle:
		return Step{}
	case !proven && e.now.dlq > e.now.source.Total():
		return finish(TooManyOtherFailures)
	case !proven:
		return finish(TooMuchOtherTraffic)
	case m.cfg.MayDrop && e.sawTask && !e.sawArrivals:
		return finish(NeverArrived)
	}
	return finish(Healthy)
}

// whyPending explains messages that neither succeeded nor came back.
func (m *Machine) whyPending() Outcome {
	e := &m.estimator
	switch {
	case !e.sawConsumer:
		return Unconsumed
	case (m.pause == PauseSettling || m.pause == PauseCanary) && m.backlogShrinks():
		return Unfinished
	case m.pause != PauseSettling || float64(e.pending())+e.cameBack() >= 0.9*float64(e.now.moved):
		return Stalled
	}
	return Unfinished
}

// backlogShrinks spots a consumer that is finishing the messages ahead of ours.
// Retries would lower only the number waiting, and bounces only the destination's.
func (m *Machine) backlogShrinks() bool {
	first, now := m.rest.first, m.estimator.now
	finished := first.source.Total() - now.source.Total() - max(0, now.dlq-first.dlq)
	return now.source.Visible > 0 && min(finished, first.source.Visible-now.source.Visible) > max(10, first.source.Total()/10)
}
