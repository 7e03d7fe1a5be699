package evidence

import "time"

const (
	// reportLag is how long a worker may take to report what has happened.
	reportLag = 3 * time.Second
	// longestCount bounds the wait for exact numbers once the verdict is certain.
	longestCount = 10 * time.Second
	// backlogPatiences bounds the wait behind a backlog that never drains, since
	// a consumer that does not report may have taken the messages long ago.
	backlogPatiences = 30
)

// Tally counts the watched messages by their latest result.
type Tally struct {
	Succeeded int
	Dropped   int // by a rule of the user's
	Failed    int // for good
	Retrying  int // failed, with attempts left
	Refused   int // told "not now", which says nothing against the message
	Seen      int // all of the above, and those on their first run

	Running int  // in a handler now, other than after a refusal
	Blocked bool // there are workers, and none is taking messages
	Taking  bool // some worker is
	// Backlog means that the destination has messages both waiting and in flight. A watch does not set it.
	Backlog bool
}

// Failing is how many failed at their latest attempt.
func (t Tally) Failing() int { return t.Failed + t.Retrying }

func (t Tally) consumed() int { return t.Succeeded + t.Dropped }

func (t Tally) tried() int { return t.consumed() + t.Failing() }

// Decision is what the outcomes say of a redrive or a replay that is standing still.
type Decision int

// The decisions.
const (
	Wait    Decision = iota
	Pass             // go on, or call it healthy
	Bounced          // more failed for good than is tolerated
	Failing          // too many are being retried or refused, and that has not changed
	Unknown          // no worker has reported on the rest
)

// Judge weighs tallies. It is pure, and has no clock.
type Judge struct {
	Tolerance float64
	// Few is how many failures never stop the moving: the oldest dead letters go
	// first, and are the likeliest to be beyond help.
	Few float64
	// Patience is how long nothing may change before waiting ends. Retries get twice that.
	Patience time.Duration

	tally     Tally
	moved     int
	now       time.Duration
	changedAt time.Duration
	queuedAt  time.Duration // when the unseen messages may last have been waiting for their turn
	bouncedAt time.Duration // zero until too many have failed for good
	// good is the last tally up to which all was well. Judging what came after by
	// itself keeps a good start from hiding a bad end.
	good Tally
}

// Observe takes the latest tally, and how many are known to have been moved.
func (j *Judge) Observe(at time.Duration, t Tally, moved int) {
	before := j.tally
	if t.Seen != before.Seen || t.consumed() != before.consumed() || t.Failed != before.Failed || moved > j.moved {
		j.changedAt = at
	}
	j.now, j.tally, j.moved = at, t, max(moved, t.Seen)
	if t.Backlog && t.Taking && t.Seen < j.moved && at-j.changedAt < backlogPatiences*j.Patience {
		j.queuedAt = at
	}
	if float64(j.failingSinceGood()) <= j.Tolerance*float64(t.tried()-j.good.tried()) {
		j.good = t
	}
}

// Suspect reports whether the moving should pause.
func (j *Judge) Suspect() bool {
	return j.stalled() || float64(j.failingSinceGood()) > j.Few+j.toleratedSinceGood()
}

// Quiet reports whether no handler is at work on a message, and nothing has changed for Patience.
func (j *Judge) Quiet() bool { return j.tally.Running == 0 && j.now-j.changedAt >= j.Patience }

// AfterPause decides whether the moving may go on.
func (j *Judge) AfterPause() Decision {
	allowed := max(j.Few, j.toleratedSinceGood())
	tooMany := float64(j.failingSinceGood()) > allowed || j.stalled()
	return j.decide(float64(j.tally.Failed-j.good.Failing()) > allowed, !tooMany, tooMany)
}

// Verdict decides on all that has been moved, as for a canary or at the end.
func (j *Judge) Verdict() Decision {
	t, allowed := j.tally, j.Tolerance*float64(j.moved)
	rest := j.moved - t.consumed()
	passed := float64(rest) <= allowed && (rest == t.Failed || j.counted())
	return j.decide(float64(t.Failed) > allowed, passed, float64(t.Failing()+t.Refused) > allowed || j.stalled())
}

func (j *Judge) decide(bounced, passed, failing bool) Decision {
	if bounced && j.bouncedAt == 0 {
		j.bouncedAt = j.now
	}
	switch {
	case bounced && (j.counted() || j.now-j.bouncedAt >= longestCount):
		return Bounced
	case bounced:
		return Wait
	case passed:
		return Pass
	case !j.Quiet(), failing && j.now-j.changedAt < 2*j.Patience:
		return Wait
	case failing:
		return Failing
	case j.now-j.queuedAt < j.Patience:
		return Wait
	}
	return Unknown
}

func (j *Judge) counted() bool { return j.tally.Running == 0 && j.now-j.changedAt >= reportLag }

// stalled spots an open breaker, behind which only the first few messages are ever tried.
func (j *Judge) stalled() bool { return j.tally.Blocked && j.tally.Retrying+j.tally.Refused > 0 }

func (j *Judge) failingSinceGood() int { return j.tally.Failing() - j.good.Failing() }

func (j *Judge) toleratedSinceGood() float64 {
	return j.Tolerance * float64(j.moved-j.good.tried())
}
