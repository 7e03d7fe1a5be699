package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/sns"

	"github.com/sqsward/sqsward/internal/daemon"
	"github.com/sqsward/sqsward/internal/emulator"
	"github.com/sqsward/sqsward/internal/emulator/emulatortest"
	"github.com/sqsward/sqsward/worker"
)

func makeNoticeTopic(t *testing.T, emu *emulatortest.Env) string {
	t.Helper()
	made, err := sns.NewFromConfig(emu.AWSConfig()).CreateTopic(t.Context(), &sns.CreateTopicInput{Name: new("on-call")})
	if err != nil {
		t.Fatal(err)
	}
	return *made.TopicArn
}

func TestNotifyTestTriesEachTargetAndNamesThoseThatFail(t *testing.T) {
	chat := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/bot1:hush/sendMessage" {
			fmt.Fprint(w, `{"ok":true}`)
		} else {
			http.Error(w, "no_service", http.StatusNotFound)
		}
	}))
	defer chat.Close()
	hook, emu := newEndpoint(t), emulatortest.Start(t, emulator.Options{})
	sh := newShell(t, emu.AWSConfig())
	sh.run("notify", "test").wantCode(exitUsage).wantStderr("no notification target is set")

	sh.env = append(sh.env, "TOKEN=1:hush")
	writeWorkConfig(t, sh, fmt.Sprintf(`notify:
  telegram: {token: "${TOKEN}", chat_id: -100, api_url: %[1]q}
  slack: {webhook_url: "%[1]s/hush"}
  webhook: {url: %q}
  sns: {topic_arn: %q}`, chat.URL, hook.URL, makeNoticeTopic(t, emu)))
	sh.ok("notify", "test", "--dry-run").wantStdout("webhook   would be sent")
	got := sh.run("notify", "test").wantCode(exitTrouble).
		wantStdout("telegram  sent", "slack     failed: answered 404 Not Found: no_service", "webhook   sent", "sns       sent")
	if strings.Contains(got.stdout+got.stderr, "hush") || len(hook.calls()) != 1 || len(emu.Published()) != 1 {
		t.Errorf("%d posts, %d publications; output:\n%s%s", len(hook.calls()), len(emu.Published()), got.stdout, got.stderr)
	}
}

func TestOnlyCommandsThatNotifyNeedTheBotsToken(t *testing.T) {
	inEmptyAccount(t, "queue: jobs\nnotify: {telegram: {chat_id: -100, api_url: 'http://127.0.0.1:9'}}", func(_ *testing.T, _ *emulatortest.Env, sh *shell) {
		sh.ok("setup")
		sh.ok("status")
		sh.run("notify", "test").wantCode(exitUsage).wantStderr("SQSWARD_NOTIFY_TELEGRAM_TOKEN")
		sh.run("work", "--until-empty", "--http", "http://127.0.0.1:9").wantCode(exitUsage).wantStderr("SQSWARD_NOTIFY_TELEGRAM_TOKEN")
	})
}

func TestWorkTellsOfEveryDeadLetterInAFewNoticesWithoutBodies(t *testing.T) {
	hook := newEndpoint(t)
	workTest(t, func(t *testing.T, sh *shell, emu *emulatortest.Env, app *endpoint) {
		q := emu.Queue("jobs", emulatortest.QueueOptions{MaxReceives: 2})
		for i := range 100 {
			q.Send(fmt.Sprint("422 private-", i))
		}
		sh.env = append(sh.env, "SQSWARD_NOTIFY_WEBHOOK_URL="+hook.URL)
		sh.ok("work", "--queue", "jobs", "--http", app.URL, "--until-empty")

		var story []string
		for _, body := range hook.calls() {
			var n struct {
				Version, Count     int
				Kind, Queue, Cause string
			}
			if err := json.Unmarshal([]byte(body), &n); err != nil || n.Version != 1 || n.Queue != "jobs" || strings.Contains(body, "private") {
				t.Errorf("notice: %s", body)
			}
			story = append(story, fmt.Sprint(n.Kind, " ", n.Cause, " ", n.Count))
		}
		if got, want := strings.Join(story, ", "), "failure http-422 0, permanent_run http-422 25, digest  99"; got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	})
}

func TestTheSlowestStopWithDeadTargetsEndsBeforeECSWouldKillIt(t *testing.T) {
	workTest(t, func(t *testing.T, sh *shell, emu *emulatortest.Env, app *endpoint) {
		emu.Queue("jobs", emulatortest.QueueOptions{MaxReceives: 2}).Send("bad", "stuck")
		writeWorkConfig(t, sh, fmt.Sprintf("queue: jobs\nhandler: {http: {url: %q}}\nnotify: {sns: {topic_arn: %q}}\ntelemetry: {cloudwatch: {mode: api}}",
			app.URL, makeNoticeTopic(t, emu)))
		emu.SetFaults(func(call emulator.Call) emulator.Fault { return emulator.Fault{Hang: call.Service != "sqs"} })
		work := startWorkWith(sh, func(_ context.Context, r *daemon.Daemon) error {
			r.Queues[0].Config.Handler = func(_ context.Context, m *worker.Message) error {
				if string(m.Body) == "stuck" {
					<-t.Context().Done()
				}
				return worker.Permanent(context.Canceled)
			}
			return nil
		})
		time.Sleep(5 * time.Second)
		emu.SetFaults(func(emulator.Call) emulator.Fault { return emulator.Fault{Hang: true} })
		began := time.Now()
		work.interrupt().wantStderr("1 notice not sent to sns", "metrics did not reach CloudWatch")
		if took := time.Since(began); took < 29*time.Second || took >= 30*time.Second {
			t.Errorf("the stop took %v", took)
		}
	})
}
