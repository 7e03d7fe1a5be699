package wire

import "time"

// Clock is wall time that never jumps. The services share one, so that they
// agree on when a metric period has ended.
type Clock struct{ started time.Time }

// NewClock starts a clock at the present time.
func NewClock() Clock { return Clock{time.Now()} }

// SinceEpoch is the time since the Unix epoch.
func (c Clock) SinceEpoch() time.Duration {
	return time.Duration(c.started.UnixNano()) + time.Since(c.started)
}

// Now is the present time in UTC.
func (c Clock) Now() time.Time { return time.Unix(0, int64(c.SinceEpoch())).UTC() }

// Quota has, for each kind of call, the time by which those so far have been paid for.
type Quota map[string]time.Duration

// Take allows one call in each interval, and a burst of those that fit in that much time.
func (q Quota) Take(kind string, now, interval, burst time.Duration) bool {
	paidAt := max(q[kind], now) + interval
	if paidAt > now+burst {
		return false
	}
	q[kind] = paidAt
	return true
}
