//go:build interop

package interop

import (
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestPauseReachesThreeProcesses(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{"sqlite", "dynamodb"} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			s := moto(t)
			sh := s.shell(t)
			s.shareStore(t, sh, kind)
			sh.Env = append(sh.Env, "SQSWARD_POLL_WAIT=2s")
			source, _ := s.createQueues(t, 3, 30)
			app := newCallLog(t, func(http.ResponseWriter, *http.Request) {})
			for range 3 {
				sh.start("work", "--queue", source.Name, "--http", app.URL)
			}
			eventually(t, "three workers on the board", func() bool {
				return strings.Contains(sh.run(0, "pause", "--queue", source.Name, "--dry-run").output(), "3 workers")
			})

			began := time.Now()
			if out := sh.run(0, "pause", "--queue", source.Name).output(); !strings.Contains(out, "3 of 3 workers confirmed") {
				t.Errorf("pause said: %s", out)
			}
			t.Logf("paused in %v", time.Since(began))
			s.send(t, source.URL, slices.Repeat([]string{"job"}, 6)...)
			time.Sleep(6 * time.Second)
			if calls := len(app.list()); calls > 0 {
				t.Errorf("%d calls during the pause", calls)
			}

			began = time.Now()
			sh.run(0, "resume", "--queue", source.Name)
			eventually(t, "six calls", func() bool { return len(app.list()) == 6 })
			t.Logf("resumed in %v", time.Since(began))
			if out := sh.run(0, "history", "--queue", source.Name).output(); strings.Count(out, "3 of 3 workers") != 2 {
				t.Errorf("history said: %s", out)
			}
		})
	}
}
