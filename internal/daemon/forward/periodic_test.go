package forward

import (
	"fmt"
	"io"
	"net/http"
	"testing"

	"github.com/sqsward/sqsward/worker"
)

func scheduled(path string) *worker.Message {
	return &worker.Message{Body: []byte("elasticbeanstalk scheduled job"), Attributes: map[string]worker.Attribute{
		"beanstalk.sqsd.path": text(path), "beanstalk.sqsd.task_name": text("Nightly sweep"), "beanstalk.sqsd.scheduled_time": text("2026-09-17 06:04:00 UTC"),
	}}
}

// posted gives the target, the body and the task's headers of the request for m.
func posted(t *testing.T, config HTTPConfig, m *worker.Message, facts map[string]string) string {
	t.Helper()
	config.URL = "/jobs?key=1"
	h := serve(t, config, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		fmt.Fprintf(w, "%s %q %s|%s|%s", r.RequestURI, body, r.Header.Get("X-Aws-Sqsd-Path"), r.Header.Get("X-Aws-Sqsd-Taskname"), r.Header.Get("X-Aws-Sqsd-Scheduled-At"))
	})
	seen, err := h.Call(t.Context(), m, Extra{Facts: facts, MaxOutput: 1000})
	if err != nil {
		t.Fatal(err)
	}
	return string(seen)
}

func TestAPeriodicTaskIsPostedToItsOwnPathOnTheHandlersHost(t *testing.T) {
	for path, target := range map[string]string{
		"/cron/sweep": "/cron/sweep", "cron/sweep": "/cron/sweep", "/a b?x=1 2": "/a%20b?x=1+2", "/a%20b": "/a%20b",
		"//127.0.0.1:9/x": "/127.0.0.1:9/x", "http://127.0.0.1:9/x": "/http:/127.0.0.1:9/x",
		"/cron/sweep/": "/cron/sweep/", "/": "/", "/cron/../../x": "/x", "/cron/%2e%2e/x": "/x", "@127.0.0.1:9/x": "/@127.0.0.1:9/x", `\\x`: "/%5C%5Cx",
	} {
		want := target + ` "" ` + path + "|Nightly sweep|2026-09-17T06:04:00Z"
		if got := posted(t, HTTPConfig{}, scheduled(path), nil); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}

func TestAFixedPathAndAWorkflowsStepKeepTheirURL(t *testing.T) {
	const want = `/jobs?key=1 "elasticbeanstalk scheduled job" /cron|Nightly sweep|2026-09-17T06:04:00Z`
	for _, got := range []string{
		posted(t, HTTPConfig{FixedPath: true}, scheduled("/cron"), nil),
		posted(t, HTTPConfig{}, scheduled("/cron"), map[string]string{"Step": "charge"}),
	} {
		if got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}

func TestOnlyAHandlerOnThisMachineLetsATaskChooseItsPath(t *testing.T) {
	for _, c := range []struct {
		config HTTPConfig
		want   bool
	}{
		{HTTPConfig{URL: "http://localhost/jobs"}, true},
		{HTTPConfig{URL: "http://[::1]:8080"}, true},
		{HTTPConfig{URL: "http://app/jobs", Socket: "app.sock"}, true},
		{HTTPConfig{URL: "https://gateway.invalid/team/jobs"}, false},
		{HTTPConfig{URL: "http://localhost.invalid"}, false},
	} {
		if got := mustHTTP(t, c.config).followsTasks(); got != c.want { // nothing is dialled
			t.Errorf("%s: %v, want %v", c.config.URL, got, c.want)
		}
	}
}
