package ops

import "time"

// DefaultReplayRate is in messages a second.
const DefaultReplayRate = 50

// DefaultSettle is how long a replay watches for copies that fail again. A
// canary waits longer, as the rest depend on what it shows.
func DefaultSettle(canary int) time.Duration {
	if canary > 0 {
		return time.Minute
	}
	return 3 * time.Second
}
