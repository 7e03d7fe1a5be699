package forward

import (
	"net/http"
	"net/url"
	"path"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/sqsward/sqsward/worker"
)

// scheduleLayouts are how Beanstalk's scheduler and its stand-ins write a time.
var scheduleLayouts = []string{"2006-01-02 15:04:05 MST", "2006-01-02 15:04:05 -0700", time.RFC3339}

// periodicTask is an entry of Elastic Beanstalk's cron.yaml, as its scheduler sends it.
type periodicTask struct{ path, name, scheduledAt string }

func periodicTaskOf(m *worker.Message) (periodicTask, bool) {
	task := periodicTask{
		path:        m.Attributes["beanstalk.sqsd.path"].Value,
		name:        m.Attributes["beanstalk.sqsd.task_name"].Value,
		scheduledAt: m.Attributes["beanstalk.sqsd.scheduled_time"].Value,
	}
	fits := len(task.path)+len(task.name)+len(task.scheduledAt) <= maxTaskLength
	return task, task.path != "" && task.scheduledAt != "" && fits
}

// maxTaskLength keeps a request's head under 8 KiB, beside the attributes.
const maxTaskLength = 512

// describe adds the task's headers, unless the configuration has set them.
func (t periodicTask) describe(header http.Header) {
	set := func(name, value string) {
		if value != "" && httpguts.ValidHeaderFieldValue(value) && header[name] == nil {
			header.Set(name, value)
		}
	}
	set("X-Aws-Sqsd-Path", t.path)
	set("X-Aws-Sqsd-Taskname", t.name)
	for _, layout := range scheduleLayouts {
		if at, err := time.Parse(layout, t.scheduledAt); err == nil {
			t.scheduledAt = timestamp(at)
			break
		}
	}
	set("X-Aws-Sqsd-Scheduled-At", t.scheduledAt)
}

// aim points a request at the task's path. The sender chose that, so it is never read
// as a URL, which could name another host. It is sent in its plainest form, so that a
// proxy's rules and the app cannot read it differently.
func (t periodicTask) aim(request *http.Request) {
	named, query, _ := strings.Cut(t.path, "?")
	if unescaped, err := url.PathUnescape(named); err == nil {
		named = unescaped
	}
	plain := path.Clean("/" + named)
	if plain != "/" && strings.HasSuffix(named, "/") {
		plain += "/"
	}
	values, _ := url.ParseQuery(query) // the pairs that can be read
	request.URL = &url.URL{Scheme: request.URL.Scheme, Host: request.URL.Host, Path: plain, RawQuery: values.Encode()}
}
