package cli

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/sqsward/sqsward/internal/daemon/telemetry/health"
	"github.com/sqsward/sqsward/internal/emulator"
	"github.com/sqsward/sqsward/internal/emulator/emulatortest"
	"github.com/sqsward/sqsward/worker"
)

// awaitText polls read, on real time, until pattern finds something in it.
func awaitText(t *testing.T, pattern string, read func() string) []string {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		if match := regexp.MustCompile(pattern).FindStringSubmatch(read()); match != nil {
			return match
		}
	}
	t.Fatalf("no %s in:\n%s", pattern, read())
	return nil
}

func TestAnOutageMakesAWorkerUnreadyButNotUnhealthy(t *testing.T) {
	t.Parallel()
	app, emu := newEndpoint(t), emulatortest.Start(t, emulator.Options{})
	q, sh := emu.Queue("jobs", emulatortest.QueueOptions{MaxReceives: 5}), newShell(t, emu.AWSConfig())
	work := sh.start("work", "--queue", "jobs", "--http", app.URL, "--listen", "127.0.0.1:0", "--poll-wait", "1s")
	address := awaitText(t, `address=(\S+)`, work.stderr.String)[1]
	readiness := func() string { return sh.run("health", "--ready", "--listen", address).stdout }
	awaitText(t, "jobs: ready", readiness)
	sh.run("work", "--queue", "jobs", "--http", app.URL, "--listen", address).wantCode(exitFailed).wantStderr("choose another address")

	q.Send("503 a", "503 b", "503 c", "503 d", "503 e")
	awaitText(t, "jobs: the circuit breaker is open: http-503", readiness)
	sh.run("health", "--ready", "--listen", address).wantCode(exitTrouble)
	sh.ok("health", "--listen", address).wantStdout("jobs: healthy")
	awaitText(t, `sqsward_incidents_total{kind="breaker_opened",queue="jobs"} 1`, func() string {
		response, err := http.Get("http://" + address + "/metrics")
		if err != nil {
			t.Fatal(err)
		}
		defer func() { _ = response.Body.Close() }()
		page, _ := io.ReadAll(response.Body)
		return string(page)
	})

	work.interrupt().wantCode(exitDone)
	sh.run("health", "--listen", address).wantCode(exitFailed).wantStderr("no worker responds")
}

func TestHealthFailsIfAnyQueueHasStalled(t *testing.T) {
	mux := http.NewServeMux()
	health.Register(mux, func() []worker.Status { return []worker.Status{{Queue: "a"}, {Queue: "b", WhyStalled: "polls fail"}} })
	server := httptest.NewServer(mux)
	defer server.Close()
	sh := newShell(t, aws.Config{})
	sh.run("health").wantCode(exitUsage).wantStderr("no address is set")

	// The worker's own setting will do, though it names every interface.
	sh.env = append(sh.env, "SQSWARD_TELEMETRY_LISTEN="+strings.TrimPrefix(server.URL, "http://127.0.0.1"))
	sh.run("health").wantCode(exitTrouble).wantStdout("a: healthy\nb: polls fail\n")
	var report health.Report
	if sh.run("health", "--json").wantCode(exitTrouble).decode(&report); report.OK || report.Queues[1].Reason != "polls fail" {
		t.Errorf("report: %+v", report)
	}
	w := httptest.NewRecorder()
	if mux.ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/healthz", nil)); w.Code != http.StatusServiceUnavailable {
		t.Errorf("/healthz answers %d", w.Code)
	}
	stranger := strings.TrimPrefix(newEndpoint(t).URL, "http://")
	sh.run("health", "--listen", stranger).wantCode(exitFailed).wantStderr("is not sqsward work")
}

func TestWorkFlushesMetricsAndSpansAsItStops(t *testing.T) {
	t.Parallel()
	app, collector, emu := newEndpoint(t), newEndpoint(t), emulatortest.Start(t, emulator.Options{})
	const trace = "00-5759e988bd862e3fe1be46a994272793-"
	sent := emulator.Message{Body: "one", Attributes: map[string]emulator.Attribute{"traceparent": {Type: "String", Value: trace + "53995c3f42cd8ad8-01"}}}
	emu.Queue("a", emulatortest.QueueOptions{MaxReceives: 3}).SendMessages(sent)
	emu.Queue("b", emulatortest.QueueOptions{MaxReceives: 3})
	sh := newShell(t, emu.AWSConfig())
	writeWorkConfig(t, sh, fmt.Sprintf("queues: [a, b]\ntelemetry: {cloudwatch: {mode: emf}, otlp: {endpoint: %q}}", collector.URL))
	work := sh.start("work", "--http", app.URL, "--poll-wait", "1s")
	awaitText(t, "one", func() string { return fmt.Sprint(app.calls()) })
	work.interrupt().wantCode(exitDone).wantStdout(`"Succeeded":1`, `"QueueName":"b"`)

	if got := app.header(0, "Traceparent"); !strings.HasPrefix(got, trace) || got == sent.Attributes["traceparent"].Value {
		t.Errorf("the handler got traceparent %s", got)
	}
	if spans := fmt.Sprint(collector.calls()); !strings.Contains(spans, "process a") {
		t.Errorf("the collector got %q", spans)
	}
}

func TestACommandsUnfinishedLineDoesNotSpoilTheMetrics(t *testing.T) {
	t.Parallel()
	emu := emulatortest.Start(t, emulator.Options{})
	q, sh := emu.Queue("a", emulatortest.QueueOptions{MaxReceives: 3}), newShell(t, emu.AWSConfig())
	writeWorkConfig(t, sh, "queue: a\ntelemetry: {cloudwatch: {mode: emf}}")
	q.Send("one")
	work := sh.start("work", "--poll-wait", "1s", "--", "/bin/sh", "-c", "printf half")
	awaitText(t, "true", func() string { return fmt.Sprint(q.Stats().Visible+q.Stats().InFlight == 0) })
	work.interrupt().wantCode(exitDone).wantStdout("half\n{")
}

func TestTheStandardVariablesTraceOnlyOnceTracingIsAskedFor(t *testing.T) {
	t.Parallel()
	app, collector, emu := newEndpoint(t), newEndpoint(t), emulatortest.Start(t, emulator.Options{})
	q, sh := emu.Queue("a", emulatortest.QueueOptions{MaxReceives: 3}), newShell(t, emu.AWSConfig())
	sh.env = append(sh.env, "OTEL_EXPORTER_OTLP_ENDPOINT="+collector.URL)
	work := func(body, logged string, wantExports int) {
		q.Send(body)
		running := sh.start("work", "--queue", "a", "--http", app.URL, "--poll-wait", "1s")
		awaitText(t, body, func() string { return fmt.Sprint(app.calls()) })
		running.interrupt().wantCode(exitDone).wantStderr(logged)
		if got := len(collector.calls()); got != wantExports {
			t.Errorf("%d exports after %s", got, body)
		}
	}
	work("first", "set telemetry.otlp.enabled", 0)
	sh.env = append(sh.env, "SQSWARD_TELEMETRY_OTLP_ENABLED=true")
	work("second", "", 1)
}
