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
func posted(t *testing.T, config HTTPConfig, m *worker.Message) string {
	t.Helper()
	config.URL = "/jobs?key=1"
	h := serve(t, config, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		fmt.Fprintf(w, "%s %q %s|%s|%s", r.RequestURI, body, r.Header.Get("X-Aws-Sqsd-Path"), r.Header.Get("X-Aws-Sqsd-Taskname"), r.Header.Get("X-Aws-Sqsd-Scheduled-At"))
	})
	seen, err := h.Call(t.Context(), m, Extra{MaxOutput: 1000})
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
		if got := posted(t, HTTPConfig{PeriodicTasks: true}, scheduled(path)); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}

func TestByDefaultNoSenderChoosesThePathOrNamesATask(t *testing.T) {
	const want = `/jobs?key=1 "elasticbeanstalk scheduled job" ||`
	if got := posted(t, HTTPConfig{}, scheduled("/admin/reset")); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}
