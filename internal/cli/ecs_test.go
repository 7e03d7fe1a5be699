package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sqsward/sqsward/internal/daemon"
	"github.com/sqsward/sqsward/internal/emulator/emulatortest"
	"github.com/sqsward/sqsward/worker"
)

func TestADeploymentThatRefusesRenewalsCutsNoJobShortAndGetsNoNewOne(t *testing.T) {
	var blocked atomic.Bool
	var minutes atomic.Int64
	agent := newHostService(t, func(w http.ResponseWriter, r *http.Request) {
		var asked struct{ ExpiresInMinutes int64 }
		if err := json.NewDecoder(r.Body).Decode(&asked); err != nil || asked.ExpiresInMinutes > 0 && blocked.Load() {
			fmt.Fprint(w, `{"failure":{"Reason":"DEPLOYMENT_BLOCKED"}}`)
			return
		}
		minutes.Store(asked.ExpiresInMinutes)
		fmt.Fprintf(w, `{"protection":{"ProtectionEnabled":%t}}`, asked.ExpiresInMinutes > 0)
	})
	workTest(t, func(t *testing.T, sh *shell, emu *emulatortest.Env, _ *endpoint) {
		q := emu.Queue("jobs", emulatortest.QueueOptions{MaxReceives: 1})
		sh.env = append(sh.env, "ECS_AGENT_URI="+agent)
		work := startSlowWork(t, sh, 25*time.Minute, "timeout: 30m\necs: {protection: true}")
		q.Send("before the deployment")
		time.Sleep(time.Minute)
		blocked.Store(true)
		time.Sleep(3 * time.Minute)
		q.Send("during it")
		time.Sleep(20 * time.Minute)
		if minutes.Load() < 30 || q.Stats().Visible != 1 || q.Len() != 2 {
			t.Errorf("during the job: protected for %d minutes; the queue has %+v", minutes.Load(), q.Stats())
		}
		time.Sleep(5 * time.Minute)
		if minutes.Load() != 0 || q.Stats().Visible != 1 || q.Len() != 1 {
			t.Errorf("after the job: protected for %d minutes; the queue has %+v", minutes.Load(), q.Stats())
		}
		blocked.Store(false)
		time.Sleep(28 * time.Minute)
		work.interrupt().wantCode(exitDone).wantStderr("DEPLOYMENT_BLOCKED")
		if q.Len()+q.DLQ.Len() != 0 {
			t.Errorf("%d messages left, %d dead", q.Len(), q.DLQ.Len())
		}
	})
}

func TestATaskReportsOnlyTheBacklogThatMoreTasksCouldTake(t *testing.T) {
	var running atomic.Int64
	slow := func(context.Context, *worker.Message) error { time.Sleep(10 * time.Second); return nil }
	for name, c := range map[string]struct {
		handler  worker.Handler
		messages int
		backlog  bool
		busy     [2]float64 // the least and the most
	}{
		"too slow":     {slow, 500, true, [2]float64{0.9, 1}},
		"one long job": {func(context.Context, *worker.Message) error { time.Sleep(4 * time.Minute); return nil }, 1, false, [2]float64{1, 1}},
		"outage":       {func(context.Context, *worker.Message) error { return context.DeadlineExceeded }, 500, false, [2]float64{0, 0.1}},
		"throttled": {func(ctx context.Context, m *worker.Message) error {
			defer running.Add(-1)
			if running.Add(1) > 3 {
				return worker.Throttled(context.Canceled, 0)
			}
			return slow(ctx, m)
		}, 500, false, [2]float64{1, 1}},
	} {
		workTest(t, func(t *testing.T, sh *shell, emu *emulatortest.Env, _ *endpoint) {
			emu.Queue("jobs", emulatortest.QueueOptions{MaxReceives: 5}).SendN(c.messages)
			writeWorkConfig(t, sh, "queue: jobs\nhandler: {http: {url: 'http://127.0.0.1:9'}}\nshutdown_timeout: 110s\necs: {service: shop}\ntelemetry: {cloudwatch: {mode: emf}}")
			work := startWorkWith(sh, func(_ context.Context, d *daemon.Daemon) error {
				d.Queues[0].Config.Breaker.Reachable, d.Queues[0].Config.Handler = nil, c.handler
				return nil
			})
			time.Sleep(190 * time.Second)
			var reports []string
			for line := range strings.Lines(work.interrupt().stdout) {
				if strings.Contains(line, `"Dimensions":[["Service"]]`) && strings.Contains(line, `"Service":"shop"`) {
					reports = append(reports, line)
				}
			}
			var last struct{ Backlog, Busy float64 }
			if len(reports) != 3 || json.Unmarshal([]byte(reports[2]), &last) != nil {
				t.Fatalf("%s: reports: %q", name, reports)
			}
			if (last.Backlog > 0) != c.backlog || last.Busy < c.busy[0] || last.Busy > c.busy[1] {
				t.Errorf("%s: %+v", name, last)
			}
		})
	}
}

func TestLoadReportsNeedAWayIntoCloudWatch(t *testing.T) {
	workTest(t, func(t *testing.T, sh *shell, emu *emulatortest.Env, _ *endpoint) {
		emu.Queue("jobs", emulatortest.QueueOptions{MaxReceives: 1})
		startSlowWork(t, sh, 0, "ecs: {service: shop}").wait().wantCode(exitUsage).wantStderr("set telemetry.cloudwatch.mode")
	})
}
