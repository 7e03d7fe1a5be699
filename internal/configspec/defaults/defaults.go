// Package defaults holds the defaults that follow from other settings, so that
// the configuration and the Go API cannot work them out differently.
package defaults

import "time"

// PollWait leaves half of a short grace for a message that the last poll brings.
func PollWait(shutdownTimeout time.Duration) time.Duration {
	return max(time.Second, min(10*time.Second, shutdownTimeout/2)).Truncate(time.Second)
}
