package spot

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

// metadata is IMDSv2 in memory. Counting from its start, it is
// broken until mendedAt, and has a notice from noticeAt. Tokens change each hour.
type metadata struct {
	start              time.Time
	mendedAt, noticeAt time.Duration
	broken             func(http.ResponseWriter, *http.Request)
}

func (m metadata) Do(r *http.Request) (*http.Response, error) {
	w, age := httptest.NewRecorder(), time.Since(m.start)
	token := fmt.Sprint("token-", age/time.Hour)
	const ttl = "X-Aws-Ec2-Metadata-Token-Ttl-Seconds"
	switch {
	case age < m.mendedAt:
		m.broken(w, r)
	case r.Method == http.MethodPut && r.URL.Path == "/latest/api/token" && r.Header.Get(ttl) != "":
		w.Header().Set(ttl, r.Header.Get(ttl))
		fmt.Fprint(w, token)
	case r.Header.Get("X-Aws-Ec2-Metadata-Token") != token:
		w.WriteHeader(http.StatusUnauthorized)
	case r.URL.Path == "/latest/meta-data/spot/instance-action" && age >= m.noticeAt:
		fmt.Fprint(w, `{"action": "terminate", "time": "2026-12-01T08:22:00Z"}`)
	default:
		w.WriteHeader(http.StatusNotFound)
	}
	return w.Result(), r.Context().Err()
}

func await(t *testing.T, m metadata) (log string) {
	synctest.Test(t, func(t *testing.T) {
		var lines strings.Builder
		m.start = time.Now()
		ctx, cancel := context.WithTimeout(t.Context(), m.noticeAt+interval+time.Second)
		defer cancel()
		notice, ok := NewWatcher(m, "http://127.0.0.1:9", slog.New(slog.NewTextHandler(&lines, nil))).Await(ctx)
		if took := time.Since(m.start); !ok || took < m.noticeAt || notice != (Notice{"terminate", "2026-12-01T08:22:00Z"}) {
			t.Errorf("after %v: %+v, %v", took, notice, ok)
		}
		log = lines.String()
	})
	return log
}

func TestANoticeIsSeenWithinOnePollAfterHoursOfNone(t *testing.T) {
	if log := await(t, metadata{noticeAt: 2*time.Hour + 61*time.Second}); log != "" {
		t.Errorf("log:\n%s", log)
	}
}

func TestBrokenMetadataIsNoNoticeAndIsLoggedOnce(t *testing.T) {
	for name, broken := range map[string]func(http.ResponseWriter, *http.Request){
		"hangs":   func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() },
		"refuses": func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusForbidden) },
		"babbles": func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<html>") },
	} {
		if log := await(t, metadata{broken: broken, mendedAt: 5 * time.Minute, noticeAt: 6 * time.Minute}); strings.Count(log, "would be missed") != 1 {
			t.Errorf("%s; log:\n%s", name, log)
		}
	}
}
