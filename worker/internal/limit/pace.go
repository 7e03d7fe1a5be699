package limit

import "time"

const (
	// Pacing begins once refusals have passed toleratedShare of the successes by
	// enoughExcess. One run of refusals adds only so much, as it may be an outage.
	toleratedShare = 0.7
	enoughExcess   = 16
	mostFromOneRun = 6

	// headroom is how much faster calls start than they have been taken, to find any more room.
	headroom   = 1.15
	longestGap = 30 * time.Second
	// slowedTooMuch ends a pace that has only slowed things, as it does where calls are refused at random.
	slowedTooMuch = 1.5
	// A refused refill is tried again after fewestDoubts successes, and twice as many each time.
	fewestDoubts, mostDoubts = 4, 64
)

// pace spaces calls for a downstream that allows so many a minute. It measures
// in cycles, each from the start of one run of refusals to the start of the next.
type pace struct {
	on   bool
	gap  time.Duration
	next time.Time
	// A downstream that the rest of a fleet keeps full looks as if it counted calls a minute.
	// So the place of a call that has ended is filled without a wait, unless that has just been refused.
	refill bool
	due    time.Time // what next was before the refill
	// doubts is how many successes must pass before the next refill, and lastDoubts what it began at.
	doubts, lastDoubts int

	cycleStart          time.Time
	successes, refusals int // of this cycle
	excess              float64

	// Sums over recent cycles, in which the older count for less.
	elapsed, taken, cycles float64
	firstInterval          float64
}

// started reports whether the call only takes the place of one that has ended.
func (p *pace) started(now time.Time) (refill bool) {
	if p.on {
		p.next = now.Add(p.gap)
	}
	refill, p.refill = p.refill, false
	return refill
}

func (p *pace) succeeded(refill bool, now time.Time) {
	if refill {
		p.lastDoubts = 0
	}
	if p.doubts = max(p.doubts-1, 0); p.on && p.doubts == 0 {
		p.due, p.next, p.refill = p.next, now, true
	}
	if p.successes++; !p.on || float64(p.successes) < 8+2*p.taken/p.cycles {
		return
	}
	// A refusal is long overdue, so the downstream may take more now.
	if p.gap = p.gap * 7 / 10; float64(p.gap) < p.elapsed/p.taken/50 {
		*p = pace{}
	}
}

func (p *pace) refused(refill bool, retryAfter time.Duration, now time.Time) {
	if refill {
		p.lastDoubts = min(max(2*p.lastDoubts, fewestDoubts), mostDoubts)
		if p.doubts = p.lastDoubts; p.due.After(now) { // it came early, and so says nothing of the pace
			p.next = p.due
			return
		}
	}
	if p.successes > 0 || p.cycleStart.IsZero() {
		p.endCycle(now)
	}
	if p.refusals++; p.on { // a refused call took nothing, so the next need not wait a whole gap
		p.next = now.Add(min(max(p.gap*time.Duration(p.refusals)/2, min(retryAfter, p.gap)), longestGap))
	}
}

func (p *pace) endCycle(now time.Time) {
	measured := p.on || p.excess > 0
	if measured {
		const kept = 0.8
		p.elapsed, p.taken, p.cycles = kept*p.elapsed+float64(now.Sub(p.cycleStart)), kept*p.taken+float64(p.successes), kept*p.cycles+1
	}
	if p.on { // if the pace has quickened, what was measured before is out of date
		p.elapsed = min(p.elapsed, 4*float64(p.gap)*p.taken)
	}
	p.excess = max(0, p.excess+min(float64(p.refusals)-toleratedShare*float64(p.successes), mostFromOneRun))
	interval := p.elapsed / max(p.taken, 1)
	switch {
	case p.on && interval > slowedTooMuch*p.firstInterval, !p.on && p.excess == 0:
		*p = pace{}
	case !p.on && p.excess >= enoughExcess:
		p.on, p.firstInterval = true, interval
	}
	p.gap = min(time.Duration(interval/headroom), longestGap)
	p.cycleStart, p.successes, p.refusals = now, 0, 0
}
