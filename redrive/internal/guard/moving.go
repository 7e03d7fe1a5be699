package guard

import "time"

// run is what the machine knows of the current task.
type run struct {
	from    reading
	strikes int // samples in a row that suggested returns
	// floor is the lowest that returns beyond the tolerance have been. A rise
	// from it shows a bad stretch, however much went well before.
	floor float64
}

func (m *Machine) start() Step {
	l := &m.ledger
	if l.now.moved == 0 {
		l.firstMove = l.now.at
	}
	m.enter(moving, HoldNone)
	m.run.from, m.run.strikes = l.now, 0
	return Step{Action: Start}
}

// extendReach adds what can have been moved since the last sample.
func (m *Machine) extendReach(s Sample) {
	const (
		batch     = 10 // by which any count may be astray
		headStart = 3  // seconds by which a task may run ahead of its rate
	)
	l, rate := &m.ledger, float64(m.rate)
	switch {
	case m.phase == ready && m.cfg.Attached:
		l.reach = float64(max(s.Moved, l.depth-s.DLQ)+batch) + rate*(headStart+m.cfg.Settle.Seconds())
	case m.phase == ready:
		l.reach = float64(s.Moved + batch)
	case m.phase == moving && m.elapsed() == 0:
		l.reach += rate * (headStart + (s.At - l.now.at).Seconds())
	case m.phase != holding:
		l.reach += rate * (s.At - l.now.at).Seconds()
	}
}

func (m *Machine) whileMoving(task TaskState) Step {
	if task != TaskActive {
		m.beginHold(HoldSettling)
		return Step{}
	}
	hold := m.reasonToCancel()
	if hold == HoldNone || m.cfg.Observe {
		return Step{}
	}
	m.enter(cancelling, hold)
	return Step{Action: Cancel}
}

func (m *Machine) reasonToCancel() Hold {
	l := &m.ledger
	if m.excessReturns(l.surelyBack(m.countLag)) {
		m.run.strikes++
	} else {
		m.run.strikes = 0
	}
	m.run.floor = min(m.run.floor, l.cameBack()-m.tolerated(l.now.moved))

	switch {
	case m.allMoved() && l.now.dlq > 0:
		return HoldSettling // what is left arrived since, and may be going round
	case m.run.strikes >= 2:
		return HoldReturns
	case m.stalled():
		return HoldStalled
	case l.now.source.Visible > m.cfg.MaxBacklog:
		return HoldBacklog
	case m.overrun():
		return HoldOverrun
	case m.readyForMore():
		return HoldRamp
	}
	return HoldNone
}

func (m *Machine) excessReturns(cameBack float64) bool {
	return cameBack-m.tolerated(m.ledger.now.moved)-m.run.floor > m.few()
}

// stalled spots failures that take long to reach the dead-letter queue. A
// consumer that backs off hides ever more messages; one whose circuit breaker
// is open holds a few and lets the rest pile up. Delayed messages say nothing
// of either, as no consumer could have taken them.
func (m *Machine) stalled() bool {
	l := &m.ledger
	working := min(m.elapsed(), l.now.at-l.firstMove-m.cfg.ShortestDelay)
	if working < m.workTime || l.now.source.InFlight == 0 {
		return false
	}
	then := l.ago(m.workTime)
	sent := float64(m.rate) * (l.now.at - then.at).Seconds()
	usualHeld := l.usual.InFlight
	held := func(r reading) float64 { return float64(max(0, r.source.InFlight-usualHeld)) }
	offered := func(r reading) float64 { return float64(r.source.Visible + r.source.InFlight) }
	usual := m.few() + float64(usualHeld)

	finishesNothing := float64(l.pending()) > usual && offered(l.now)-offered(then) >= 0.9*sent
	// Any handler's in-flight count rises at first, for as long as one call takes.
	hidesEverMore := working >= 2*m.workTime && held(l.now) > usual &&
		held(l.now)-held(then) > max(m.cfg.Tolerance, 0.1)*sent+float64(usualHeld)
	return finishesNothing || hidesEverMore
}

// overrun spots a task that may be chasing bounced messages behind a stale count.
func (m *Machine) overrun() bool {
	l := &m.ledger
	needed := time.Duration(l.total-m.run.from.moved) * time.Second / time.Duration(m.rate)
	return !m.slowStarter && m.elapsed() > needed+shortestWatch && l.ago(shortestWatch).moved == l.now.moved
}

// readyForMore ends a stage of the ramp. It takes good news, and not just the
// lack of bad: messages must be seen to leave both queues for good.
func (m *Machine) readyForMore() bool {
	l := &m.ledger
	const worthRestarting = 3 // seconds of work left
	if m.rate >= m.cfg.MaxRate || m.elapsed() < m.watchTime() || l.total-l.now.moved < worthRestarting*m.rate {
		return false
	}
	from := m.run.from
	finished := float64(from.dlq+from.source.Total()-l.now.dlq-l.now.source.Total()) + l.backgroundRate*m.elapsed().Seconds()
	return m.run.strikes == 0 &&
		finished >= max(1, float64(l.now.moved-from.moved)/2) &&
		l.now.source.Visible <= m.cfg.Source.Visible+m.rate
}
