package retryafter

import (
	"net/http"
	"testing"
	"testing/synctest"
	"time"
)

func TestWaitIsReadInSecondsAndAsADate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(time.Until(time.Date(2026, 1, 2, 3, 4, 0, 0, time.UTC)))
		for _, c := range []struct {
			value, date string
			want        time.Duration
		}{
			{"120", "", 2 * time.Minute},
			{"99999999999999999999999", "", 12 * time.Hour},
			{"Fri, 02 Jan 2026 03:04:30 GMT", "", 30 * time.Second},
			{"Friday, 02-Jan-26 03:04:30 GMT", "", 30 * time.Second},
			{"Fri Jan  2 03:04:30 2026", "", 30 * time.Second},
			{"Fri, 02 Jan 2026 02:00:30 GMT", "Fri, 02 Jan 2026 02:00:00 GMT", 30 * time.Second},
			{"Fri, 02 Jan 2026 02:00:30 GMT", "", 0},
			{"Sat, 02 Jan 2027 02:00:30 GMT", "", 12 * time.Hour},
			{"-5", "", 0}, {"soon", "", 0}, {"", "", 0},
		} {
			if got := Read(http.Header{"Retry-After": {c.value}, "Date": {c.date}}, 12*time.Hour); got != c.want {
				t.Errorf("Retry-After %q, Date %q = %v, want %v", c.value, c.date, got, c.want)
			}
		}
	})
}
