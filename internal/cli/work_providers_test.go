package cli

import (
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sqsward/sqsward/internal/dlq"
	"github.com/sqsward/sqsward/internal/failure/provider/providertest"
)

// serveOutsideTime must be called outside a synctest bubble, like newEndpoint.
func serveOutsideTime(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewUnstartedServer(handler)
	server.Config.SetKeepAlivesEnabled(false)
	server.Start()
	t.Cleanup(server.Close)
	return server.URL
}

func TestAProviderThatCannotServeCostsNoMessage(t *testing.T) {
	t.Parallel()
	for name, lasts := range map[string]time.Duration{"no-payment": 15 * time.Second, "no-credit": 9 * time.Hour, "overloaded": 15 * time.Second} {
		var fixed atomic.Bool
		var refused atomic.Int64
		a := providertest.Answers()["anthropic/"+name]
		url := serveOutsideTime(t, func(w http.ResponseWriter, _ *http.Request) {
			if !fixed.Load() {
				refused.Add(1)
				w.WriteHeader(a.Status)
				_, _ = w.Write(a.Body)
			}
		})
		inTriageScene(t, "jobs", func(t *testing.T, s *triageScene) {
			s.jobs.Send(slices.Repeat([]string{"{}"}, 100)...)
			s.env = append(s.env, "SQSWARD_STORE_URL=none")
			work := s.start("work", "--http", url, "--poll-wait", "20s")
			time.Sleep(lasts)
			fixed.Store(true)
			time.Sleep(2 * time.Minute)
			if s.jobs.Len() != 0 || s.jobs.DLQ.Len() != 0 {
				t.Errorf("%s: %d are left, and %d dead-lettered", name, s.jobs.Len(), s.jobs.DLQ.Len())
			}
			told := strings.Contains(work.interrupt().stderr, "Add credit")
			if blocked := a.Kind == "blocked"; told != blocked || blocked && float64(refused.Load()) > 30+1.5*lasts.Minutes() {
				t.Errorf("%s: told %v, after %d refused calls", name, told, refused.Load())
			}
		})
	}
}

func TestEachFailureRecordsTheReleaseThatTheHandlerOrTheKeyGives(t *testing.T) {
	url := serveOutsideTime(t, func(w http.ResponseWriter, r *http.Request) {
		if body, _ := io.ReadAll(r.Body); string(body) != "silent" {
			w.Header().Set("X-Sqsward-Release", "reported")
		}
		w.WriteHeader(http.StatusUnprocessableEntity)
	})
	const script = `[ "$(cat)" = silent ] || echo "sqsward-release: reported" >&2; exit 65`
	for _, handler := range [][]string{{"--http", url}, {"--", "sh", "-c", script}} {
		inTriageScene(t, "jobs", func(_ *testing.T, s *triageScene) {
			s.jobs.Send("silent", "says")
			s.ok(append([]string{"work", "--until-empty"}, handler...)...)
			s.env = append(s.env, "SQSWARD_RELEASE=2026.10")
			s.jobs.Send("silent", "says")
			s.ok(append([]string{"work", "--until-empty"}, handler...)...)
			s.wantGroups(map[string]int{"reported": 2, "2026.10": 1, dlq.UnknownRelease: 1}, "--by", "release")
		})
	}
}

func TestAReportedCostSettlesALimit(t *testing.T) {
	url := serveOutsideTime(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Trailer", "X-Sqsward-Cost")
		_, _ = io.WriteString(w, "done")
		w.Header().Set("X-Sqsward-Cost", "100")
	})
	for _, handler := range [][]string{{"--http", url}, {"--", "sh", "-c", "echo sqsward-cost: 40 >&2; printf 'sqsward-cost: 60' >&2"}} {
		inTriageScene(t, "jobs", func(t *testing.T, s *triageScene) {
			writeWorkConfig(t, s.shell, "concurrency: 1\nlimits: [{name: tokens, rate: 600/m, cost: .tokens}]")
			s.jobs.Send(slices.Repeat([]string{`{"tokens": 1}`}, 60)...)
			work := s.start(append([]string{"work"}, handler...)...)
			time.Sleep(5 * time.Minute)
			if work.interrupt(); s.jobs.Len() < 20 || s.jobs.Len() > 35 {
				t.Errorf("%q: %d of 60 are left, though five minutes pay for 30", handler, s.jobs.Len())
			}
		})
	}
}
