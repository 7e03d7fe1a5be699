package cli

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sqsward/sqsward/internal/daemon"
	"github.com/sqsward/sqsward/internal/emulator/emulatortest"
	"github.com/sqsward/sqsward/worker"
)

// newHostService must be called outside a synctest bubble.
func newHostService(t *testing.T, serve http.HandlerFunc) string {
	server := httptest.NewServer(serve)
	t.Cleanup(server.Close)
	return server.URL
}

// startSlowWork runs the queue jobs with a handler that takes so long.
func startSlowWork(t *testing.T, sh *shell, takes time.Duration, yaml string) *job {
	writeWorkConfig(t, sh, "queue: jobs\nhandler: {http: {url: 'http://127.0.0.1:9'}}\n"+yaml)
	return startWorkWith(sh, func(_ context.Context, r *daemon.Daemon) error {
		r.Queues[0].Config.Breaker.Reachable = nil
		r.Queues[0].Config.Handler = func(context.Context, *worker.Message) error {
			time.Sleep(takes)
			return nil
		}
		return nil
	})
}

func TestProtectionIsOnOnlyWhileBusyAndAFailingAgentFailsNoMessage(t *testing.T) {
	var protected, broken atomic.Bool
	agent := newHostService(t, func(w http.ResponseWriter, r *http.Request) {
		if body, _ := io.ReadAll(r.Body); broken.Load() {
			http.Error(w, `{"error":{"Code":"ThrottlingException"}}`, http.StatusInternalServerError)
		} else {
			protected.Store(strings.Contains(string(body), `"ProtectionEnabled":true`))
			fmt.Fprintf(w, `{"protection":{"ProtectionEnabled":%t}}`, protected.Load())
		}
	})
	workTest(t, func(t *testing.T, sh *shell, emu *emulatortest.Env, _ *endpoint) {
		q := emu.Queue("jobs", emulatortest.QueueOptions{MaxReceives: 1})
		sh.env = append(sh.env, "ECS_AGENT_URI="+agent)
		work := startSlowWork(t, sh, 20*time.Second, "ecs: {protection: true}")
		var states []bool
		after := func(d time.Duration) {
			time.Sleep(d)
			states = append(states, protected.Load())
		}
		after(time.Minute)
		q.Send("long")
		after(time.Second)
		after(30 * time.Second)

		broken.Store(true)
		q.Send("while the agent fails")
		after(time.Minute)
		broken.Store(false)
		time.Sleep(2 * time.Minute)

		q.Send("last")
		after(time.Second)
		work.interrupt().wantCode(exitDone).wantStderr("ThrottlingException")
		after(0)
		if want := []bool{false, true, false, false, true, false}; !slices.Equal(states, want) || q.Len()+q.DLQ.Len() != 0 {
			t.Errorf("protected: %v, want %v; %d messages left, %d dead", states, want, q.Len(), q.DLQ.Len())
		}
	})
}

func TestProtectionOffECSIsAWarning(t *testing.T) {
	workTest(t, func(t *testing.T, sh *shell, emu *emulatortest.Env, _ *endpoint) {
		emu.Queue("jobs", emulatortest.QueueOptions{MaxReceives: 1})
		startSlowWork(t, sh, 0, "ecs: {protection: true}\nuntil_empty: true").wait().wantCode(exitDone).wantStderr("ECS_AGENT_URI is not set")
	})
}

func TestASpotNoticeFinishesWhatIsRunningAndTakesNoMore(t *testing.T) {
	var noticed atomic.Bool
	var calls atomic.Int64
	metadata := newHostService(t, func(w http.ResponseWriter, r *http.Request) {
		calls.Add(1)
		w.Header().Set("X-Aws-Ec2-Metadata-Token-Ttl-Seconds", "300")
		if r.Method == http.MethodPut {
			fmt.Fprint(w, "token")
		} else if noticed.Load() {
			fmt.Fprint(w, `{"action":"stop","time":"2026-12-01T08:22:00Z"}`)
		} else {
			w.WriteHeader(http.StatusNotFound)
		}
	})
	workTest(t, func(t *testing.T, sh *shell, emu *emulatortest.Env, _ *endpoint) {
		q := emu.Queue("jobs", emulatortest.QueueOptions{MaxReceives: 1})
		q.SendN(5)
		sh.env = append(sh.env, "AWS_EC2_METADATA_DISABLED=true", "AWS_EC2_METADATA_SERVICE_ENDPOINT="+metadata)
		startSlowWork(t, sh, 0, "spot: {drain: true}").wait().wantCode(exitUsage).wantStderr("AWS_EC2_METADATA_DISABLED turns off")
		if calls.Load() > 0 {
			t.Error("metadata was read though it is turned off")
		}

		work := startSlowWork(t, sh, 20*time.Second, fmt.Sprintf("concurrency: 2\nspot: {drain: true, metadata_url: %q}", metadata))
		time.Sleep(7 * time.Second)
		noticed.Store(true)
		work.wait().wantCode(exitDone).wantStderr("EC2 will stop this instance at 2026-12-01T08:22:00Z")
		if q.Stats().Visible != 3 || q.Len() != 3 {
			t.Errorf("the queue has %+v, want 3 visible", q.Stats())
		}
	})
}
