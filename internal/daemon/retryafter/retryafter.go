// Package retryafter reads HTTP's Retry-After header.
package retryafter

import (
	"errors"
	"net/http"
	"strconv"
	"time"
)

// Read returns the wait that an answer asks for, in seconds or as a date, up to
// limit. It is zero if there is none. A date is measured from the answer's own
// Date, so that the two machines' clocks need not agree.
func Read(header http.Header, limit time.Duration) time.Duration {
	value := header.Get("Retry-After")
	if seconds, err := strconv.ParseUint(value, 10, 32); err == nil || errors.Is(err, strconv.ErrRange) {
		return min(time.Duration(seconds)*time.Second, limit)
	}
	until, err := http.ParseTime(value)
	if err != nil {
		return 0
	}
	sent, err := http.ParseTime(header.Get("Date"))
	if err != nil {
		sent = time.Now()
	}
	return min(max(until.Sub(sent), 0), limit)
}
