//go:build interop

package interop

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/sqsward/sqsward/internal/emulator"
	"github.com/sqsward/sqsward/internal/emulator/emulatortest"
)

// slowApp is an HTTP handler that takes its time, and notes how each call ended.
type slowApp struct {
	url string

	mu               sync.Mutex
	started, aborted int
	finished         map[string]int
}

func startSlowApp(t *testing.T, takes time.Duration) *slowApp {
	app := &slowApp{finished: map[string]int{}}
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		app.with(func() { app.started++ })
		select {
		case <-time.After(takes):
			app.with(func() { app.finished[string(body)]++ })
		case <-r.Context().Done():
			app.with(func() { app.aborted++ })
		}
	}))
	t.Cleanup(server.Close)
	app.url = server.URL
	return app
}

func (a *slowApp) with(do func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	do()
}

func (a *slowApp) calls() (started int) {
	a.with(func() { started = a.started })
	return started
}

func (a *slowApp) awaitCalls(t *testing.T, n int) {
	t.Helper()
	eventually(t, strconv.Itoa(n)+" handler calls", func() bool { return a.calls() >= n })
}

// backlog is a queue with messages on the emulator, whose counts are exact.
func backlog(t *testing.T, messages int, visibility time.Duration) (*shell, *emulatortest.Queue) {
	env := emulatortest.Start(t, emulator.Options{Latency: 20 * time.Millisecond})
	queue := env.Queue("jobs", emulatortest.QueueOptions{Visibility: visibility, MaxReceives: 10})
	queue.SendN(messages)
	return (&server{URL: env.Listen()}).shell(t), queue
}

func TestSIGTERMUnderLoadAbortsAndStrandsNothing(t *testing.T) {
	t.Parallel()
	sh, queue := backlog(t, 2000, time.Minute)
	app := startSlowApp(t, time.Second)
	p := sh.start("work", "--queue", "jobs", "--http", app.url, "--concurrency", "50")
	app.awaitCalls(t, 120)
	p.signal(t, syscall.SIGTERM)
	p.wantExit(t, 0)
	app.with(func() {
		if stats := queue.Stats(); app.aborted != 0 || stats.InFlight != 0 || stats.Visible != 2000-app.started {
			t.Errorf("%d calls, %d aborted; queue %+v", app.started, app.aborted, stats)
		}
	})
}

func TestSecondSignalDoesNotWaitForHandlers(t *testing.T) {
	t.Parallel()
	sh, _ := backlog(t, 1, time.Minute)
	app := startSlowApp(t, time.Hour)
	p := sh.start("work", "--queue", "jobs", "--http", app.url, "--shutdown-timeout", "1h")
	app.awaitCalls(t, 1)
	p.signal(t, syscall.SIGINT)
	eventually(t, "word of what the stop waits for", func() bool { return strings.Contains(p.Stderr.String(), "handlers=1") })
	eventually(t, "a later signal to end it", func() bool {
		_ = p.cmd.Process.Signal(syscall.SIGINT) // it may just have exited
		return !p.running()
	})
	p.wantExit(t, 1)
}

func TestFiveSIGKILLsLoseNothing(t *testing.T) {
	t.Parallel()
	const messages, visibility = 1000, 3 * time.Second
	sh, queue := backlog(t, messages, visibility)
	app := startSlowApp(t, 200*time.Millisecond)
	work := []string{"work", "--queue", "jobs", "--http", app.url, "--concurrency", "50", "--until-empty"}
	for range 5 {
		p := sh.start(work...)
		app.awaitCalls(t, app.calls()+70)
		p.kill()
		for _, m := range queue.Messages() {
			if hiddenFor := time.Until(m.VisibleAt); m.Hidden && hiddenFor > visibility {
				t.Errorf("message %s stays hidden for %v", m.Body, hiddenFor)
			}
		}
	}
	sh.run(0, work...)
	app.with(func() {
		if len(app.finished) != messages || queue.Len()+queue.DLQ.Len() != 0 {
			t.Errorf("%d messages handled, %d left, %d dead-lettered", len(app.finished), queue.Len(), queue.DLQ.Len())
		}
	})
}
