package guard

import "time"

// run is what the machine knows of the current task.
type run struct {
	from           reading
	succeeded      int // before it began
	suspectSamples int // samples in a row that suggested returns
	// floor is the lowest that returns beyond the tolerance have been. A rise
	// from it shows a bad stretch, however much went well before.
	floor float64
}

func (m *Machine) start() Step {
	e := &m.estimator
	if e.now.moved == 0 {
		e.firstMove = e.now.at
	}
	m.enter(moving, PauseNone)
	m.run.from, m.run.succeeded, m.run.suspectSamples = e.now, m.tally.Succeeded, 0
	return Step{Action: Start}
}

// raiseMaxMoved adds what can have been moved since the last sample.
func (m *Machine) raiseMaxMoved(s Sample) {
	const (
		batch     = 10 // by which any count may be wrong
		headStart = 3  // seconds by which a task may run ahead of its rate
	)
	e, rate := &m.estimator, float64(m.rate)
	switch {
	case m.phase == ready && m.cfg.Attached:
		e.maxMoved = float64(max(s.Moved, e.depth-s.DLQ)+batch) + rate*(headStart+m.cfg.Settle.Seconds())
	case m.phase == ready:
		e.maxMoved = float64(s.Moved + batch)
	case m.phase == moving && m.elapsed() == 0:
		e.maxMoved += rate * (headStart + (s.At - e.now.at).Seconds())
	case m.phase != paused:
		e.maxMoved += rate * (s.At - e.now.at).Seconds()
	}
}

func (m *Machine) whileMoving(task TaskState) Step {
	if task != TaskActive {
		m.beginPause(PauseSettling)
		return Step{}
	}
	pause := m.reasonToCancel()
	if pause == PauseNone || m.cfg.Observe {
		return Step{}
	}
	m.enter(cancelling, pause)
	return Step{Action: Cancel}
}

func (m *Machine) reasonToCancel() Pause {
	e := &m.estimator
	byCounts := !m.covered()
	if byCounts && m.excessReturns(e.surelyBack(m.countLag)) {
		m.run.suspectSamples++
	} else {
		m.run.suspectSamples = 0
	}
	m.run.floor = min(m.run.floor, e.cameBack()-m.tolerated(e.now.moved))

	switch {
	case m.allMoved() && e.now.dlq > 0:
		return PauseSettling // what is left arrived since, and may be going round
	case m.run.suspectSamples >= 2, m.judge.Suspect():
		return PauseReturns
	case byCounts && m.stalled():
		return PauseStalled
	case e.now.source.Visible > m.cfg.MaxBacklog:
		return PauseBacklog
	case m.overrun():
		return PauseOverrun
	case m.readyForMore():
		return PauseRamp
	}
	return PauseNone
}

func (m *Machine) excessReturns(cameBack float64) bool {
	return cameBack-m.tolerated(m.estimator.now.moved)-m.run.floor > m.few()
}

// stalled spots failures that take long to reach the dead-letter queue. A
// consumer that backs off hides ever more messages; one whose circuit breaker
// is open keeps a few and lets the rest pile up. Delayed messages say nothing
// of either, as no consumer could have taken them.
func (m *Machine) stalled() bool {
	e := &m.estimator
	working := min(m.elapsed(), e.now.at-e.firstMove-m.cfg.ShortestDelay)
	if working < m.workTime || e.now.source.InFlight == 0 {
		return false
	}
	then := e.ago(m.workTime)
	sent := float64(m.rate) * (e.now.at - then.at).Seconds()
	usualInFlight := e.usual.InFlight
	extraInFlight := func(r reading) float64 { return float64(max(0, r.source.InFlight-usualInFlight)) }
	offered := func(r reading) float64 { return float64(r.source.Visible + r.source.InFlight) }
	usual := m.few() + float64(usualInFlight)

	finishesNothing := float64(e.pending()) > usual && offered(e.now)-offered(then) >= 0.9*sent
	// Any handler's in-flight count rises at first, for as long as one call takes.
	hidesEverMore := working >= 2*m.workTime && extraInFlight(e.now) > usual &&
		extraInFlight(e.now)-extraInFlight(then) > max(m.cfg.Tolerance, 0.1)*sent+float64(usualInFlight)
	return finishesNothing || hidesEverMore
}

// overrun spots a task that may be chasing bounced messages behind a stale count.
func (m *Machine) overrun() bool {
	e := &m.estimator
	needed := time.Duration(e.total-m.run.from.moved) * time.Second / time.Duration(m.rate)
	return !m.slowStarter && m.elapsed() > needed+shortestWatch && e.ago(shortestWatch).moved == e.now.moved
}

// readyForMore ends a stage of the ramp. It takes good news, and not just the
// lack of bad: messages must be seen to leave both queues for good.
func (m *Machine) readyForMore() bool {
	e := &m.estimator
	const worthRestarting = 3 // seconds of work left
	if m.rate >= m.cfg.MaxRate || e.total-max(e.now.moved, m.tally.Seen) < worthRestarting*m.rate {
		return false
	}
	if m.covered() {
		offered := float64(m.rate) * (m.elapsed() - reportTime/2).Seconds()
		return m.elapsed() >= shortestWatch && float64(m.tally.Succeeded-m.run.succeeded) >= 0.8*offered
	}
	from := m.run.from
	finished := float64(from.dlq+from.source.Total()-e.now.dlq-e.now.source.Total()) + e.backgroundRate*m.elapsed().Seconds()
	return m.elapsed() >= m.watchTime() && m.run.suspectSamples == 0 &&
		finished >= max(1, float64(e.now.moved-from.moved)/2) &&
		e.now.source.Visible <= m.cfg.Source.Visible+m.rate
}
